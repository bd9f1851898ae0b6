package queue_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

func copyOut(ctx context.Context, r queue.Record) error {
	r.Topic = "out"
	return queue.Emit(ctx, r)
}

func (r *rig) awaitOutput(want string) {
	r.Helper()
	var got string
	r.eventually("the output is stable", func() bool {
		got = valuesOf(r.read("out"))
		return len(got) >= len(want)
	})
	if got != want {
		r.Errorf("the output is %q, want %q", got, want)
	}
}

func TestWireWhatAFailedAttemptEmittedIsDiscarded(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			r := onAnyBroker(t, 1)
			r.create("out", 1)
			r.send(r.numbered(0, 8, 8)...)
			var failures atomic.Int64
			config := shape(new(tally), func(ctx context.Context, record queue.Record) error {
				err := copyOut(ctx, record)
				if record.Offset == 6 || record.Offset == 3 && failures.Add(1) <= 2 {
					return errBoom
				}
				return err
			})
			config.Delivery, config.OnFailure = queue.ExactlyOnce, queue.Skip
			c := r.start(config)
			r.awaitCommit(0, 8)
			c.stop()
			r.awaitOutput("0 1 2 3 4 5 7")
		})
	}
}

func TestATransactionThatFailsAnywhereIsMadeAgainAndTakesEffectOnce(t *testing.T) {
	faults := map[string]func(*rig) *brokertest.Fault{
		"a commit takes effect and is refused": func(r *rig) *brokertest.Fault {
			r.LoseReply(brokertest.Request{API: "EndTxn"})
			return r.FailRequest(brokertest.Request{API: "EndTxn"}, kerr.UnknownServerError.Code)
		},
		"the group rebalances": func(r *rig) *brokertest.Fault {
			return r.FailRequest(brokertest.Request{API: "TxnOffsetCommit"}, kerr.IllegalGeneration.Code)
		},
	}
	for _, api := range []string{"AddPartitionsToTxn", "Produce", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn"} {
		faults[api+" is refused"] = func(r *rig) *brokertest.Fault {
			return r.FailRequest(brokertest.Request{API: api}, kerr.InvalidProducerEpoch.Code)
		}
		faults[api+" loses its reply"] = func(r *rig) *brokertest.Fault { return r.LoseReply(brokertest.Request{API: api}) }
	}
	for name, inflict := range faults {
		t.Run(name, func(t *testing.T) {
			r, seen := onOdradek(t, 1), new(tally)
			r.create("out", 1)
			r.fill(0, 3)
			fault := inflict(r)
			c := r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Handler: seen.unless(copyOut)})
			fault.Wait()
			r.awaitCommit(0, 3)
			r.fill(0, 1)
			r.awaitCommit(0, 4)
			c.stop()
			r.awaitOutput("0 1 2 0")
			r.wantHandled(seen, "0 1 2 0")
		})
	}
}

func TestAConsumerThatWasTakenForDeadCannotCommitItsTransaction(t *testing.T) {
	r := onOdradek(t, 1)
	r.create("out", 1)
	r.fill(0, 3)
	config := queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Handler: copyOut}
	config.ClientID, config.Options = "zombie", []kgo.Opt{kgo.SessionTimeout(time.Second)}
	staging := r.HoldRequest(brokertest.Request{API: "TxnOffsetCommit", ClientID: "zombie"})
	zombie := r.start(config)
	staging.Wait()
	silence := r.HoldRequest(brokertest.Request{API: "Heartbeat", ClientID: "zombie", Times: brokertest.UntilCleared})
	config.ClientID, config.Options = "heir", nil
	heir := r.start(config)
	r.awaitCommit(0, 3)
	staging.Clear()
	r.awaitOutput("0 1 2")
	silence.Clear()
	heir.stop()
	_ = zombie.Close(t.Context()) // it may not have learnt yet that it has nothing to commit
	r.awaitOutput("0 1 2")
}

func TestWireAnOutputThatNoBrokerWouldTakeStopsTheConsumer(t *testing.T) {
	r := onAnyBroker(t, 1)
	r.create("out", 1)
	r.fill(0, 1)
	err := r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Handler: func(ctx context.Context, _ queue.Record) error {
		return queue.Emit(ctx, queue.Record{Topic: "out", Value: []byte("small")}, queue.Record{Topic: "out", Value: make([]byte, 2<<20)})
	}}).wait()
	r.wantErr(err, queue.ErrCommitFailed, kerr.MessageTooLarge)
	r.wantCommitted(-1)
	r.awaitOutput("")
}

func TestEmitFailsWhereNothingWouldWriteItsRecords(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 1)
	if _, failed := errors.AsType[*queue.RecordError](r.start(queue.ConsumerConfig{Handler: copyOut}).wait()); !failed {
		t.Error("Emit succeeded under AtLeastOnce")
	}
	late := make(chan context.Context, 1)
	r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Handler: func(ctx context.Context, _ queue.Record) error {
		late <- ctx
		return nil
	}})
	r.awaitCommit(0, 1)
	if queue.Emit(<-late, queue.Record{Topic: "out"}) == nil {
		t.Error("Emit succeeded after its handler had returned")
	}
}
