package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

var (
	alice = ids.Producer{ID: 0, Epoch: 1}
	bob   = ids.Producer{ID: 1, Epoch: 1}
	carol = ids.Producer{ID: 2, Epoch: 1}
)

func (m *table) stage(op *Op, t Transaction, key, value string) error {
	record := Record{Key: []byte(key), Value: []byte(value), Role: Staged, Producer: t.Producer.ID}
	err := op.Stage(t, record)
	if err == nil {
		m.apply(record)
	}
	return err
}

func (r *rig) guard(by ids.Producer) Transaction {
	r.Helper()
	t, _, err := r.runtime.Guard("", by, false)
	r.must(err)
	return t
}

func (r *rig) stage(t Transaction, key, value string) *Reply[string] {
	return r.do(func(m *table, op *Op) error { return m.stage(op, t, key, value) })
}

func (r *rig) mark(by ids.Producer, marker batch.Marker) *Reply[string] {
	return r.do(func(m *table, op *Op) error {
		err := op.Mark(producer.Ending{Producer: by, Marker: marker})
		if err == nil {
			m.apply(Record{Role: roleOf(marker), Producer: by.ID})
		}
		return err
	})
}

func (r *rig) commit(by ids.Producer) *Reply[string] { return r.mark(by, batch.Marker{Commit: true}) }

func (r *rig) abort(by ids.Producer) *Reply[string] { return r.mark(by, batch.Marker{}) }

func TestALoadGoesPastOpenTransactionsWhichCanThenEnd(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.stage(r.guard(alice), "open", "a"), "")
		r.want(r.stage(r.guard(bob), "committed", "b"), "")
		r.want(r.stage(r.guard(carol), "aborted", "c"), "")
		r.want(r.set("plain", "p"), "")
		r.want(r.commit(bob), "")
		r.want(r.abort(carol), "")
		r.powerCut()
		for key, want := range map[string]string{"open": "", "committed": "b", "aborted": "", "plain": "p"} {
			r.want(r.get(key), want)
		}

		t, needed, err := r.runtime.Guard("", alice, false)
		if needed || err != nil {
			r.Errorf("an open transaction needs verifying: %v, %v", needed, err)
		}
		r.want(r.stage(t, "more", "a"), "")
		r.want(r.commit(alice), "")
		r.want(r.get("open"), "a")
		r.want(r.get("more"), "a")
	})
}

func TestStagedRecordsMakeABatchOfTheirOwnInTheOrderOfWriting(t *testing.T) {
	run(t, func(r *rig) {
		t := r.guard(alice)
		r.want(r.do(func(m *table, op *Op) error {
			return errors.Join(m.set(op, "before", "v"), m.stage(op, t, "staged", "v"), m.set(op, "after", "v"))
		}), "")
		var got []string
		log, _ := r.replicas.Tenure(testTopicID, 0)
		r.must(log.Scan(r.Context(), func(b batch.Batch) error {
			return b.Each(func(record batch.Record) error {
				got = append(got, fmt.Sprintf("%s %v %d/%d/%d", record.Key, b.Transactional(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()))
				return nil
			})
		}))
		if want := []string{"before false -1/-1/-1", "staged true 0/1/0", "after false -1/-1/-1"}; !slices.Equal(got, want) {
			r.Errorf("the log has %q, want %q", got, want)
		}
	})
}

func TestRepliesWaitForStagedRecordsAndMarkers(t *testing.T) {
	run(t, func(r *rig) {
		t := r.guard(alice)
		for _, write := range []func() *Reply[string]{
			func() *Reply[string] { return r.stage(t, "k", "v") },
			func() *Reply[string] { return r.commit(alice) },
		} {
			release := r.hold(isSync)
			written, read := write(), r.get("k")
			synctest.Wait()
			if written.Ready() || read.Ready() {
				r.Error("a reply is ready before the sync")
			}
			release()
			r.want(written, "")
		}
	})
}

func TestWhatTheLogTurnsDownChangesNothingAndCostsNoLoad(t *testing.T) {
	run(t, func(r *rig) {
		parked := r.park()
		ended, fenced, newer := r.guard(alice), r.guard(bob), ids.Producer{ID: bob.ID, Epoch: bob.Epoch + 1}
		r.want(r.abort(alice), "")
		r.want(r.mark(newer, batch.Marker{CoordinatorEpoch: 5}), "")
		r.want(r.stage(r.guard(newer), "k", "staged"), "")
		before := r.batches()

		r.wantError(r.stage(ended, "k", "late"), kerr.InvalidTxnState)
		r.wantError(r.stage(fenced, "k", "late"), kerr.InvalidProducerEpoch)
		r.wantError(r.stage(r.guard(ids.NoProducer), "k", "nobody's"), kerr.InvalidProducerIDMapping)
		r.wantError(r.stage(r.guard(ids.Producer{ID: 9, Epoch: -1}), "k", "no epoch"), kerr.InvalidProducerEpoch)
		r.wantError(r.stage(r.guard(carol), "k", strings.Repeat("x", maxBatch)), kerr.UnknownServerError)
		r.wantError(r.mark(bob, batch.Marker{Commit: true, CoordinatorEpoch: 5}), kerr.InvalidProducerEpoch)
		r.wantError(r.mark(newer, batch.Marker{Commit: true, CoordinatorEpoch: 4}), kerr.TransactionCoordinatorFenced)
		if _, _, err := r.runtime.Guard("", bob, false); !errors.Is(err, kerr.InvalidProducerEpoch) {
			r.Errorf("guarding a fenced producer gave %v", err)
		}

		r.want(r.get("k"), "")
		r.wantLoads(1)
		if !slices.Equal(r.batches(), before) || parked.Ready() {
			r.Error("the log has grown, or a parked request was answered")
		}
	})
}

func TestAGuardFromAnEarlierTenureHasTheClientAskAgain(t *testing.T) {
	run(t, func(r *rig) {
		t := r.guard(alice)
		r.change(r.ledBy(ids.NoNode, 1))
		if _, _, err := r.runtime.Guard("", alice, false); !errors.Is(err, kerr.NotCoordinator) {
			r.Errorf("guarding on another's shard gave %v", err)
		}
		r.change(r.ledBy(r.node, 2))
		r.wantError(r.stage(t, "k", "v"), kerr.NotCoordinator)
	})
}

func TestBelowTheMinimumISRTransactionsWait(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.stage(r.guard(alice), "k", "v"), "")
		r.change(r.withFollower(0, 2, false))
		r.wantError(r.stage(r.guard(alice), "k", "refused"), kerr.CoordinatorNotAvailable)
		r.wantError(r.commit(alice), kerr.CoordinatorNotAvailable)
		r.change(r.withFollower(0, 1, false))
		r.want(r.commit(alice), "")
		r.want(r.get("k"), "v")
		r.wantLoads(1)
	})
}

