package logdir

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// CheckpointDelay is how long an append may wait for its segment to be synced.
// It bounds both what a power cut takes from a buffered topic, and what recovery
// has to read.
const CheckpointDelay = 3 * time.Second

// checkpointer syncs the logs that have changed and records their sync points.
type checkpointer struct {
	dir    *Dir
	wake   chan struct{}
	urgent chan struct{}

	mu    sync.Mutex
	dirty []*berth
}

func newCheckpointer(d *Dir) *checkpointer {
	return &checkpointer{dir: d, wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1)}
}

// add has b included in the next round that begins.
func (c *checkpointer) add(b *berth) {
	if b.dirty.Load() {
		return
	}
	c.mu.Lock()
	if !b.dirty.Swap(true) {
		c.dirty = append(c.dirty, b)
	}
	c.mu.Unlock()
	chans.Signal(c.wake)
}

// hurry starts a round without the delay.
func (c *checkpointer) hurry() { chans.Signal(c.urgent) }

func (c *checkpointer) run(ctx context.Context) {
	var due <-chan time.Time
	for stuck := false; c.dir.Err() == nil; {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
			if due == nil {
				due = time.After(CheckpointDelay)
			}
			continue
		case <-due:
		case <-c.urgent:
		}
		due = nil
		err := c.round(false)
		if vfs.IsPassing(err) && !stuck {
			c.dir.env.Logger.Warn("cannot checkpoint a log directory; trying again", "dir", c.dir.Path(), "error", err)
		}
		stuck = err != nil
		c.dir.failUnlessPassing(err)
	}
}

// round checkpoints the dirty logs. Those that it fails on stay dirty.
func (c *checkpointer) round(final bool) error {
	lap := c.dir.journal.Lap()
	c.mu.Lock()
	berths := c.dirty
	c.dirty = nil
	for _, b := range berths {
		b.dirty.Store(false)
	}
	c.mu.Unlock()

	err := inParallel(len(berths), parallelSyncs, func(i int) error { return c.checkpoint(berths[i], final) })
	if err == nil {
		c.dir.journal.Release(lap)
	}
	if recordErr := c.dir.manifest.record(berths...); recordErr != nil {
		for _, b := range berths {
			c.add(b)
		}
		return recordErr
	}
	for _, b := range berths {
		if f := b.log.checkpointed.Load(); f != nil {
			(*f)()
		}
	}
	return err
}

// checkpoint returns nil if the log is synced, or needs to be no longer.
func (c *checkpointer) checkpoint(b *berth, final bool) error {
	again, err := b.log.Checkpoint(final)
	if errors.Is(err, log.ErrClosed) || !b.current() {
		return nil
	}
	if again {
		c.add(b)
	}
	if vfs.IsFull(err) {
		return nil // all that it could not write is derived
	}
	return err
}
