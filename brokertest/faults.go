package brokertest

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// faults is a cluster's faults that have yet to strike their last, oldest first.
type faults struct {
	mu     sync.Mutex
	active []*Fault
	armed  atomic.Bool // whether there are any, so that a request need not take the lock
}

func (fs *faults) add(f *Fault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.active = append(fs.active, f)
	fs.armed.Store(true)
}

func (fs *faults) remove(f *Fault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.removeLocked(f)
}

func (fs *faults) removeLocked(f *Fault) {
	fs.active = slices.DeleteFunc(fs.active, func(other *Fault) bool { return other == f })
	fs.armed.Store(len(fs.active) > 0)
}

// covering returns the faults that are for an API.
func (fs *faults) covering(key kmsg.Key) []*Fault {
	if !fs.armed.Load() {
		return nil
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(fs.active), func(f *Fault) bool { return !f.covers(key) })
}

// claim counts a request against the faults that it matches, up to the one that
// strikes it, and returns that one or nil.
func (fs *faults) claim(matching []*Fault) *Fault {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range matching {
		if !slices.Contains(fs.active, f) {
			continue
		}
		f.matched++
		strikes := f.matched - f.match.Skip
		if strikes <= 0 {
			continue
		}
		if f.match.Times != UntilCleared && strikes >= f.match.Times {
			fs.removeLocked(f)
		}
		return f
	}
	return nil
}
