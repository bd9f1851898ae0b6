package logdir

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/volume"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// progressInterval spaces the log lines of a long recovery.
const progressInterval = 2 * time.Second

// Recover opens every log in the directories and makes what it keeps durable. It
// needs no metadata, and is called once, before Take. A directory in which that fails
// is offline, and no error unless the node cannot do without it.
func (s *Set) Recover(ctx context.Context) error {
	surveys, err := s.recover(ctx, s.Dirs())
	if err = cmp.Or(err, s.CheckVital()); err != nil {
		return err
	}
	for _, d := range s.Dirs() {
		if d.offline() {
			d.abandon()
		}
	}
	if d := s.metadata; d != nil && !slices.Contains(s.Dirs(), d) {
		d.run()
	}
	s.recovered, s.cleanEpoch = true, agreedEpoch(surveys)
	return nil
}

// recover starts some directories, and returns the surveys of those that stay online.
func (s *Set) recover(ctx context.Context, dirs []*Dir) ([]*survey, error) {
	began := time.Now()
	var surveys []*survey
	for _, d := range dirs {
		if survey, err := d.survey(s.opts.RecoveryThreads); err == nil {
			surveys = append(surveys, survey)
		} else if err := d.absorb(err); err != nil {
			return nil, err
		}
	}
	finds := gather(surveys)
	if err := s.openLogs(ctx, dirs, finds); err != nil {
		return nil, err
	}
	for _, survey := range surveys {
		if err := survey.dir.absorb(survey.dir.start(survey)); err != nil {
			return nil, err
		}
	}
	if len(finds) > 0 {
		s.opts.Logger.Info("opened the logs", "logs", len(finds), "took", time.Since(began).Round(time.Millisecond))
	}
	return slices.DeleteFunc(surveys, func(s *survey) bool { return s.dir.offline() }), nil
}

// absorb takes the directory offline for an error that is its own, and returns any other.
func (d *Dir) absorb(err error) error {
	if _, newer := errors.AsType[*diskfile.NewerError](err); err == nil || newer || vfs.IsOutOfDescriptors(err) {
		return err
	}
	_ = d.disk.Fail(err)
	return nil
}

// openLogs recovers a bounded number of logs at once in each directory.
func (s *Set) openLogs(ctx context.Context, dirs []*Dir, finds []*find) error {
	var opened atomic.Int64
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var all errgroup.Group
	for _, d := range dirs {
		own := slices.DeleteFunc(slices.Clone(finds), func(f *find) bool { return f.dir != d })
		all.Go(func() error {
			return inParallel(len(own), s.opts.RecoveryThreads, func(i int) error {
				defer opened.Add(1)
				if ctx.Err() == nil {
					if err := d.absorb(d.disk.Insist(volume.Upkeep, own[i].open)); err != nil {
						giveUp(err)
					}
				}
				return context.Cause(ctx)
			})
		})
	}

	done := make(chan error)
	go func() { done <- all.Wait() }()
	progress := time.NewTicker(progressInterval)
	defer progress.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-progress.C:
			s.opts.Logger.Info("recovering the logs", "done", opened.Load(), "of", len(finds))
		}
	}
}

func (f *find) open() error {
	var l *log.Log
	var err error
	if f.dir.manifest == nil && f.state == (log.State{}) {
		l, err = log.Salvage(&f.dir.env, f.id, f.journaled)
	} else {
		l, err = log.Recover(&f.dir.env, f.id, f.state, f.journaled)
	}
	if err != nil {
		return err
	}
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	f.dir.adopt(l)
	f.dir.unclaimed[f.id] = struct{}{}
	return nil
}

// start puts a directory to work whose logs have been opened.
func (d *Dir) start(s *survey) error {
	if err := d.Err(); err != nil {
		return err
	}
	if err := d.settle(s); err != nil {
		return err
	}
	space, err := d.Space()
	if err != nil {
		return err
	}
	d.journal = journal.NewWriter(d.disk, d.Path(), space.Total)
	d.checkpointer, d.syncer, d.janitor = newCheckpointer(d), newSyncer(d), newJanitor(d)
	d.janitor.delete(s.trash)
	for _, b := range d.allBerths() {
		d.checkpointer.add(b) // recovery may have rebuilt an index or replayed much
	}
	d.run(d.syncer.run, d.checkpointer.run, d.janitor.run)
	return nil
}

// settle brings the manifest in line with the recovered logs and removes the
// journal. What the journal has beyond those logs was never committed, and must
// not be found again once other records have taken its offsets.
func (d *Dir) settle(s *survey) error {
	if d.manifest == nil {
		if err := d.openManifest(false); err != nil {
			return err
		}
	}
	var gone []ids.Partition
	for id := range d.manifest.states {
		if d.berths[id] == nil {
			gone = append(gone, id)
		}
	}
	// A full disk must not keep the broker from starting, and the checkpointer
	// records the logs again.
	recordErr, forgetErr := d.manifest.record(d.allBerths()...), d.manifest.forget(gone)
	for _, err := range []error{recordErr, forgetErr} {
		if err != nil && !vfs.IsPassing(err) {
			return err
		}
	}
	err := journal.Remove(d.upkeep, d.Path(), s.journal.Lap)
	for name := range d.graves {
		if err == nil && forgetErr == nil {
			err = d.removeGrave(name)
		}
	}
	return err
}
