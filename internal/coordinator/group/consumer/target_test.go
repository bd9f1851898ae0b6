package consumer

import (
	"fmt"
	"testing"
	"time"
)

// large returns an empty group whose topic is too large to assign inside the shard.
func large(t *testing.T, settings ...string) *rig {
	t.Helper()
	r := newRig(t, settings...)
	r.grow("a", 1000)
	return r
}

func (r *rig) expectOutcome(reply *HeartbeatReply, want string) {
	r.t.Helper()
	if got := r.outcome(reply); got != want {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestTheHeartbeatThatStartsALargeAssignmentGetsItsResult(t *testing.T) {
	r := large(t, atOnce)
	reply := r.start(join("x", "a"))
	r.expectOutcome(reply, "waiting")
	r.expect(join("y", "a"), "1 {}")

	r.FinishJobs()
	r.expectOutcome(reply, "2 {a:1000}")
	r.expectState("Assigning", 3, 2)

	reply = r.start(beat("x", 2))
	r.FinishJobs()
	r.expectOutcome(reply, "2 {a:500}")
}

func TestOffloadingCanBeTurnedOff(t *testing.T) {
	large(t, "group.consumer.assignor.offload.enable=false").expect(join("x", "a"), "2 {a:1000}")
}

func TestAWaitingHeartbeatThatIsOvertakenMovesNothing(t *testing.T) {
	r := large(t)
	reply := r.start(join("x", "a"))
	r.expect(join("x", "a"), "1 {}")
	r.FinishJobs()
	r.expectOutcome(reply, "COORDINATOR_LOAD_IN_PROGRESS")
	r.expect(beat("x", 1), "2 {a:1000}")
}

func TestAResultForAGroupThatHasEmptiedIsDropped(t *testing.T) {
	r := large(t)
	first := r.start(join("x", "a"))
	r.expect(beat("x", -1), "-1")
	second := r.start(join("y", "a"))
	r.FinishJobs()
	r.expectOutcome(first, "UNKNOWN_MEMBER_ID")
	r.expectOutcome(second, "4 {a:1000}")
}

func TestAResultFindsAStaticMemberUnderItsNewID(t *testing.T) {
	r := large(t)
	r.start(static(join("x", "a"), "i"))
	r.expect(static(beat("x", -2), "i"), "-2")
	r.expect(static(join("y", "a"), "i"), "1 {}")
	r.FinishJobs()
	r.expect(beat("y", 1), "2 {a:1000}")
}

func TestATargetMayExceedABatchAndSurvivesACrashBetweenThem(t *testing.T) {
	const members = 20
	for cut := 0; ; cut++ {
		r := large(t)
		r.start(join("first", "missing"))
		for i := range members {
			r.start(join(fmt.Sprint(i), "a"))
		}
		r.Advance(time.Second)
		r.start(beat("first", 2))
		r.MaxBatchBytes, r.BatchEnds = 1500, nil
		r.FinishJobs()
		if cut == len(r.BatchEnds) {
			if cut < 4 {
				t.Fatalf("the target took only %d batches", cut)
			}
			return
		}

		r.restart(r.BatchEnds[cut])
		r.start(beat("first", r.g.Member("first").Current().Epoch))
		r.FinishJobs()
		for i := range members {
			r.expect(beat(fmt.Sprint(i), 2), "22 {a:50}")
		}
	}
}
