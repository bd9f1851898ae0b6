package classic

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

func TestOnlyADynamicMemberFromVersion4TakesItsIDFirst(t *testing.T) {
	for version := range int16(10) {
		a := newRig(t).peer("a")
		a.req.Version = version
		a.sendJoin()
		if version >= 4 {
			a.wantJoinError(kerr.MemberIDRequired)
			a.want(Empty)
			a.sendJoin()
		}
		equal(t, "the id", a.wantJoined(1).MemberID, "a-1")
	}
	s := newRig(t).static("s")
	s.sendJoin()
	s.wantJoined(1)
}

func TestMembersWithOneClientIDGetDifferentIDs(t *testing.T) {
	r := newRig(t)
	r.form(r.peer("twin"), r.peer("twin"))
	r.want(Stable, "twin", "twin")
}

func TestAMemberIDFitsARecordHoweverLongItsPrefix(t *testing.T) {
	r := newRig(t)
	a := r.static(strings.Repeat("é", record.MaxStringBytes/2))
	r.form(a)
	if !utf8.ValidString(a.id()) {
		t.Error("the id was cut inside a character")
	}
	r.reload()
	a.wantHeartbeat(nil)
}

func TestOnlyTheLeaderLearnsOfTheMembers(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	equal(t, "the leader's list", a.joinAnswer().Members, []kmsg.JoinGroupResponseMember{
		{MemberID: a.id(), ProtocolMetadata: subscription("a")},
		{MemberID: b.id(), ProtocolMetadata: subscription("b")},
	})
	resp := b.joinAnswer()
	equal(t, "the follower's reply", []any{resp.LeaderID, *resp.ProtocolType, *resp.Protocol, len(resp.Members)}, []any{a.id(), "consumer", "range", 0})
}

func TestANewMemberWaitsUntilTheOthersHaveJoinedAgain(t *testing.T) {
	r := newRig(t)
	a, b, c := r.peer("a"), r.peer("b"), r.peer("c")
	r.form(a, b)
	c.join().wantJoinParked()
	b.wantHeartbeat(kerr.RebalanceInProgress)
	b.join().wantJoinParked()
	equal(t, "the leader", a.join().wantJoined(2).LeaderID, a.id())
	b.wantHeartbeat(kerr.IllegalGeneration)
	b.wantJoined(2)
	c.wantJoined(2)
	b.wantHeartbeat(nil)
	r.settle(a, b, c)
}

func TestAnUnchangedJoinRebalancesAStableGroupOnlyIfItIsTheLeaders(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	equal(t, "members told again while Completing", len(a.join().wantJoined(1).Members), 2)
	r.settle(a, b)
	b.join().wantJoined(1)
	r.want(Stable, "a", "b")
	a.join().wantJoinParked()
	r.want(Preparing, "a", "b")
}

// This is how a cooperative consumer hands on the partitions that it has revoked.
func TestAFollowerWithNewMetadataStartsARebalance(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.form(a, b)
	b.req.Protocols[0].Metadata = subscription("other")
	b.join().wantJoinParked()
	equal(t, "b's metadata", a.join().wantJoined(2).Members[1].ProtocolMetadata, subscription("other"))
}

func TestARepeatedJoinTakesThePlaceOfTheParkedOne(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.form(a)
	first := b.join().joining
	second := b.sendJoin()
	b.wantJoinParked()
	b.joining = first
	b.wantJoinError(kerr.RebalanceInProgress)
	b.joining = second
	a.join().wantJoined(2)
	b.wantJoined(2)
}

func TestAJoinWithAnIDThatWasNeverGivenIsRefused(t *testing.T) {
	r := newRig(t)
	r.form(r.peer("a"))
	b := r.peer("b")
	b.req.MemberID = "invented"
	b.join().wantJoinError(kerr.UnknownMemberID)
	r.want(Stable, "a")
}