func TestAnOperationWhoseStageFailsOnTheDiskLeavesNothingBehind(t *testing.T) {
	large := strings.Repeat("x", maxBatch/2)
	for name, first := range map[string]func(*table, *Op, Transaction) error{
		"its own batch":     func(m *table, op *Op, t Transaction) error { return m.stage(op, t, "k", large) },
		"the one before it": func(m *table, op *Op, _ Transaction) error { return m.set(op, "k", large) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.want(r.set("k", "kept"), "")
				t, free := r.guard(alice), r.fillDisk()
				r.wantError(r.do(func(m *table, op *Op) error {
					_ = first(m, op, t)
					if m.stage(op, t, "k", "late") == nil || m.set(op, "k", "late") == nil {
						r.Error("a state that is dropped could write")
					}
					op.After(TimerKey{}, time.Second, func(*Op) { r.Error("a timer outlived its state") })
					return nil
				}), kerr.NotCoordinator)
				free()
				r.wantLoads(2)
				r.want(r.commit(alice), "")
				r.want(r.get("k"), "kept")
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestACompactedLogWithTransactionsLoads(t *testing.T) {
	run(t, func(r *rig) {
		const writes = 200
		r.change(metadata.TopicConfigsRecord{Topic: testTopicID, Configs: map[string]string{
			"cleanup.policy": "compact", "internal.segment.bytes": "1024", "delete.retention.ms": "1",
		}})
		r.want(r.stage(r.guard(alice), "k", "committed"), "")
		r.want(r.commit(alice), "")
		for i := range writes {
			r.want(r.stage(r.guard(bob), "k", "aborted"), "")
			r.want(r.abort(bob), "")
			r.want(r.set("plain", fmt.Sprint(i)), "")
			time.Sleep(time.Second)
		}
		r.want(r.stage(r.guard(carol), "k", "open"), "")
		time.Sleep(time.Hour)
		r.powerCut()
		if n := len(r.batches()); n > writes {
			r.Errorf("%d batches are left", n)
		}
		r.want(r.get("k"), "committed")
		r.want(r.commit(carol), "")
		r.want(r.get("k"), "open")
	})
}

func TestAPlainMachineIsNotShownTransactions(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.stage(r.guard(alice), "staged", "v"), "")
		r.want(r.commit(alice), "")
		r.want(r.set("plain", "v"), "")
		r.plainMachine = true
		r.powerCut()
		r.want(r.get("staged"), "")
		r.want(r.get("plain"), "v")
	})
}
