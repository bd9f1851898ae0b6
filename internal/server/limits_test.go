package server

import (
	"errors"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/quietlog"
)

func TestBadInputClosesItsConnectionOnlyAndSaysWhy(t *testing.T) {
	for reason, input := range map[string][]byte{
		"HTTP":                     []byte("GET "),
		"TLS handshake":            {0x16, 3, 1, 2},
		"socket.request.max.bytes": {0x7f, 0xff, 0xff, 0xff},
		"not a possible size":      {0xff, 0xff, 0xff, 0xff},
		"no such API":              request(unknown, 1, 1<<20)[:8],
		"malformed":                request(broken, 1, 1<<20),
	} {
		run(t, func(r *rig) {
			good, bad := r.dial(), r.dial()
			bad.send(input)
			bad.wantClosed(true)
			r.wantLogged(reason, 1)
			good.send(small(alone, 2))
			good.wantReplies(2)
		})
	}
}

func TestAFloodOfBadInputDoesNotFloodTheLog(t *testing.T) {
	run(t, func(r *rig) {
		for range quietlog.Burst + 7 {
			r.dial().send([]byte("GET "))
		}
		r.wantLogged("HTTP", quietlog.Burst)
		time.Sleep(quietlog.Window)
		r.dial().send([]byte("GET "))
		r.wantLogged("suppressed_before=7", 1)
	})
}

func TestAnIdleConnectionIsClosedQuietly(t *testing.T) {
	run(t, func(r *rig) {
		c := r.dial()
		time.Sleep(testIdle / 2)
		c.send(small(alone, 1))
		c.wantReplies(1)
		c.wantClosedAfter(testIdle)
		r.wantLogged("closed a connection", 0)
	})
}

func TestAHalfSentRequestTimesOut(t *testing.T) {
	for _, start := range [][]byte{{0}, request(alone, 1, 100)[:50], request(alone, 1, 1<<20)[:50]} {
		run(t, func(r *rig) {
			c := r.dial()
			c.send(start)
			c.wantClosedAfter(frameTimeout)
			r.wantLogged("half sent", 1)
		})
	}
}

func TestASlowSenderIsServedWhileNobodyNeedsItsMemory(t *testing.T) {
	run(t, func(r *rig) {
		c, frame := r.dial(), request(ahead, 1, 100_000)
		for ; len(frame) > 10_000; frame = frame[10_000:] {
			c.send(frame[:10_000])
			time.Sleep(frameTimeout / 2)
		}
		c.send(frame)
		c.wantReplies(1)
	})
}

func (r *rig) charged() int {
	return testBudget - int(r.server.budget.free.Load())
}

func TestAnnouncingAHugeFrameCostsOneSmallBuffer(t *testing.T) {
	run(t, func(r *rig) {
		r.dial().send(request(ahead, 1, testMaxFrame)[:100])
		if got := r.charged(); got == 0 || got > firstBuffer {
			r.Errorf("%d bytes are charged, want some and at most %d", got, firstBuffer)
		}
	})
}

func TestALongPollHoldsNoneOfTheBudget(t *testing.T) {
	run(t, func(r *rig) {
		r.hold(1)
		r.dial().send(request(costly, 1, 100_000))
		r.wantServed(1)
		if r.charged() != 0 {
			r.Errorf("%d bytes are charged", r.charged())
		}
		c := r.dial()
		c.send(request(costly, 2, 100_000))
		r.wantServed(1, 2)
		c.wantReplies(2)
	})
}

func TestFramesThatTogetherExceedTheBudgetAllArrive(t *testing.T) {
	run(t, func(r *rig) {
		const clients, size, head = 8, 2 * testBudget, firstBuffer - 100
		var conns []*client
		for id := range int32(clients) {
			conns = append(conns, r.dial())
			conns[id].send(request(costly, id, size)[:head])
		}
		for id, c := range conns {
			go func() { _, _ = c.Write(request(costly, int32(id), size)[head:]) }()
		}
		for id, c := range conns {
			c.wantReplies(int32(id))
		}
	})
}

func TestStalledSendersGiveWayAndNeverHoldUpSmallRequests(t *testing.T) {
	run(t, func(r *rig) {
		// One fills the budget and the other takes the overdraft.
		stalled := []*client{r.dial(), r.dial()}
		for _, c := range stalled {
			c.send(request(ahead, 0, 4*testBudget)[:testBudget/2])
		}
		large, tiny := r.dial(), r.dial()
		large.send(request(ahead, 1, 100_000))
		tiny.send(small(costly, 2))
		r.wantServed(2)
		tiny.wantReplies(2)

		time.Sleep(starvedAfter + 2*paceInterval)
		r.wantServed(2, 1)
		large.wantReplies(1)
		if !stalled[0].peer.closed.Load() && !stalled[1].peer.closed.Load() {
			r.Error("no stalled sender was closed")
		}
	})
}

func TestAcceptBacksOffAndRecovers(t *testing.T) {
	run(t, func(r *rig) {
		start := time.Now()
		for range 3 {
			r.listener.accepted <- errors.New("too many open files")
		}
		c := r.dial()
		if got, want := time.Since(start), (1+2+4)*minAcceptPause; got != want {
			r.Errorf("paused for %v, want %v", got, want)
		}
		c.send(small(alone, 1))
		c.wantReplies(1)
		r.wantLogged("too many open files", 3)
	})
}
