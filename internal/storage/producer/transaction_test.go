package producer

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// script drives the transactions of producer 1, on a log that has records of others.
type script struct {
	*testing.T
	partition
	v2 bool
}

func newScript(t *testing.T, v2 bool) *script {
	return &script{T: t, partition: partition{end: 10}, v2: v2}
}

func (s *script) batch(epoch ids.ProducerEpoch, sequence int32) send {
	return send{id: 1, epoch: epoch, sequence: sequence, count: 1, transactional: true, v2: s.v2}
}

// ask returns the claim for a batch whose coordinator has to be asked.
func (s *script) ask(b send) Claim {
	s.Helper()
	g, needed, err := s.Guard(b.applicant(), 0, s.nowMs)
	if !needed || err != nil {
		s.Fatalf("a guard for %+v: needed %v, %v", b, needed, err)
	}
	return Claim{Guard: g}
}

func (s *script) want(got, want outcome) {
	s.Helper()
	if got != want {
		s.Fatalf("got %+v, want %+v", got, want)
	}
}

func (s *script) ending(epoch ids.ProducerEpoch, coordinatorEpoch int32) Ending {
	return Ending{Producer: ids.Producer{ID: 1, Epoch: epoch}, Marker: batch.Marker{CoordinatorEpoch: coordinatorEpoch}, V2: s.v2}
}

func (s *script) mark(e Ending) outcome {
	if err := s.CheckEnding(e); err != nil {
		return outcome{ids.NoOffset, reject.Code(err)}
	}
	s.Revoke(e)
	b := batch.BuildMarker(e.Producer, e.Marker, 0)
	b.SetBaseOffset(s.end)
	s.Apply(b, s.nowMs)
	s.end++
	return stored(b.BaseOffset())
}

func TestOnlyTheFirstBatchOfATransactionNeedsAGuard(t *testing.T) {
	s := newScript(t, false)
	s.want(s.produceWith(s.batch(0, 0), Claim{}), refused(kerr.InvalidTxnState))
	s.want(s.produce(s.batch(0, 0)), stored(10))
	if _, needed, err := s.Guard(s.batch(0, 1).applicant(), 0, 0); needed || err != nil {
		t.Errorf("a guard for the second batch: needed %v, %v", needed, err)
	}
	s.want(s.produceWith(s.batch(0, 1), Claim{}), stored(11))
	s.want(s.produceWith(s.batch(1, 0), Claim{}), refused(kerr.InvalidTxnState))
	s.want(s.mark(s.ending(0, 0)), stored(12))
	s.want(s.produceWith(s.batch(0, 2), Claim{}), refused(kerr.InvalidTxnState))
	s.want(s.produceWith(s.batch(0, 1), Claim{}), stored(11)) // a retry opens nothing
}

func TestAMarkerVoidsTheGuardOfAWriteThatItOvertook(t *testing.T) {
	s := newScript(t, false)
	late := s.ask(s.batch(0, 0))
	s.want(s.mark(s.ending(0, 0)), stored(10))
	next := s.ask(s.batch(0, 0))
	s.want(s.produceWith(s.batch(0, 0), late), refused(kerr.InvalidTxnState))
	s.want(s.produceWith(s.batch(0, 0), next), stored(11))
}

func TestAV2MarkerFencesItsOwnTransactionAndSparesTheNext(t *testing.T) {
	s := newScript(t, true)
	late, next := s.ask(s.batch(0, 0)), s.ask(s.batch(1, 0))
	s.want(s.mark(s.ending(1, 0)), stored(10))
	s.want(s.produceWith(s.batch(0, 0), late), refused(kerr.InvalidProducerEpoch))
	s.want(s.produce(s.batch(0, 0)), refused(kerr.InvalidProducerEpoch))
	s.want(s.produceWith(s.batch(1, 0), next), stored(11))
}

