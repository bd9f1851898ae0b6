package group

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// stageInAll stages an offset in every topic for the group "g", as the producer 0.
func (r *shardRig) stageInAll() {
	r.t.Helper()
	if err := r.commitToAll("g", kind.Committer{Epoch: -1, Transactional: true}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *shardRig) endTransaction(commit bool, want error) {
	r.t.Helper()
	r.Run(func(op *coordinator.Op) {
		if err := r.state.endTransaction(op, producer.Ending{Marker: batch.Marker{Commit: commit}}); !errors.Is(err, want) {
			r.t.Fatalf("the marker got %v, want %v", err, want)
		}
	})
}

func TestAGroupWithOnlyStagedOffsetsLastsAsLongAsTheirTransaction(t *testing.T) {
	r := newExpiryRig(t)
	r.stageInAll()
	for range 2 {
		r.expectOffsetsAfter(2*time.Hour, 0)
		if r.state.group("g") == nil {
			t.Fatal("there is no group")
		}
		r = r.reloaded(r.Log)
	}
	r.endTransaction(false, nil)
	r.Advance(time.Minute)
	r.expectSweptClean()
}

func TestACommittedTransactionsOffsetsExpireFromWhenTheyWereStaged(t *testing.T) {
	r := newExpiryRig(t)
	r.stageInAll()
	r.Advance(30 * time.Minute)
	r.endTransaction(true, nil)
	r = r.reloaded(r.Log)
	r.expectOffsetsAfter(29*time.Minute, 2)
	r.expectOffsetsAfter(time.Minute, 0)
	r.expectSweptClean()
}

func TestADeletedGroupIsNotBroughtBackByAMarker(t *testing.T) {
	r := newExpiryRig(t)
	r.stageInAll()
	r.Run(func(op *coordinator.Op) {
		if err := r.state.deleteGroup(op, "g"); err != nil {
			t.Fatal(err)
		}
	})
	r.endTransaction(true, nil)
	r.expectOffsetsAfter(time.Minute, 0)
	r.expectSweptClean()
	r.reloaded(r.Log).expectSweptClean()
}

func TestARefusedWriteOrMarkerChangesNothing(t *testing.T) {
	r := newExpiryRig(t)
	r.Fence = kerr.InvalidTxnState
	if err := r.commitToAll("g", kind.Committer{Epoch: -1, Transactional: true}); !errors.Is(err, kerr.InvalidTxnState) {
		t.Fatalf("got %v", err)
	}
	r.expectSweptClean()

	r.Fence = nil
	r.stageInAll()
	r.Fence = kerr.TransactionCoordinatorFenced
	r.endTransaction(true, kerr.TransactionCoordinatorFenced)
	r.endTransaction(false, kerr.TransactionCoordinatorFenced)
	r.expectOffsetsAfter(0, 0)
	r.Fence = nil
	r.endTransaction(true, nil)
	r.expectOffsetsAfter(0, 2)
}

func TestStagedOffsetsOutlastAChangeOfProtocol(t *testing.T) {
	f := newFleet(t, 2)
	f.start(cooperative, "", "a")
	f.settle()
	f.stageInAll()
	newcomer := f.start(modern, "", "a")
	f.settle()
	f.reload(f.Log)
	f.stop(newcomer)
	f.settle()
	f.endTransaction(true, nil)
	f.expectOffsetsAfter(0, 2)
	f.reloaded(coordinator.Compacted(f.Log, len(f.Log), false)).expectOffsetsAfter(0, 2)
}
