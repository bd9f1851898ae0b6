package brokertest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// FailRequest has matching requests take no effect, and answers them with a Kafka
// error code for all that they name. With franz-go, a code is kerr.NotCoordinator.Code.
//
// It serves for the APIs of producers, consumers and transactions, and for
// CreateTopics. Naming another fails the test, with a list of them.
func (c *Cluster) FailRequest(match Request, code int16) *Fault {
	c.t.Helper()
	return c.inject(&Fault{match: match, effect: fail, code: code})
}

// LoseReply lets matching requests take effect, and then closes their connections
// instead of answering.
func (c *Cluster) LoseReply(match Request) *Fault {
	c.t.Helper()
	return c.inject(&Fault{match: match, effect: loseReply})
}

// HoldRequest keeps matching requests, and those behind them on their connections,
// waiting until the fault is cleared. They then take effect, even if their client
// has given up. They are lost if their node stops first.
func (c *Cluster) HoldRequest(match Request) *Fault {
	c.t.Helper()
	return c.inject(&Fault{match: match, effect: hold})
}

type effect int

const (
	fail effect = iota
	loseReply
	hold
)

// A Fault strikes the requests that match it, on every node and across restarts.
// Of several that would strike a request, the oldest does.
type Fault struct {
	cluster *Cluster
	match   Request
	key     kmsg.Key
	effect  effect
	code    int16

	matched  int // guarded by faults.mu
	hits     atomic.Int64
	struck   chan struct{}
	cleared  chan struct{}
	clearing sync.Once
}

func (c *Cluster) inject(f *Fault) *Fault {
	c.t.Helper()
	f.cluster, f.struck, f.cleared = c, make(chan struct{}), make(chan struct{})
	if err := f.check(); err != nil {
		c.report(err)
		f.Clear()
		return f
	}
	c.faults.add(f)
	return f
}

func (f *Fault) check() (err error) {
	if f.key, err = f.match.check(); err != nil || f.effect != fail {
		return err
	}
	if f.code == 0 {
		return errors.New("a request cannot fail with code 0, which means success")
	}
	if f.key != anyAPI && !slices.Contains(refusable, f.key) {
		return fmt.Errorf("FailRequest has no reply for %s: want one of %s, or use LoseReply or HoldRequest", f.match.API, refusableNames())
	}
	return nil
}

// Wait returns once the fault has struck: a request has been refused, has taken effect
// and lost its reply, or is being held. After a minute, it ends the test.
func (f *Fault) Wait() {
	t := f.cluster.t
	t.Helper()
	select {
	case <-f.struck:
	case <-f.cleared:
	case <-time.After(patience):
	}
	if f.Hits() == 0 {
		t.Fatalf("brokertest: the fault for %+v has struck no request, and was cleared or has waited %v", f.match, patience)
	}
}

// Hits returns how many requests the fault has struck.
func (f *Fault) Hits() int { return int(f.hits.Load()) }

// Clear ends the fault, and lets the requests that it holds go on. It may be repeated.
func (f *Fault) Clear() {
	f.cluster.faults.remove(f)
	f.clearing.Do(func() { close(f.cleared) })
}

func (f *Fault) hit() {
	if f.hits.Add(1) == 1 {
		close(f.struck)
	}
}

// covers reports whether the fault is for requests of that API.
func (f *Fault) covers(key kmsg.Key) bool {
	return f.key == key || f.key == anyAPI && (f.effect != fail || slices.Contains(refusable, key))
}
