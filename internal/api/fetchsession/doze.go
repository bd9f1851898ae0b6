package fetchsession

import (
	"sync"

	"github.com/odradek-mq/odradek/internal/chans"
)

// Watcher is told of a partition's next change, by a call that must not block.
type Watcher = interface{ Changed() }

// Partition is one that an entry can doze on.
type Partition interface {
	// WatchOnce tells w of the first change after a moment, even if it lies in the past.
	WatchOnce(after uint64, w Watcher)
	// UnwatchOnce undoes a WatchOnce, unless that has been served.
	UnwatchOnce(w Watcher)
}

// Lull says that a read found nothing, and that the same read would find the same
// until the partition changes. The zero value says nothing.
type Lull struct {
	Partition Partition
	At        uint64
}

// stirred has the entries whose partitions have changed while they dozed. Its lock
// is taken under a partition's, and no other under it.
type stirred struct {
	mu      sync.Mutex
	entries []*entry
	wake    chan<- struct{}
}

// Changed implements Watcher.
func (e *entry) Changed() {
	s := &e.session.stirred
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, e.watched = append(s.entries, e), nil
	chans.Signal(s.wake)
}

// doze leaves e out of fetches until its partition changes.
func (e *entry) doze(lull Lull) {
	e.dozing = true
	e.swapWatched(lull.Partition)
	lull.Partition.WatchOnce(lull.At, e)
}

func (e *entry) unwatch() {
	if p := e.swapWatched(nil); p != nil {
		p.UnwatchOnce(e)
	}
}

func (e *entry) swapWatched(p Partition) (was Partition) {
	e.session.stirred.mu.Lock()
	defer e.session.stirred.mu.Unlock()
	was, e.watched = e.watched, p
	return was
}

// rouse has e read by the next fetch.
func (s *session) rouse(e *entry) {
	if e.dozing {
		e.unwatch()
		e.dozing, s.awake = false, append(s.awake, e)
	}
}

// rouseStirred rouses the entries whose partitions have changed, and returns them.
// wake is signalled when there are more.
func (s *session) rouseStirred(wake chan<- struct{}) []*entry {
	s.stirred.mu.Lock()
	entries := s.stirred.entries
	s.stirred.entries, s.stirred.wake = nil, wake
	s.stirred.mu.Unlock()
	before := len(s.awake)
	for _, e := range entries {
		s.rouse(e)
	}
	return s.awake[before:]
}

// Stirred returns what is wanted of the dozing partitions that have changed since Begin
// or the last call, and has wake signalled when another does. The caller adds them
// to f.Wants, where they belong in the order of ComparePlaces.
func (f *Fetch) Stirred(wake chan<- struct{}) []Want {
	if !f.Dozing {
		return nil
	}
	s := f.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.epoch != f.epoch {
		return nil
	}
	return wantsOf(s.rouseStirred(wake))
}
