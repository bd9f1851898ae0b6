package classic

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestARestartedInstanceKeepsItsAssignmentAndFencesItsOldID(t *testing.T) {
	r := newRig(t)
	a, old := r.static("a"), r.static("b")
	r.form(a, old)
	b := r.static("b").join()
	if resp := b.wantJoined(1); b.id() == old.id() || resp.SkipAssignment || resp.LeaderID != a.id() {
		t.Fatalf("got %+v, want a new id as a follower", resp)
	}
	for range 2 {
		b.sync().wantAssignment("b")
		a.wantHeartbeat(nil)
		old.wantHeartbeat(kerr.FencedInstanceID)
		old.wantCommit(kerr.FencedInstanceID)
		old.sync().wantSyncError(kerr.FencedInstanceID)
		old.join().wantJoinError(kerr.FencedInstanceID)
		r.reload()
	}
}

func TestARestartedLeaderIsKeptFromAssigning(t *testing.T) {
	r := newRig(t)
	r.form(r.static("a"), r.peer("b"))
	second := r.static("a").join()
	resp := second.wantJoined(1)
	equal(t, "version 9", []any{resp.LeaderID, resp.SkipAssignment, len(resp.Members)}, []any{second.id(), true, 2})

	third := r.static("a")
	third.req.Version = 8
	resp = third.join().wantJoined(1)
	equal(t, "version 8", []any{resp.LeaderID, resp.SkipAssignment, len(resp.Members)}, []any{second.id(), false, 0})
	r.want(Stable, "a", "b")
}

func TestARestartThatChangesTheProtocolStartsARebalance(t *testing.T) {
	r := newRig(t)
	r.form(r.static("a").offering("range", "sticky"))
	equal(t, "the protocol", *r.static("a").offering("sticky").join().wantJoined(2).Protocol, "sticky")
}

func TestARestartDuringARebalanceFencesWhatIsParked(t *testing.T) {
	r := newRig(t)
	a, first := r.peer("a"), r.static("b")
	r.gather(a, first)
	first.sync()
	second := r.static("b").join()
	first.wantSyncError(kerr.FencedInstanceID)
	r.want(Preparing, "a", "b")
	third := r.static("b").join()
	second.wantJoinError(kerr.FencedInstanceID)
	a.join().wantJoined(2)
	third.wantJoined(2)
}

func TestARestartThatCannotBeStoredLeavesTheOldIDInPlace(t *testing.T) {
	r := newRig(t)
	old := r.static("a")
	r.form(old)
	r.Refusal = kerr.CoordinatorNotAvailable
	r.static("a").join().wantJoinError(kerr.CoordinatorNotAvailable)
	old.wantHeartbeat(nil)
}

func TestAStaticMemberThatMissesARebalanceKeepsItsPlaceButNotTheLead(t *testing.T) {
	r := newRig(t)
	a, b := r.static("a"), r.peer("b")
	r.form(a)
	b.join()
	r.keepAlive(rebalance, a)
	equal(t, "the leader", b.wantJoined(2).LeaderID, b.id())
	b.sync(a, b)
	a = r.static("a").join()
	a.wantJoined(2)
	a.sync().wantAssignment("a")
	r.keepAlive(2*rebalance, a, b)
	r.want(Stable, "a", "b")
}

func TestARebalanceThatNobodyJoinsWaitsForTheStaticMembersSessions(t *testing.T) {
	r := newRig(t)
	a, b := r.static("a"), r.peer("b")
	r.form(a, b)
	r.leave(b)
	r.keepAlive(3*rebalance, a)
	r.want(Preparing, "a")
	r.Advance(session)
	r.want(Empty)
}

func TestAnIDThatWasHandedToADynamicMemberDoesNotServeAStaticOne(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	a.sendJoin()
	a.wantJoinError(kerr.MemberIDRequired)
	a.req.InstanceID = new("a")
	a.join().wantJoinError(kerr.UnknownServerError)
	r.want(Empty)
}
