package consumer

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestAPartitionMovesOnlyAfterItsOwnerGivesItUp(t *testing.T) {
	r := newRig(t, atOnce)
	r.grow("a", 4)
	r.expect(join("x", "a"), "2 {a:[0 1 2 3]}")
	r.expectState("Stable", 2, 2)

	r.expect(join("y", "a"), "3 {}")
	r.expect(beat("x", 2), "2 {a:[0 1]}")
	r.expect(beat("x", 2), "2")
	r.expect(r.owning(beat("x", 2), 0, 1, 3), "2")
	r.expect(beat("y", 3), "3")
	r.expect(beat("y", 3), "3")
	r.expectState("Reconciling", 3, 3)

	r.expect(r.owning(beat("x", 2), 0, 1), "3")
	r.expect(beat("y", 3), "3 {a:[2 3]}")
	r.expectState("Stable", 3, 3)

	r.expect(beat("x", -1), "-1")
	r.expectState("Assigning", 4, 3)
	r.expect(beat("y", 3), "4 {a:[0 1 2 3]}")
	r.expect(beat("y", -1), "-1")
	r.expectState("Empty", 5, 5)
}

func TestUnsoundRequestsAreRefusedBeforeTheGroupIsLookedAt(t *testing.T) {
	long := strings.Repeat("x", 1<<15)
	for name, spoil := range map[string]func(*request){
		"blank member id":       func(q *request) { q.MemberID = " \t" },
		"v0 leave with no id":   func(q *request) { q.Version, q.MemberID, q.MemberEpoch = 0, "", -1 },
		"blank group id":        func(q *request) { q.Group = " " },
		"empty instance id":     func(q *request) { q.InstanceID = new("") },
		"empty rack id":         func(q *request) { q.RackID = new("") },
		"no rebalance time-out": func(q *request) { q.RebalanceTimeoutMillis = -1 },
		"null partitions":       func(q *request) { q.Topics = nil },
		"some partitions":       func(q *request) { q.Topics = Owned{{}} },
		"no subscription":       func(q *request) { q.SubscribedTopicNames = nil },
		"dynamic and away":      func(q *request) { q.MemberEpoch = -2 },
		"epoch -3":              func(q *request) { q.MemberEpoch = -3 },
		"long member id":        func(q *request) { q.MemberID = long },
		"long instance id":      func(q *request) { q.InstanceID = &long },
		"long rack id":          func(q *request) { q.RackID = &long },
		"long topic name":       func(q *request) { q.SubscribedTopicNames = []string{long} },
	} {
		t.Run(name, func(t *testing.T) {
			req := join("x", "a")
			req.ServerAssignor = new("unknown") // which is checked last
			spoil(&req)
			newRig(t).expect(req, "INVALID_REQUEST")
		})
	}
	newRig(t, "group.consumer.assignors=uniform").expect(join("x"), "UNSUPPORTED_ASSIGNOR")
}

func TestVersionZeroIsGivenAMemberID(t *testing.T) {
	r, req := newRig(t), join("", "a")
	req.Version = 0
	r.expect(req, "2 {}")
	r.expect(beat("generated", 2), "2")
}

func TestAMemberMayBeOneReplyBehind(t *testing.T) {
	r := shared(t)
	r.expect(r.owning(beat("x", 2), 0, 1), "3")
	full := r.owning(join("x", "a"), 0)
	full.MemberEpoch = 2
	r.expect(full, "3 {a:[0 1]}")

	r.expect(r.owning(beat("x", 2), 0, 2), "FENCED_MEMBER_EPOCH")
	r.expect(beat("x", 2), "FENCED_MEMBER_EPOCH")
	r.expect(r.owning(beat("x", 1), 0), "FENCED_MEMBER_EPOCH")
	r.expect(r.owning(beat("x", 4), 0), "FENCED_MEMBER_EPOCH")
	r.expect(beat("z", 3), "UNKNOWN_MEMBER_ID")
	r.expect(beat("z", -1), "UNKNOWN_MEMBER_ID")

	r.expect(join("x", "a"), "3 {a:[0 1]}")
	r.expectState("Stable", 3, 3)
}

func TestAStateFromALaterReleaseMakesTheMemberStartOver(t *testing.T) {
	r := shared(t)
	r.g.Member("x").current.State = 9
	r.expect(r.owning(beat("x", 3), 0, 1), "FENCED_MEMBER_EPOCH")
	r.expect(join("x", "a"), "3 {a:[0 1]}")
	r.expectState("Stable", 3, 3)
}

