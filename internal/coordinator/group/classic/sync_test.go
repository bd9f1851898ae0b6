package classic

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAFollowersSyncWaitsForTheLeaders(t *testing.T) {
	r := newRig(t)
	a, b, c := r.peer("a"), r.peer("b"), r.peer("c")
	r.gather(a, b, c)
	if b.sync(a, c).syncing.Ready() {
		t.Fatal("a follower's SyncGroup was answered before the leader's")
	}
	a.sync(a, b, r.peer("stranger")).wantAssignment("a")
	b.wantAssignment("b")
	c.sync().wantAssignment("")
	r.want(Stable, "a", "b", "c")
}

func TestASyncIsCheckedForMemberThenGenerationThenProtocol(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	r.gather(a)
	req := &kmsg.SyncGroupRequest{MemberID: "other", Generation: 7, ProtocolType: new("connect"), Protocol: new("sticky")}
	a.sendSync(req).wantSyncError(kerr.UnknownMemberID)
	req.MemberID = a.id()
	a.sendSync(req).wantSyncError(kerr.IllegalGeneration)
	req.Generation = 1
	a.sendSync(req).wantSyncError(kerr.InconsistentGroupProtocol)
	req.ProtocolType = new("consumer")
	a.sendSync(req).wantSyncError(kerr.InconsistentGroupProtocol)
	req.Protocol = new("range")
	a.sendSync(req).wantSyncError(nil)
}

func TestARebalanceSendsThoseWhoSyncBackToJoin(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	b.sync()
	r.peer("c").join()
	b.wantSyncError(kerr.RebalanceInProgress)
	a.sync(a, b).wantSyncError(kerr.RebalanceInProgress)
}

func TestAParkedSyncIsAnsweredWhenItIsRepeatedOrItsMemberLeaves(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	first := *b.sync()
	b.sync()
	first.wantSyncError(kerr.RebalanceInProgress)
	r.leave(b)
	b.wantSyncError(kerr.UnknownMemberID)
}

func TestAnAssignmentTooLargeToStoreFailsForAllAndIsLogged(t *testing.T) {
	r := newRig(t)
	a, b := r.peer("a"), r.peer("b")
	r.gather(a, b)
	b.sync()
	a.sendSync(&kmsg.SyncGroupRequest{Generation: 1, MemberID: a.id(), GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
		{MemberID: b.id(), MemberAssignment: make([]byte, r.MaxBatchBytes)},
	}})
	a.wantSyncError(kerr.UnknownServerError)
	b.wantSyncError(kerr.UnknownServerError)
	r.want(Preparing, "a", "b")
	equal(t, "bytes kept of the assignment", len(r.group.Members()[1].Assignment), 0)
	if !strings.Contains(r.logged.String(), "max.message.bytes") {
		t.Errorf("the log does not name the limit:\n%s", &r.logged)
	}

	a.join()
	b.join().wantJoined(2)
	a.wantJoined(2)
	r.settle(a, b)
}

func TestMetadataIsDescribedOnlyWhileStable(t *testing.T) {
	r := newRig(t)
	a := r.peer("a")
	r.form(a)
	want := kmsg.NewDescribeGroupsResponseGroup()
	want.Group, want.State, want.ProtocolType, want.Protocol = "g", "Stable", "consumer", "range"
	want.Members = []kmsg.DescribeGroupsResponseGroupMember{
		{MemberID: a.id(), ClientID: "a", ClientHost: "/10.0.0.1", ProtocolMetadata: subscription("a"), MemberAssignment: []byte("a")},
	}
	equal(t, "the description", r.group.Describe(), want)

	b := r.peer("b").join()
	want.State, want.Protocol, want.Members[0].ProtocolMetadata = "PreparingRebalance", "", nil
	want.Members = append(want.Members, kmsg.DescribeGroupsResponseGroupMember{MemberID: b.id(), ClientID: "b", ClientHost: "/10.0.0.1"})
	equal(t, "the description", r.group.Describe(), want)
}