func TestAMemberNeedsTheGroupsTypeAndAProtocolThatAllHave(t *testing.T) {
	r := newRig(t)
	r.peer("no protocols").offering().join().wantJoinError(kerr.InconsistentGroupProtocol)
	other := r.peer("other type")
	other.req.ProtocolType = ""
	other.join().wantJoinError(kerr.InconsistentGroupProtocol)

	a, b := r.peer("a").offering("range", "sticky", "sticky"), r.peer("b")
	r.form(a, b)
	r.peer("c").offering("sticky").join().wantJoinError(kerr.InconsistentGroupProtocol)
	other.req.ProtocolType = "connect"
	other.join().wantJoinError(kerr.InconsistentGroupProtocol)
	r.want(Stable, "a", "b")

	r.leave(a, b)
	equal(t, "an emptied group's type", *other.join().wantJoined(3).ProtocolType, "connect")
}

func TestTheMembersVoteAmongTheProtocolsThatAllHave(t *testing.T) {
	for want, offers := range map[string][]string{
		"majority": {"x majority", "majority x", "majority x"},
		"common":   {"x common", "x common", "common"},
		"older":    {"older x", "x older"},
	} {
		r := newRig(t)
		var peers []*peer
		for _, offer := range offers {
			peers = append(peers, r.peer("p").offering(strings.Fields(offer)...))
		}
		r.form(peers...)
		equal(t, "the protocol", r.group.Protocol(), want)
	}
}

func TestAFullGroupTurnsNewMembersAway(t *testing.T) {
	r := newRig(t)
	r.settings.MaxSize = 2
	a, b := r.peer("a"), r.peer("b")
	r.form(a, b)
	r.peer("c").join().wantJoinError(kerr.GroupMaxSizeReached)
	b.join().wantJoined(1)
	r.want(Stable, "a", "b")
}

func TestALoweredSizeLimitShedsTheLastToJoin(t *testing.T) {
	r := newRig(t)
	a, b, c := r.peer("a"), r.peer("b"), r.peer("c")
	r.form(a, b, c)
	r.settings.MaxSize = 2
	r.reload()
	a.wantHeartbeat(kerr.RebalanceInProgress)
	c.join()
	b.join()
	a.join().wantJoinError(kerr.GroupMaxSizeReached)
	equal(t, "the leader", c.wantJoined(2).LeaderID, b.wantJoined(2).MemberID)
}

func TestTheIDsThatAreHandedOutAreBoundedAndReclaimed(t *testing.T) {
	r := newRig(t)
	for range maxPending {
		r.peer("p").sendJoin()
	}
	late := r.peer("late")
	late.join().wantJoinError(kerr.CoordinatorLoadInProgress)
	r.Advance(session)
	equal(t, "timers", len(r.Timers()), 0)
	late.join().wantJoined(1)
}

func TestTheFirstRebalanceWaitsWhileMembersKeepComing(t *testing.T) {
	r := newRig(t)
	r.settings.InitialRebalanceDelay = 3 * time.Second
	a := r.peer("a").join()
	r.Advance(2 * time.Second)
	r.peer("b").join()
	r.Advance(4*time.Second - 1)
	a.wantJoinParked()
	r.Advance(1)
	equal(t, "members", len(a.wantJoined(1).Members), 2)
}

func TestTheFirstRebalanceWaitsNoLongerThanTheRebalanceTimeout(t *testing.T) {
	r := newRig(t)
	r.settings.InitialRebalanceDelay = 7 * time.Second
	a := r.peer("a").join()
	for range rebalance / time.Second {
		a.wantJoinParked()
		r.peer("p").join()
		r.Advance(time.Second)
	}
	a.wantJoined(1)
}

func TestEachRebalanceIsLoggedOnceWithItsCause(t *testing.T) {
	r := newRig(t)
	a, b, c := r.peer("a"), r.peer("b"), r.peer("c")
	r.form(a, b, c)
	r.logged.Reset()
	c.req.Reason = new("closing\n" + strings.Repeat("x", 10_000))
	r.leave(c)
	a.join()
	b.join().wantJoined(2)
	line := r.logged.String()
	want := `msg="rebalancing a group" group=g from_generation=1 members=2 cause="a member left" member=c-3 host=/10.0.0.1 client_reason="closing\nxx`
	if !strings.Contains(line, want) || strings.Count(line, "\n") != 1 || len(line) > 2*kind.MaxLogged {
		t.Errorf("logged %s\nwant one short line with %s", line, want)
	}
}