func TestAStaticMemberReturnsWithoutARebalance(t *testing.T) {
	r := newRig(t, "group.consumer.max.size=1")
	r.grow("a", 2)
	r.expect(static(join("x", "a"), "i"), "2 {a:[0 1]}")
	r.expect(static(join("y", "a"), "i"), "UNRELEASED_INSTANCE_ID")
	r.expect(static(join("y", "a"), "j"), "GROUP_MAX_SIZE_REACHED")
	r.expect(join("y", "a"), "GROUP_MAX_SIZE_REACHED")
	r.expect(static(beat("x", 2), "j"), "UNKNOWN_MEMBER_ID")
	r.expect(static(beat("y", -2), "i"), "FENCED_INSTANCE_ID")

	r.expect(static(beat("x", -2), "i"), "-2")
	r.expect(static(beat("x", 2), "i"), "FENCED_MEMBER_EPOCH")
	r.Advance(sessionTimeout - time.Second)
	r.expect(static(join("y", "a"), "i"), "2 {a:[0 1]}")
	r.expect(static(beat("x", 2), "i"), "FENCED_INSTANCE_ID")
	r.Advance(time.Second) // the end of x's session
	r.expectState("Stable", 2, 2)

	r.expect(static(beat("y", -2), "i"), "-2")
	r.Advance(sessionTimeout)
	r.expectState("Empty", 3, 3)
}

func TestSilentAndStubbornMembersAreRemovedAlsoAfterARestart(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, atOnce)
		r.grow("a", 2)
		r.expect(join("x", "a"), "2 {a:[0 1]}")
		r.expect(join("y", "a"), "3 {}")
		r.expect(beat("x", 2), "2 {a:[0]}")
		if restart {
			r.restart(len(r.Log))
		}
		r.Advance(rebalanceTimeout - time.Millisecond)
		r.expect(r.owning(beat("x", 2), 0, 1), "2")
		r.Advance(time.Millisecond)
		r.expect(beat("x", 2), "UNKNOWN_MEMBER_ID")
		r.expect(beat("y", 3), "4 {a:[0 1]}")

		r.Advance(sessionTimeout - time.Millisecond)
		r.expectState("Stable", 4, 4)
		r.Advance(time.Millisecond)
		r.expectState("Empty", 5, 5)
	}
}

func TestARemovalThatTheLogRefusesIsTriedAgain(t *testing.T) {
	r := shared(t)
	r.Refusal = kerr.CoordinatorNotAvailable
	r.Advance(sessionTimeout)
	r.expectState("Stable", 3, 3)
	r.Refusal = nil
	r.Advance(removalRetry)
	r.expectState("Empty", 5, 5)
}

func TestARefusedRequestChangesNothing(t *testing.T) {
	r := shared(t)
	r.expect(static(join("s", "b"), "i"), "4 {}")
	r.expect(static(beat("s", -2), "i"), "-2")
	before := contents(r.g)

	r.expect(matching(static(join("t"), "i"), "("), "INVALID_REGULAR_EXPRESSION")
	r.MaxBatchBytes = 100
	r.expect(matching(static(join("t", "a"), "i"), "a"), "UNKNOWN_SERVER_ERROR")
	r.expect(beat("x", -1), "UNKNOWN_SERVER_ERROR")

	r.expectContents("after the refusals", contents(r.g), before)
	if jobs, timers := r.FinishJobs(), r.Timers(); jobs != 0 || len(timers) != 3 {
		t.Errorf("there are %d jobs and the timers %v, want just three sessions", jobs, timers)
	}
}

func TestTheGroupFollowsItsTopics(t *testing.T) {
	r := newRig(t, atOnce)
	r.expect(join("x", "a"), "2 {}")
	r.grow("other", 1)
	r.expect(beat("x", 2), "2")
	r.grow("a", 1)
	r.expect(beat("x", 2), "3 {a:[0]}")
	r.grow("a", 2)
	r.restart(len(r.Log))
	r.expect(beat("x", 3), "4 {a:[0 1]}")
	r.restart(len(r.Log))
	r.expect(beat("x", 4), "4")

	r.deleteTopic("a")
	r.grow("a", 2)
	r.expect(beat("x", 4), "4 {}")
	r.expect(r.owning(beat("x", 4)), "5 {a:[0 1]}")
}

