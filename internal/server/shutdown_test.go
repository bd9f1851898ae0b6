package server

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCloseDoesNotWaitForIdleOrHalfSentConnections(t *testing.T) {
	run(t, func(r *rig) {
		conns := []*client{r.dial(), r.dial(), r.dial(), r.dial(), r.dial()}
		conns[0].send([]byte{0})
		for _, c := range conns[2:] {
			c.send(request(ahead, 1, 4*testBudget)[:testBudget/2]) // the last waits for memory
		}
		start := time.Now()
		r.server.Close()
		if time.Since(start) != 0 {
			r.Errorf("Close took %v", time.Since(start))
		}
		for _, c := range conns {
			c.wantClosed(true)
		}
		r.wantLogged("closed a connection", 0)
	})
}

func TestCloseAnswersLongPollsAtOnceAndLetsCommitsFinish(t *testing.T) {
	run(t, func(r *rig) {
		polling, producing := r.dial(), r.dial()
		r.hold(1)
		commit := r.hold(3)
		polling.send(small(alone, 1, 2))
		producing.send(small(ahead, 3))

		go r.server.Close()
		polling.wantWrites(1)
		polling.wantReplies(1)
		polling.wantClosed(true)

		time.Sleep(shutdownGrace / 2)
		producing.wantWrites(0)
		commit()
		producing.wantReplies(3)
		producing.wantClosed(true)
		r.wantServed(1, 3)
	})
}

func TestCloseGivesUpOnWhatOutlastsItsGrace(t *testing.T) {
	run(t, func(r *rig) {
		notReading, neverCommitted, reply := r.dial(), r.dial(), r.script(1)
		reply.withPayloads(10, 1<<20)
		r.hold(2)
		notReading.send(small(alone, 1))
		neverCommitted.send(small(ahead, 2))
		synctest.Wait()

		start := time.Now()
		r.server.Close()
		if got := time.Since(start); got != shutdownGrace {
			r.Errorf("Close took %v, want %v", got, shutdownGrace)
		}
		notReading.wantClosed(true)
		neverCommitted.wantClosed(true)
		reply.wantReleased(r.T)
	})
}
