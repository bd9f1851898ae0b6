package coordinator

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestBelowTheMinimumISRWritesAreRefusedAndReadsGoOn(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.set("k", "old"), "")
		r.change(r.withFollower(0, 2, false))
		began := time.Now()
		r.wantError(r.set("k", "new"), kerr.CoordinatorNotAvailable)
		r.want(r.get("k"), "old")
		if waited, loads := time.Since(began), r.resumed.Load(); waited != 0 || loads != 1 {
			r.Errorf("the refusal took %v, and there were %d loads", waited, loads)
		}

		r.change(r.withFollower(0, 1, false))
		r.want(r.set("k", "new"), "")
	})
}

func TestAWriteThatAFollowerLacksIsNeverShownUntilItCommits(t *testing.T) {
	run(t, func(r *rig) {
		r.change(r.withFollower(0, 1, true))
		r.wantError(r.set("k", "v"), kerr.CoordinatorNotAvailable)
		r.wantError(r.get("k"), kerr.CoordinatorNotAvailable)

		r.change(r.withFollower(0, 1, false))
		r.want(r.get("k"), "v")
	})
}

func TestALoadThatHasLongWaitedForFollowersEndsAsSoonAsItCan(t *testing.T) {
	run(t, func(r *rig) {
		r.change(r.withFollower(0, 1, true))
		r.wantError(r.set("k", "v"), kerr.CoordinatorNotAvailable)
		r.change(r.withFollower(1, 2, false))
		time.Sleep(time.Hour)
		r.wantError(r.get("k"), kerr.CoordinatorLoadInProgress)

		r.change(r.withFollower(1, 1, false))
		synctest.Wait()
		r.want(r.get("k"), "v")
	})
}

func TestLeadershipThatLeftAndReturnedWithinOneChangeStartsANewShard(t *testing.T) {
	folds := map[string]func(away, back metadata.Change) metadata.Change{
		"coalesced": func(away, back metadata.Change) metadata.Change {
			var backlog metadata.Backlog
			backlog.Add(away)
			backlog.Add(back)
			sum, _ := backlog.Take()
			return sum
		},
		"snapshot": func(away, back metadata.Change) metadata.Change { return away.Before.LeapTo(back.After) },
	}
	for name, fold := range folds {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.want(r.set("k", "v"), "")
				parked := r.park()
				away, err := r.image.Apply(r.ledBy(ids.NoNode, 1))
				r.must(err)
				back, err := away.After.Apply(r.ledBy(r.node, 2))
				r.must(err)
				r.apply(fold(away, back))
				r.wantError(parked, kerr.NotCoordinator)
				synctest.Wait()
				r.want(r.get("k"), "v")
			})
		})
	}
}

func TestASnapshotThatKeepsTheLeadershipKeepsTheShard(t *testing.T) {
	run(t, func(r *rig) {
		r.want(r.set("k", "v"), "")
		r.apply(r.image.LeapTo(r.image))
		r.want(r.get("k"), "v")
		if loads := r.resumed.Load(); loads != 1 {
			r.Errorf("there were %d loads", loads)
		}
	})
}
