package membership

import (
	"context"
	"sync"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// feed carries changes from the loop to the goroutine that acts on them. Changes
// that pile up are folded into one, so the loop never waits.
type feed struct {
	wake chan struct{}

	mu       sync.Mutex
	backlog  metadata.Backlog
	applied  uint64 // the entries up to here are in the backlog, or taken
	followed bool
	// shown is what a call's reply waits for. Until the feed is followed there is
	// nothing to act, and it keeps up with applied.
	shown uint64
	moved chan struct{} // closed and replaced when shown rises
}

func newFeed() *feed { return &feed{wake: make(chan struct{}, 1), moved: make(chan struct{})} }

func (f *feed) add(change metadata.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.backlog.Add(change)
}

// reach says that the changes of all entries up to index have been added.
func (f *feed) reach(index uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if index == f.applied {
		return
	}
	if f.applied = index; !f.followed {
		f.show(index)
	}
	chans.Signal(f.wake)
}

// show is called with f.mu held.
func (f *feed) show(index uint64) {
	f.shown = index
	close(f.moved)
	f.moved = make(chan struct{})
}

// deliver hands the backlog to act. The first time, that is the whole log.
func (f *feed) deliver(act func(metadata.Change)) {
	f.mu.Lock()
	change, ok := f.backlog.Take()
	index := f.applied
	f.followed = true
	f.mu.Unlock()
	if ok {
		act(change)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.show(index)
}

// follow delivers changes as they come, until ctx is done.
func (f *feed) follow(ctx context.Context, act func(metadata.Change)) {
	for {
		select {
		case <-f.wake:
			f.deliver(act)
		case <-ctx.Done():
			return
		}
	}
}

// position returns the index that is shown, and a channel that is closed when it
// may have risen.
func (f *feed) position() (uint64, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.shown, f.moved
}

// await returns once done holds of the index that is shown.
func (f *feed) await(ctx context.Context, done func(shown uint64) bool) error {
	for {
		shown, moved := f.position()
		if done(shown) {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
