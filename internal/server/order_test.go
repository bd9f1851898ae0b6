package server

import (
	"testing"
	"time"
)

func TestRequestsThatArriveTogetherAreAnsweredInOneWrite(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		c.send(small(ahead, 1, 2), small(silent, 3), small(ahead, 4))
		c.wantReplies(1, 2, 4)
		c.wantWrites(1)
	})
}

func TestRepliesAreNotHeldBackForAHalfSentRequest(t *testing.T) {
	for _, size := range []int{100, 100_000} {
		run(t, func(r *rig) {
			c, next := r.dial(), request(ahead, 2, size)
			c.send(small(ahead, 1), next[:50])
			c.wantWrites(1)
			c.wantReplies(1)
			c.send(next[50:])
			c.wantReplies(2)
		})
	}
}

func TestFramesSurviveEverySizeAndSplit(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		var frames [][]byte
		for i, size := range []int{10, inboxSize - 5, inboxSize - 4, inboxSize - 3, 10, firstBuffer, firstBuffer + 1, maxPooled + 1, 300_000, 10} {
			frames = append(frames, request(ahead, int32(i), size))
		}
		c.send(frames...)
		c.wantReplies(upTo(len(frames))...)
		for _, b := range small(alone, 99) {
			c.send([]byte{b})
		}
		c.wantReplies(99)
	})
}

func TestOnlyProduceRunsAheadAndRepliesKeepTheirOrder(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		releaseFirst, releaseThird := r.hold(1), r.hold(3)
		c.send(small(ahead, 0, 1, 2, 3), small(alone, 4), small(ahead, 5))
		r.wantServed(0, 1, 2, 3)
		c.wantReplies(0)

		releaseThird()
		c.wantWrites(1)
		releaseFirst()
		c.wantReplies(1, 2, 3)
		c.wantReplies(4, 5)
		c.wantWrites(3)
	})
}

func TestAReadyReplyDoesNotWaitForTheNextOnesSync(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		releaseFirst, releaseSecond := r.hold(1), r.hold(2)
		c.send(small(ahead, 1, 2))
		releaseFirst()
		c.wantReplies(1)
		releaseSecond()
		c.wantReplies(2)
	})
}

func TestReadingStopsAtTheLimitOfPendingReplies(t *testing.T) {
	run(t, func(r *rig) {
		c, all := r.dial(), upTo(3*maxPendingReplies)
		release := r.hold(0)
		c.send(small(ahead, all...))
		r.wantServed(all[:maxPendingReplies]...)
		release()
		c.wantReplies(all...)
	})
}

func TestReadingStopsWhilePendingRepliesHoldMuchMemory(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		release := r.hold(0)
		r.script(1).size = maxPendingBytes + 1
		c.send(small(ahead, 0, 1, 2))
		r.wantServed(0, 1)
		release()
		c.wantReplies(0, 1, 2)
	})
}

func TestNothingOvertakesALongPollAndNothingEarlierWaitsForIt(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		release := r.hold(2)
		c.send(small(ahead, 1), small(alone, 2), small(ahead, 3))
		c.wantReplies(1)

		// What arrives while the server watches for a hang-up is kept.
		time.Sleep(2 * hangUpWatchAfter)
		c.send(request(ahead, 4, 3*inboxSize))
		r.wantServed(1, 2)
		release()
		c.wantReplies(2, 3, 4)
	})
}

func TestAConnectionOutlivesAWatchedLongPoll(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		release := r.hold(1)
		c.send(small(alone, 1))
		time.Sleep(2 * hangUpWatchAfter)
		release()
		c.wantReplies(1)
		c.wantClosed(false)
		c.send(small(alone, 2))
		c.wantReplies(2)
	})
}

func TestAHangUpEndsALongPoll(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		r.hold(1)
		c.send(small(alone, 1))
		c.Close()
		c.wantClosedAfter(hangUpWatchAfter)
		r.wantLogged("closed a connection", 0)
	})
}

func TestRequestsBeforeABadOneAreAnsweredAndThoseAfterItAreNotServed(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		release := r.hold(1)
		c.send(small(ahead, 1), small(unknown, 2), small(ahead, 3))
		release()
		c.wantReplies(1)
		c.wantClosed(true)
		r.wantServed(1)
	})
}
