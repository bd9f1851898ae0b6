package logdir

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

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
	dirty []*Log
}

func newCheckpointer(d *Dir) *checkpointer {
	return &checkpointer{dir: d, wake: make(chan struct{}, 1), urgent: make(chan struct{}, 1)}
}

// add has l included in the next round that begins.
func (c *checkpointer) add(l *Log) {
	if l.dirty.Load() {
		return
	}
	c.mu.Lock()
	if !l.dirty.Swap(true) {
		c.dirty = append(c.dirty, l)
	}
	c.mu.Unlock()
	signal(c.wake)
}

// hurry starts a round without the delay.
func (c *checkpointer) hurry() { signal(c.urgent) }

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
	logs := c.dirty
	c.dirty = nil
	for _, l := range logs {
		l.dirty.Store(false)
	}
	c.mu.Unlock()

	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for _, l := range logs {
		group.Go(func() error {
			again, err := l.Checkpoint(final)
			if errors.Is(err, log.ErrClosed) {
				return nil
			}
			if again {
				c.add(l)
			}
			return err
		})
	}
	err := group.Wait()
	if err == nil {
		c.dir.journal.Release(lap)
	}
	if recordErr := c.dir.manifest.record(logs...); recordErr != nil {
		for _, l := range logs {
			c.add(l)
		}
		return recordErr
	}
	for _, l := range logs {
		if f := l.checkpointed.Load(); f != nil {
			(*f)()
		}
	}
	return err
}
