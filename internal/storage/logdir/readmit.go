package logdir

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

// successor is a directory that is ready to take the place of a failed one.
type successor struct {
	dir   *Dir
	epoch int64 // of the first Status that has it
}

// succeeded returns a copy of dirs with the successors in their places. s.mu is held.
func (s *Set) succeeded(dirs []*Dir) []*Dir {
	dirs = slices.Clone(dirs)
	for i, d := range dirs {
		if next, ok := s.successors[d]; ok {
			dirs[i] = next.dir
		}
	}
	return dirs
}

// closePatience is how long a readmission waits for the old files to close.
const closePatience = time.Second

// Readmit opens and recovers what is now at the path of an offline directory. The
// controller must know that it is offline. The result takes its place at the first
// Follow that shows the controller to know of that too.
//
// Only if it is said to be replaced may it have another id, or none. That gives up
// the replicas of the old disk.
func (s *Set) Readmit(ctx context.Context, old *Dir, replaced bool) error {
	s.readmitting.Lock()
	defer s.readmitting.Unlock()
	s.mu.Lock()
	_, done := s.successors[old]
	s.mu.Unlock()
	if done || s.DirAt(old.Path()) != old {
		return nil
	}
	if err := old.awaitIdle(); err != nil {
		return err
	}

	d := s.newDir(old.Path())
	if err := s.reopen(ctx, d, old, replaced); err != nil {
		old.attempt.Store(d)
		return errors.Join(err, d.stop(), d.release())
	}
	s.mu.Lock()
	s.advance()
	s.successors[old] = successor{d, s.epoch}
	s.mu.Unlock()
	s.opts.Logger.Info("readmitted a log directory", "dir", d.Path(), "new_disk", d.ID() != old.ID())
	s.reviewStalls()
	return nil
}

// awaitIdle releases an offline directory, and makes sure that none of its writes can still land.
func (d *Dir) awaitIdle() error {
	d.abandon()
	for giveUp := time.Now().Add(closePatience); d.Busy(); time.Sleep(retryDelay) {
		if time.Now().After(giveUp) {
			return fmt.Errorf("the disk of %s has yet to finish an earlier operation; if it never does, restart the broker", d.Path())
		}
	}
	return nil
}

// reopen takes d through the steps of a start.
func (s *Set) reopen(ctx context.Context, d, old *Dir, replaced bool) error {
	if err := s.claimIfExists(d); err != nil {
		return err
	}
	if d.offline() {
		return d.Cause()
	}
	if d.ID() != old.ID() && old.ID() != (ids.DirID{}) && !replaced && !d.replaced {
		return fmt.Errorf("%s does not hold what it held; mount its disk or, if the disk is a new one, readmit it as replaced", d.Path())
	}
	if err := s.format(d); err != nil {
		return err
	}
	if _, err := s.recover(ctx, []*Dir{d}); err != nil || d.offline() {
		return errors.Join(err, d.Cause())
	}
	return s.enrol(d)
}

// Recovering reports whether d went offline because its disk stalled, and nothing has
// shown a worse fault since. It can be readmitted unasked once it is no longer Busy.
func (d *Dir) Recovering() bool {
	attempt := d.attempt.Load()
	return errors.Is(d.Cause(), ErrStalled) && !d.disk.Faulty() && (attempt == nil || !attempt.disk.Faulty())
}

// Busy reports whether the disk has yet to answer an operation, be it one of a readmission.
func (d *Dir) Busy() bool {
	attempt := d.attempt.Load()
	return d.disk.Busy() || attempt != nil && attempt.disk.Busy()
}