func TestTheFirstSequenceOfAnUnknownProducer(t *testing.T) {
	gap := refused(kerr.OutOfOrderSequenceNumber)
	s := newScript(t, true)
	s.want(s.produce(s.batch(0, 5)), gap)

	s = newScript(t, false)
	first, second := s.ask(s.batch(0, 5)), s.ask(s.batch(0, 6))
	s.want(s.produceWith(s.batch(0, 6), second), gap)
	s.want(s.produceWith(s.batch(0, 5), first), stored(10))
	s.want(s.produceWith(s.batch(0, 6), second), stored(11))
}

func TestARetryFromAnEndedTransactionDoesNotHoldUpTheNext(t *testing.T) {
	s := newScript(t, false)
	s.want(s.produce(s.batch(0, 0)), stored(10))
	s.want(s.mark(s.ending(0, 0)), stored(11))
	s.want(s.produce(s.batch(0, 0)), stored(10))
	s.want(s.produce(s.batch(0, 1)), stored(12))
}

func TestMarkerRules(t *testing.T) {
	const epoch, coordinatorEpoch = 5, 3
	var accepted *kerr.Error
	for name, c := range map[string]struct {
		open, v2    bool
		at, epoch   ids.ProducerEpoch
		coordinator int32
		want        *kerr.Error
	}{
		"the same epoch":               {true, false, epoch, epoch, coordinatorEpoch, accepted},
		"a later epoch":                {true, false, epoch, epoch + 1, coordinatorEpoch + 1, accepted},
		"an earlier epoch":             {true, false, epoch, epoch - 1, coordinatorEpoch, kerr.InvalidProducerEpoch},
		"an earlier coordinator":       {true, false, epoch, epoch, coordinatorEpoch - 1, kerr.TransactionCoordinatorFenced},
		"both are earlier":             {true, false, epoch, epoch - 1, coordinatorEpoch - 1, kerr.InvalidProducerEpoch},
		"v2 with the next epoch":       {true, true, epoch, epoch + 1, coordinatorEpoch, accepted},
		"v2 after the next has opened": {true, true, epoch, epoch, coordinatorEpoch, kerr.InvalidProducerEpoch},
		"v2 repeated":                  {false, true, epoch, epoch, coordinatorEpoch, accepted},
		"v2 at the last epoch":         {true, true, math.MaxInt16, math.MaxInt16, coordinatorEpoch, accepted},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, c.v2)
			s.want(s.mark(s.ending(c.at, coordinatorEpoch)), stored(10))
			if c.open {
				s.want(s.produce(s.batch(c.at, 0)), stored(11))
			}
			want := stored(s.end)
			if c.want != accepted {
				want = refused(c.want)
			}
			s.want(s.mark(s.ending(c.epoch, c.coordinator)), want)
			if _, open := s.FirstOpenOffset(); open != (c.want != accepted) {
				t.Errorf("the transaction is open: %v", open)
			}
		})
	}
}

func TestAConditionalMarkerEndsOnlyTheTransactionThatWasSeen(t *testing.T) {
	s := newScript(t, false)
	s.want(s.produce(s.batch(0, 0)), stored(10))
	e := s.ending(0, noCoordinatorEpoch)
	e.Only = &s.OpenTransactions()[0]
	s.want(s.produce(s.batch(0, 1)), stored(11))
	s.want(s.mark(e), refused(kerr.InvalidTxnState))
	e.Only = &s.OpenTransactions()[0]
	s.want(s.mark(e), stored(12))
	s.want(s.mark(e), refused(kerr.InvalidTxnState))
}

func TestGuardsAreBoundedAndExpire(t *testing.T) {
	s := newScript(t, false)
	oldest := s.ask(s.batch(0, 0))
	for id := range ids.ProducerID(maxGuards) {
		s.ask(send{id: 2 + id})
	}
	if len(s.verifying) > maxGuards {
		t.Errorf("%d guards are out", len(s.verifying))
	}
	s.want(s.produceWith(s.batch(0, 0), oldest), refused(kerr.InvalidTxnState))
	if s.Expire(s.nowMs); s.verifying != nil {
		t.Errorf("%d guards have not expired", len(s.verifying))
	}
}
