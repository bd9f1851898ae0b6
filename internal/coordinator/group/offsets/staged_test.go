package offsets_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// expectEverywhere wants the offsets live, and after a replay of the log at each stage of compaction.
func (r *rig) expectEverywhere(want string) {
	r.Helper()
	r.expect(want)
	for upTo := range len(r.Log) + 1 {
		r.reloaded(coordinator.Compacted(r.Log, upTo, true)).expect(want)
		r.reloaded(coordinator.Compacted(r.Log, upTo, false)).expect(want)
	}
}

func TestTheLaterRecordWinsWhicheverIsDecidedFirst(t *testing.T) {
	r := newRig(t)
	r.commit(stagedBy(1, commitOf("g", r.at("a", 0, 10), r.at("a", 1, 10), r.at("a", 2, 10), r.at("a", 3, 10))))
	r.commit(commitOf("g", r.at("a", 0, 20), r.at("a", 3, 20)))
	r.commit(stagedBy(2, commitOf("g", r.at("a", 1, 30))))
	r.commit(stagedBy(3, commitOf("g", r.at("a", 2, 40))))
	r.commit(stagedBy(1, commitOf("g", r.at("a", 3, 50))))
	r.expectEverywhere("a0=20 a3=20")
	r.end(2, true)
	r.end(3, false)
	r.expectEverywhere("a0=20 a1=30 a3=20")
	if got := r.unstable("g"); got != "a0 a1 a2 a3" {
		t.Errorf("unstable: %q", got)
	}
	r.end(1, true)
	r.expectEverywhere("a0=20 a1=30 a2=10 a3=50")
}

func TestAListingOfStableOffsetsHasOnlyPartitionsWithACommit(t *testing.T) {
	r := newRig(t)
	r.commit(commitOf("g", r.at("a", 0, 1), r.at("a", 1, 1)))
	r.commit(stagedBy(1, commitOf("g", r.at("a", 1, 2), r.at("a", 2, 2), r.at("b", 0, 2))))
	all := r.store.FetchAll("g")
	r.store.HideUnstable("g", all)
	if got := show(all); got != "a0=1 a1=-1" || all[0].Partitions[1].ErrorCode != kerr.UnstableOffsetCommit.Code {
		t.Errorf("got %+v", all)
	}
}

func TestAFencedProducerStagesNothing(t *testing.T) {
	r := newRig(t)
	r.Fence = kerr.InvalidProducerEpoch
	_, err := r.try(stagedBy(1, commitOf("g", r.at("a", 0, 1))), nil)
	r.expectErr(err, kerr.InvalidProducerEpoch)
	if r.store.Has("g") || len(r.Log) > 0 {
		t.Error("it left something")
	}
}

func TestAnOffsetStagedForADeletedTopicNeverReachesItsNamesake(t *testing.T) {
	r := newRig(t)
	r.commit(stagedBy(1, commitOf("g", r.at("a", 0, 1), r.at("a", 1, 1))))
	r.Refusal = kerr.CoordinatorNotAvailable
	r.deleteTopic("a")
	r.createTopic("a")
	r.Refusal = nil
	r.commit(stagedBy(2, commitOf("g", r.at("a", 1, 2))))
	r.end(2, true)
	r.end(1, true)
	r.expectEverywhere("a1=2")
}
