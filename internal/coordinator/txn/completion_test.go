package txn

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
)

func TestATransactionTimesOutCountingFromItsStartThroughAFailover(t *testing.T) {
	r := inState(t, Ongoing, v2)
	r.pass(timeout / 2)
	r.expect(r.add("x", as(1, 5), v2, "b"), "ok")
	r.failOver()
	r.pass(timeout/2 - time.Millisecond)
	r.expectState(Ongoing)
	r.pass(time.Millisecond)
	r.expectMarkers("a 1/6 abort 1", "b 1/6 abort 1")

	r.expect(r.end("x", as(1, 5), commit, v1), fenced)
	r.expect(r.end("x", as(1, 5), commit, v2), wrongState)
	r.expect(r.end("x", as(1, 5), abort, v2), "1/6")
	r.expect(r.init("x", as(1, 5)), "1/6")
}

func TestAVeryShortTimeoutIsStretchedButNotBeyondKafkasSearch(t *testing.T) {
	for interval, want := range map[time.Duration]time.Duration{
		10 * time.Second: time.Second, 200 * time.Millisecond: 200 * time.Millisecond, time.Millisecond: 100 * time.Millisecond,
	} {
		r := started(t, 0)
		r.m.settings.AbortInterval, r.m.identity("x").timeoutMs = interval, 100
		r.expect(r.add("x", as(1, 0), v2, "a"), "ok")
		r.pass(want - time.Millisecond)
		r.expectState(Ongoing)
		r.pass(time.Millisecond)
		r.expectState(CompleteAbort)
	}
}

func TestACoordinatorWhoseClockIsBehindWaitsNoLongerThanTheTimeout(t *testing.T) {
	r := inState(t, Ongoing, v2)
	log := r.Log
	r.Sim = coordinator.NewSim(r.Now().Add(-time.Hour))
	r.Log = log
	r.failOver()
	r.pass(timeout)
	r.expectState(CompleteAbort)
}

func TestATimeoutOutlastsWhatStandsInItsWay(t *testing.T) {
	r := started(t, lastUsableEpoch)
	r.expect(r.add("x", as(1, lastUsableEpoch), v2, "a"), "ok")
	r.Refusal, r.noIDs = kerr.CoordinatorNotAvailable, true
	r.pass(2 * timeout)
	r.noIDs = false
	r.pass(timeout)
	r.expectState(Ongoing)
	r.Refusal = nil
	r.pass(longestPause)
	r.expectState(CompleteAbort)
}

func TestATimeoutThatWaitsForAProducerIDYieldsToACommit(t *testing.T) {
	last := as(1, lastUsableEpoch)
	r := started(t, last.Epoch)
	r.expect(r.add("x", last, v1, "a"), "ok")
	r.Advance(timeout)
	r.expect(r.end("x", last, commit, v1), "1/32766")
	r.expect(r.add("x", last, v1, "a"), "ok")
	r.pass(timeout - time.Millisecond)
	r.expectMarkers("a 1/32766 commit 0")
}

func TestMarkersAreTriedUntilEachPartitionHasOne(t *testing.T) {
	r := inState(t, Ongoing, v1)
	r.expect(r.add("x", as(1, 5), v1, "b"), "ok")
	r.unreachable["b"] = true
	r.expect(r.end("x", as(1, 5), commit, v1), "1/5")
	r.pass(2 * timeout)
	r.expectMarkers("a 1/5 commit 0")
	if n := strings.Count(r.logged.String(), "cannot be completed"); n != 1 {
		t.Errorf("the stall was logged %d times", n)
	}

	r.failOver()
	r.pass(time.Second)
	r.expectMarkers("a 1/5 commit 1")
	clear(r.unreachable)
	r.Refusal = kerr.CoordinatorNotAvailable
	r.pass(time.Minute)
	r.expectMarkers("b 1/5 commit 1")
	r.expectState(PrepareCommit)
	r.Refusal = nil
	r.pass(longestPause)
	r.expectMarkers()
	r.expectState(CompleteCommit)
}

func TestANewCoordinatorMarksOnlyOnceARecordOfItsOwnIsCommitted(t *testing.T) {
	r := inState(t, PrepareCommit, v1)
	clear(r.unreachable)
	r.Refusal = kerr.CoordinatorNotAvailable
	r.failOver()
	r.pass(time.Minute)
	r.expectMarkers()
	r.Refusal = nil
	r.pass(longestPause)
	r.expectMarkers("a 1/5 commit 1")
}

func TestIdleIDsExpireAndLeaveNothingBehind(t *testing.T) {
	r := inState(t, PrepareCommit, v2)
	for n := range maxExpiredAtOnce + 1 {
		r.init(fmt.Sprint("idle-", n), ids.NoProducer)
	}
	r.m.settings.IDExpiration, r.m.settings.ExpiryInterval = time.Minute, 10*time.Second
	r.FinishJobs()
	r.failOver()
	for _, stage := range []struct {
		after time.Duration
		left  int
	}{{time.Minute - time.Millisecond, maxExpiredAtOnce + 2}, {time.Second, 1}, {2 * time.Minute, 1}} {
		if r.pass(stage.after); r.m.identities.Len() != stage.left {
			t.Fatalf("%d ids are left, want %d", r.m.identities.Len(), stage.left)
		}
	}
	clear(r.unreachable)
	r.pass(2 * time.Minute)
	if n, replayed := r.m.identities.Len(), r.replay(r.Log).identities.Len(); n+replayed+len(r.Timers()) > 0 {
		t.Errorf("%d ids are left, %d in the log, and the timers %v", n, replayed, r.Timers())
	}
}
