package classic

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAStableGroupRidesThroughAReload(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.form(a, b)
	before := r.group.Describe()
	r.Advance(session - 1)
	r.reload()
	r.Advance(session - 1)
	equal(t, "the description", r.group.Describe(), before)
	a.wantHeartbeat(nil)
	b.wantCommit(nil)
	equal(t, "the leader", b.join().wantJoined(1).LeaderID, a.id())
	r.Advance(session)
	r.want(Empty)
}

func TestAReloadDuringARebalanceGoesBackToTheLastGeneration(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.form(a)
	b.join()
	a.join().wantJoined(2)
	r.reload()
	a.sync(a, b).wantSyncError(kerr.IllegalGeneration)
	b.join().wantJoinError(kerr.UnknownMemberID)
	a.join().wantJoined(2)
}

func TestAnEmptiedGroupIsStoredAsSoonAsTheLogTakesIt(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	r.form(a)
	r.Refusal = kerr.CoordinatorNotAvailable
	r.leave(a)
	r.Advance(2 * storeRetry)
	r.Refusal = nil
	r.Advance(storeRetry)
	equal(t, "timers", len(r.Timers()), 0)
	r.reload()
	r.want(Empty)
	equal(t, "the generation", r.group.Generation(), 2)
}

func TestAnAssembledGroupCarriesOnWhereItsMembersWere(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a").offering("sticky", "range"), r.static("b")
	r.form(a, b)
	c := r.peer("c").join()
	members := r.group.Members()[:2]
	r.Run(r.group.Dissolve)
	c.wantJoinError(kerr.RebalanceInProgress)
	equal(t, "timers", len(r.Timers()), 0)

	r.group = Assemble(r.group.env, "g", r.Now(), 7, members, true)
	r.Run(r.group.Resume)
	r.want(Stable, "a", "b")
	equal(t, "the protocol", *b.join().wantJoined(7).Protocol, "range")
	b.sync().wantAssignment("b")
	equal(t, "subscribed to a and c", []bool{r.group.Subscribed("a"), r.group.Subscribed("c")}, []bool{true, false})
}
