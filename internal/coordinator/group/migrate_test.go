package group

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// settled starts a client on the topic "a", and waits for the group to settle.
func (f *fleet) settled(d dialect, instanceID string) *fleetClient {
	c := f.start(d, instanceID, "a")
	f.settle()
	return c
}

// stepUntil steps the clients, and no others, until done.
func (f *fleet) stepUntil(done func() bool, clients ...*fleetClient) {
	f.t.Helper()
	for range 20 {
		for _, c := range clients {
			if f.step(c); done() {
				return
			}
		}
	}
	f.t.Fatalf("the clients are stuck: %+v", f.stored())
}

func (f *fleet) expectGroup(kind, state string) {
	f.t.Helper()
	if got := f.state.group(fleetGroup).Summary(); got.Type != kind || got.State != state {
		f.t.Fatalf("the group is %+v, want %s and %s", got, kind, state)
	}
}

func TestAnUpgradeWaitsForAPartitionThatIsBeingRevoked(t *testing.T) {
	f := newFleet(t, 4)
	slow := f.settled(cooperative, "")
	f.stepUntil(func() bool { return len(slow.assigned) < len(slow.owns) }, f.start(cooperative, "", "a"), slow)

	newcomer := f.start(modern, "", "a")
	for range 10 {
		f.step(newcomer)
	}
	f.expectGroup(kind.Consumer, "Reconciling")
	if len(newcomer.owns) > 0 {
		t.Errorf("the newcomer got %v", newcomer.owns)
	}
	f.settle()
}

func TestAnUpgradeByAStaticMemberFinishesTheRebalanceThatItInterrupts(t *testing.T) {
	f := newFleet(t, 4)
	static, leaver := f.settled(eager, "instance"), f.settled(eager, "")
	f.stop(leaver)
	f.stop(static)
	if successor := f.settled(modern, "instance"); len(successor.owns) != 4 {
		t.Errorf("the only member has %v", successor.owns)
	}
}

func TestTheRebalanceAfterADowngradeSurvivesAReload(t *testing.T) {
	f := newFleet(t, 4)
	f.settled(cooperative, "")
	f.stop(f.settled(modern, ""))
	f.reload(f.Log)
	f.expectGroup(kind.Classic, "PreparingRebalance")
	f.settle()
}

func TestStaticMembersChangeProtocolWithoutARebalance(t *testing.T) {
	f := newFleet(t, 4)
	bystander, c := f.settled(eager, ""), f.settled(eager, "instance")
	generation, owned := bystander.epoch, c.owns
	for _, next := range []struct {
		dialect
		kind string
	}{{modern, kind.Consumer}, {cooperative, kind.Classic}} {
		f.stop(c)
		c = f.settled(next.dialect, "instance")
		f.expectGroup(next.kind, "Stable")
		if !cmp.Equal(c.owns, owned) || bystander.epoch != generation {
			t.Errorf("%s: it has %v in generation %d, want %v in %d", next.kind, c.owns, bystander.epoch, owned, generation)
		}
	}
}

func TestAGroupThatMayNotDowngradeGoesOnServingClassicMembers(t *testing.T) {
	for _, setting := range []string{"group.consumer.migration.policy=upgrade", "group.max.size=1"} {
		f := newFleet(t, 4, setting)
		last := f.settled(modern, "")
		f.settled(eager, "")
		f.settled(cooperative, "")
		f.stop(last)
		f.settle()
		f.change(metadata.PartitionRecord{Topic: f.state.env.Image.Topic("a").ID, Index: 4})
		f.settle()
		f.expectGroup(kind.Consumer, "Stable")
	}
}

func TestADowngradeThatDoesNotFitABatchIsLeftOut(t *testing.T) {
	f := newFleet(t, 4)
	last := f.settled(modern, "")
	for range 8 {
		f.settled(eager, "")
	}
	f.MaxBatchBytes = 800
	f.stop(last)
	f.settle()
	f.expectGroup(kind.Consumer, "Stable")
}

func TestARefusedUpgradeLeavesTheGroupAsItWas(t *testing.T) {
	// reassign gives a settled member other bytes.
	reassign := func(assignment []byte) func(*fleet, *fleetClient) {
		return func(f *fleet, c *fleetClient) {
			joined, _ := f.join(c.joinRequest()).Wait(context.Background())
			f.sync(&kmsg.SyncGroupRequest{
				Group: fleetGroup, MemberID: c.id, Generation: joined.Generation,
				GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: c.id, MemberAssignment: assignment}},
			})
		}
	}
	withUserData := kmsg.ConsumerMemberAssignment{UserData: []byte{1}}
	for _, tc := range []struct {
		settings []string
		prepare  func(*fleet, *fleetClient)
		want     error
		says     string
	}{
		{settings: []string{"group.consumer.migration.policy=downgrade"}, want: kerr.GroupIDNotFound, says: "migration.policy"},
		{settings: []string{"group.consumer.max.size=1"}, want: kerr.GroupMaxSizeReached, says: "max.size"},
		{prepare: reassign(withUserData.AppendTo(nil)), want: kerr.GroupIDNotFound, says: "user data"},
		{prepare: reassign([]byte{0}), want: kerr.GroupIDNotFound, says: "format"},
		{prepare: func(f *fleet, _ *fleetClient) { f.MaxBatchBytes = 100 }, want: kerr.UnknownServerError, says: "max.message.bytes"},
	} {
		f := newFleet(t, 4, tc.settings...)
		if c := f.settled(eager, ""); tc.prepare != nil {
			tc.prepare(f, c)
		}
		state, records, timers := f.stored(), len(f.Log), f.Timers()
		_, err := f.consumerHeartbeat(f.start(modern, "", "a"), 0).Wait(t.Context())
		if !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("got %v, want %v about %s", err, tc.want, tc.says)
		}
		if state != f.stored() || records != len(f.Log) || !cmp.Equal(timers, f.Timers()) {
			t.Errorf("%s: the group changed to %+v", tc.says, f.stored())
		}
	}
}

func TestAnUpgradeGivesAPartitionThatALeaderAssignedTwiceToOneMember(t *testing.T) {
	f := newFleet(t, 2)
	leader, follower := f.settled(eager, ""), f.settled(eager, "")
	f.join(leader.joinRequest())
	f.join(follower.joinRequest())
	everything := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{
		{Topic: "a", Partitions: []int32{-1, 0, 0, 1, 2}}, {Topic: "gone", Partitions: []int32{0}},
	}}
	f.sync(&kmsg.SyncGroupRequest{
		Group: fleetGroup, MemberID: leader.id, Generation: f.state.group(fleetGroup).(*classic.Group).Generation(),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
			{MemberID: leader.id, MemberAssignment: everything.AppendTo(nil)},
			{MemberID: follower.id, MemberAssignment: everything.AppendTo(nil)},
		},
	})
	clear(leader.owns)
	clear(follower.owns)
	f.settled(modern, "")
	f.expectGroup(kind.Consumer, "Stable")
}