func TestAWaveOfMembersSharesOneTargetAndOneLogLine(t *testing.T) {
	r := newRig(t)
	r.grow("a", 3)
	r.expect(join("x", "a"), "2 {a:[0 1 2]}")
	r.expect(join("y", "a"), "2 {}")
	r.expect(join("z", "a"), "2 {}")
	r.expectState("Assigning", 4, 2)
	r.Advance(time.Second)
	r.expect(beat("x", 2), "2 {a:[0]}")
	r.expectState("Reconciling", 4, 4)

	if n := strings.Count(r.lines.String(), `cause="a member joined"`); n != 2 {
		t.Errorf("%d rebalances were logged, want 2:\n%s", n, &r.lines)
	}
}

func TestAnUnsubscribedTopicIsTakenAwayBeforeTheNextTarget(t *testing.T) {
	r := newRig(t)
	r.grow("a", 1)
	r.grow("b", 1)
	r.expect(join("x", "a", "b", "a"), "2 {a:[0] b:[0]}")
	r.expect(subscribing(beat("x", 2), "b", "a"), "2")
	r.expect(subscribing(beat("x", 2), "a"), "2 {a:[0]}")
	r.expectState("Assigning", 3, 2)
	if r.g.Subscribed("b") || !r.g.Subscribed("a") {
		t.Error("the group should subscribe to a alone")
	}
}

func TestTheAssignorIsTheOneThatMostMembersAskFor(t *testing.T) {
	r := newRig(t, atOnce)
	for i, step := range []struct {
		asked *string
		want  string
		epoch int32
	}{{nil, "uniform", 1}, {new("range"), "range", 2}, {new("uniform"), "uniform", 3}, {new("uniform"), "uniform", 3}} {
		req := join(fmt.Sprint(i))
		req.ServerAssignor = step.asked
		r.expect(req, fmt.Sprint(step.epoch, " {}"))
		if got := r.g.Describe().AssignorName; got != step.want {
			t.Errorf("with member %d the assignor is %s, want %s", i, got, step.want)
		}
	}
}

func TestAGroupsOwnSettingsApplyFromTheNextHeartbeat(t *testing.T) {
	r := shared(t)
	r.apply(metadata.GroupConfigsRecord{Group: "g", Configs: map[string]string{
		"consumer.session.timeout.ms": "60000", "consumer.heartbeat.interval.ms": "7000",
	}})
	if resp, err := r.start(beat("x", 3)).Wait(t.Context()); err != nil || resp.HeartbeatIntervalMillis != 7000 {
		t.Fatalf("got %+v and %v, want an interval of 7000", resp, err)
	}
	r.Advance(59 * time.Second)
	if r.g.Member("x") == nil || r.g.Member("y") != nil {
		t.Error("x alone should have had the longer session")
	}
}

func TestAHeartbeatThatChangesNothingCostsTheSameInAnyGroup(t *testing.T) {
	allocations := func(members int) (stable, waiting float64) {
		r := newRig(t, atOnce, "group.consumer.assignor.offload.enable=false")
		r.grow("a", int32(10*members))
		r.start(join("owner", "a"))
		for i := range members {
			r.start(join(fmt.Sprint(i), "a"))
		}
		r.start(join("idle", "missing"))
		measure := func(id string) float64 {
			r.start(beat(id, r.g.Member(id).Current().Epoch))
			req := beat(id, r.g.Epoch())
			r.start(req)
			written := len(r.Log)
			n := testing.AllocsPerRun(10, func() { r.start(req) })
			if len(r.Log) != written {
				t.Errorf("the heartbeats of %q wrote %d records", id, len(r.Log)-written)
			}
			return n
		}
		return measure("idle"), measure("0")
	}
	small, _ := allocations(1)
	if stable, waiting := allocations(50); stable != small || waiting != small {
		t.Errorf("a large group takes %v and %v allocations, and a small one %v", stable, waiting, small)
	}
}

func TestTombstonesLeaveNothingInTheLog(t *testing.T) {
	r := shared(t)
	r.expect(matching(join("z"), "a"), "3 {}")
	r.FinishJobs()
	log := slices.Concat(r.Log, r.g.Tombstones())
	if left := coordinator.Compacted(log, len(log), false); len(left) != 0 {
		t.Errorf("%d records are left", len(left))
	}
}
