package logdir

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

const (
	// scrubRetryDelay is how long a pass waits for a directory that is out of descriptors.
	scrubRetryDelay = time.Minute
	// scrubSaveInterval spaces the writes of a pass's progress.
	scrubSaveInterval = time.Minute
)

// Scrubber verifies every log of each directory once in an interval. What it finds
// becomes holes, of which the logs tell their owners.
type Scrubber struct {
	set    *Set
	tuning atomic.Pointer[tuning]
}

// NewScrubber returns a scrubber that does nothing until it is Run.
func (s *Set) NewScrubber(settings config.Scrub) *Scrubber {
	c := &Scrubber{set: s}
	c.tuning.Store(newTuning(settings))
	return c
}

// Configure changes the settings, for passes that are under way too.
func (c *Scrubber) Configure(settings config.Scrub) {
	close(c.tuning.Swap(newTuning(settings)).outdated)
}

// Run scrubs, from a delay on, until ctx is done.
func (c *Scrubber) Run(ctx context.Context, delay time.Duration) {
	if !chans.Sleep(ctx, delay) {
		return
	}
	var all sync.WaitGroup
	for i := range c.set.Dirs() {
		all.Go(func() {
			for ctx.Err() == nil {
				c.scrubUntilSucceeded(ctx, c.set.Dirs()[i])
			}
		})
	}
	all.Wait()
}

// scrubUntilSucceeded returns once another Dir has taken the place of d, or ctx is done.
func (c *Scrubber) scrubUntilSucceeded(ctx context.Context, d *Dir) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.tenure, cancel)()
	c.scrub(ctx, d)
	<-ctx.Done()
}

// scrub runs the passes of a directory until it is offline, or ctx is done.
func (c *Scrubber) scrub(ctx context.Context, d *Dir) {
	if d.Err() != nil {
		return
	}
	progress := d.loadScrubProgress()
	for ctx.Err() == nil && d.Err() == nil {
		t, now := c.tuning.Load(), d.env.Now()
		switch wait := t.Interval - now.Sub(progress.began); {
		case t.Interval < 0:
			chans.SleepOr(ctx, forever, t.outdated)
		case progress.underWay:
			if err := c.pass(ctx, d, &progress); err != nil && !errors.Is(err, errScrubOff) {
				chans.SleepOr(ctx, scrubRetryDelay, t.outdated)
			}
		case wait > 0 && !progress.began.After(now):
			chans.SleepOr(ctx, wait, t.outdated)
		default:
			progress = scrubProgress{began: now, underWay: true}
		}
	}
}

// pass verifies the logs from where progress stands. It writes nothing to a directory
// that has no records.
func (c *Scrubber) pass(ctx context.Context, d *Dir, progress *scrubProgress) error {
	logs, _ := d.Contents()
	logs = slices.DeleteFunc(logs, func(l *Log) bool { return l.Size() == 0 })
	slices.SortFunc(logs, func(a, b *Log) int { return comparePartitions(a.ID(), b.ID()) })
	if len(logs) > 0 {
		defer func() { d.saveScrubProgress(*progress) }()
	}
	pace, saved := c.newPace(ctx), time.Now()
	for _, l := range logs {
		switch order := comparePartitions(l.ID(), progress.partition); {
		case order < 0:
			continue
		case order > 0:
			progress.partition, progress.offset = l.ID(), 0
		}
		for progress.offset != ids.NoOffset {
			if err := progress.advance(l, pace); err != nil {
				return err
			}
			if time.Since(saved) >= scrubSaveInterval {
				d.saveScrubProgress(*progress)
				saved = time.Now()
			}
		}
	}
	progress.underWay = false
	return nil
}

// advance verifies the next segment of l.
func (p *scrubProgress) advance(l *Log, pace log.Pace) error {
	if err := pace(openCost); err != nil {
		return err
	}
	next, err := l.Verify(p.offset, pace)
	switch {
	case err == nil:
		p.offset = next
	case errors.Is(err, log.ErrClosed), errors.Is(err, fs.ErrNotExist):
		// One log that is gone must not hold up the others.
		p.offset = ids.NoOffset
	default:
		return err
	}
	return nil
}
