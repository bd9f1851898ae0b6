package classic

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestASilentMemberIsRemovedWhenItsSessionEnds(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.form(a, b)
	r.keepAlive(session-1, b)
	r.want(Stable, "a", "b")
	r.Advance(1)
	r.want(Preparing, "b")
	a.wantHeartbeat(kerr.UnknownMemberID)
	equal(t, "the leader", b.join().wantJoined(2).LeaderID, b.id())
}

func TestAMemberThatDoesNotJoinIsRemovedAtTheRebalanceTimeout(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.form(a, b)
	b.offering("range", "sticky").join()
	r.keepAlive(rebalance-1, a)
	r.want(Preparing, "a", "b") // b's session does not run while it is parked
	r.Advance(1)
	b.wantJoined(2)
	r.want(Completing, "b")
}

func TestVersion0HasItsSessionTimeoutForARebalanceTimeout(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	a.req.Version, b.req.Version = 0, 0
	r.form(a)
	b.join()
	r.keepAlive(session, a)
	r.want(Completing, "b")
}

func TestAMemberThatTakesItsIDAndVanishesHoldsARebalanceOnlyForItsSession(t *testing.T) {
	r := newRig(t)
	a, ghost := r.peer("a"), r.peer("ghost")
	r.form(a)
	ghost.sendJoin()
	ghost.wantJoinError(kerr.MemberIDRequired)
	a.join()
	r.Advance(session - 1)
	a.wantJoinParked()
	r.Advance(1)
	a.wantJoined(2)
	ghost.join().wantJoinError(kerr.UnknownMemberID)
}

func TestAMemberThatHeartbeatsButNeverSyncsIsRemoved(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	a.sync(a, b)
	r.keepAlive(rebalance-1, a, b)
	r.want(Stable, "a", "b")
	r.Advance(1)
	r.want(Preparing, "a")
}

func TestALeaderThatNeverSyncsDoesNotStallItsFollowers(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	b.sync()
	r.keepAlive(rebalance, a)
	b.wantSyncError(kerr.RebalanceInProgress)
	b.join().wantJoined(2)
}

func TestAMemberThatIsGoneWhenItsJoinIsAnsweredLastsOneSession(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	r.form(a)
	r.peer("gone").join()
	a.join().wantJoined(2)
	a.sync(a)
	r.keepAlive(session, a)
	r.want(Preparing, "a")
}

func TestANewMembersJoinIsNotParkedForEver(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	a.req.RebalanceTimeoutMillis = int32(time.Hour.Milliseconds())
	r.form(a)
	b.join()
	r.keepAlive(newcomerTimeout, a)
	b.wantJoinError(kerr.UnknownMemberID)
	r.want(Preparing, "a")
}

func TestEachLeaverHasItsOwnOutcome(t *testing.T) {
	r := newRig(t)
	a, b, s, pending := r.peer("a"), r.peer("b"), r.static("s"), r.peer("pending")
	r.form(a, b, s)
	pending.sendJoin()
	pending.wantJoinError(kerr.MemberIDRequired)
	impostor := r.static("s")
	impostor.req.MemberID = a.id()
	unknown, fenced := kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code
	equal(t, "outcomes", r.leave(impostor, r.static("t"), r.peer("no id"), pending), []int16{fenced, unknown, unknown, 0})
	r.want(Stable, "a", "b", "s")
	equal(t, "outcomes", r.leave(b, b, r.static("s")), []int16{0, unknown, 0})
	a.join().wantJoined(2)
}

func TestALeaveEndsARebalanceThatWaitedForTheLeaver(t *testing.T) {
	r := newRig(t)
	a, b, c := r.peer("a"), r.peer("b"), r.peer("c")
	r.form(a)
	b.join()
	c.join()
	r.leave(c)
	c.wantJoinError(kerr.UnknownMemberID)
	r.leave(a)
	equal(t, "the leader", b.wantJoined(2).LeaderID, b.id())
}
