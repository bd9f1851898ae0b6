package logdir

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// progressInterval spaces the log lines of a long recovery.
const progressInterval = 2 * time.Second

// Recover opens every log in the directories and makes what it keeps durable. It
// needs no metadata, and is called once, before Take.
func (s *Set) Recover(ctx context.Context) error {
	began := time.Now()
	surveys := make([]*survey, len(s.dirs))
	for i, d := range s.dirs {
		var err error
		if surveys[i], err = d.survey(); err != nil {
			return err
		}
	}
	finds, err := gather(surveys)
	if err != nil {
		return err
	}
	if err := s.openLogs(ctx, finds); err != nil {
		return err
	}

	s.unclaimed = make(map[ids.Partition]*Log, len(finds))
	for _, survey := range surveys {
		d := survey.dir
		if err := d.settle(survey); err != nil {
			return err
		}
		d.start(survey.trash)
		for _, l := range d.Logs() {
			s.unclaimed[l.ID()] = l
			// Recovery may have rebuilt an index or replayed much.
			d.checkpointer.add(l)
		}
	}
	s.recovered, s.cleanEpoch = true, agreedEpoch(surveys)
	if len(finds) > 0 {
		s.opts.Logger.Info("opened the logs", "logs", len(finds), "took", time.Since(began).Round(time.Millisecond))
	}
	return nil
}

// openLogs recovers a bounded number of logs at once in each directory.
func (s *Set) openLogs(ctx context.Context, finds []*find) error {
	var opened atomic.Int64
	dirs, ctx := errgroup.WithContext(ctx)
	for _, d := range s.dirs {
		dirs.Go(func() error {
			logs, ctx := errgroup.WithContext(ctx)
			logs.SetLimit(max(s.opts.RecoveryThreads, 1))
			for _, f := range finds {
				if f.dir == d {
					logs.Go(func() error {
						defer opened.Add(1)
						return f.open(ctx)
					})
				}
			}
			return logs.Wait()
		})
	}

	done := make(chan error)
	go func() { done <- dirs.Wait() }()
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

func (f *find) open(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var l *log.Log
	var err error
	if f.dir.manifest == nil && f.state == (log.State{}) {
		l, err = log.Salvage(&f.dir.env, f.id, f.journaled)
	} else {
		l, err = log.Recover(&f.dir.env, f.id, f.state, f.journaled)
	}
	if err == nil {
		f.dir.adopt(l)
	}
	return err
}

// settle brings the manifest in line with the recovered logs and removes the
// journal. What the journal has beyond those logs was never committed, and must
// not be found again once other records have taken its offsets.
func (d *Dir) settle(s *survey) error {
	if d.manifest == nil {
		if err := d.openManifest(); err != nil {
			return err
		}
	}
	var gone []ids.Partition
	for id := range d.manifest.states {
		if d.logs[id] == nil {
			gone = append(gone, id)
		}
	}
	// A full disk must not keep the broker from starting, and the checkpointer
	// records the logs again.
	recordErr, forgetErr := d.manifest.record(d.Logs()...), d.manifest.forget(gone)
	for _, err := range []error{recordErr, forgetErr} {
		if err != nil && !vfs.IsPassing(err) {
			return err
		}
	}
	err := journal.Remove(&d.disk, d.Path(), s.journal.Lap)
	for name := range d.graves {
		if err == nil && forgetErr == nil {
			err = d.removeGrave(name)
		}
	}
	return err
}
