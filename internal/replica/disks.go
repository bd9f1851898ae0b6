package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// pollInterval spaces the looks at something that is rarely waited for.
	pollInterval = 50 * time.Millisecond
	// A disk that stalls again and again is left out for longer each time, up to this.
	maxProbation = 10 * time.Minute
)

// watchDirs acts on each directory that fails, and has every change reported.
func (m *Manager) watchDirs(ctx context.Context) {
	handled := make(map[string]*logdir.Dir)
	probation := make(map[string]time.Duration)
	for {
		chans.Signal(m.wakeReporter)
		for _, dir := range m.opts.Dirs.Dirs() {
			path := dir.Path()
			if dir.Err() == nil || handled[path] == dir {
				continue
			}
			handled[path] = dir
			m.endWaitsIn(dir)
			if wait := probation[path]; dir.Recovering() {
				probation[path] = m.longerProbation(wait)
				m.running.Go(func() { m.readmitAfterStall(ctx, dir, wait) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-m.opts.Dirs.Changed():
		}
	}
}

// endWaitsIn tells those who wait on the partitions of a failed directory, other nodes too.
func (m *Manager) endWaitsIn(dir *logdir.Dir) {
	for p := range m.partitions {
		if p.log.Dir() == dir {
			p.notify()
		}
	}
}

// disksReport returns the state of the directories, if the metadata has an older one.
func (m *Manager) disksReport() *controller.DisksReport {
	image := m.image.Load()
	if image == nil {
		return nil
	}
	status, self := m.opts.Dirs.Status(), m.registration(image)
	if self == nil || self.DirsEpoch >= status.Epoch {
		return nil
	}
	return &controller.DisksReport{Epoch: status.Epoch, Online: status.Online, Offline: status.Offline, Cordoned: status.Cordoned}
}

// Readmit puts an offline directory to use again, and returns once its replicas are.
// If it is replaced, those of the old disk are given up, and copied anew.
func (m *Manager) Readmit(ctx context.Context, path string, replaced bool) error {
	dir, err := m.dirAt(path)
	if err != nil || dir.Err() == nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.closing, cancel)()
	if !m.awaitKnownOffline(ctx, dir) {
		return reject.With(kerr.RequestTimedOut, "the controller has not heard that %s is offline; try again when the cluster has a quorum", dir.Path())
	}
	if err := m.opts.Dirs.Readmit(ctx, dir, replaced); err != nil {
		return reject.With(kerr.KafkaStorageError, "%s", err.Error())
	}
	if !await(ctx, m.disksSettled) {
		return reject.With(kerr.RequestTimedOut, "%s is sound, and will be used once the controller has heard of it", dir.Path())
	}
	return nil
}

// awaitKnownOffline precedes a readmission: only what the controller knows to have failed
// gets new leader epochs on its return.
func (m *Manager) awaitKnownOffline(ctx context.Context, dir *logdir.Dir) bool {
	return await(ctx, func() bool { return m.disksSettled() && !m.anyOwes(dir) })
}

// disksSettled reports whether every partition is in line with the state of the directories.
func (m *Manager) disksSettled() bool { return m.image.Load() != nil && m.disksReport() == nil }

func (m *Manager) anyOwes(dir *logdir.Dir) bool {
	for p := range m.partitions {
		if p.log.Dir() == dir && p.owesDir(p.role.Load()) {
			return true
		}
	}
	return false
}

// readmitAfterStall readmits a directory once its disk has answered, if it answers well.
func (m *Manager) readmitAfterStall(ctx context.Context, dir *logdir.Dir, probation time.Duration) {
	for await(ctx, func() bool { return !dir.Busy() }) && chans.Sleep(ctx, probation) && m.awaitKnownOffline(ctx, dir) {
		err := errors.New("an operation has failed since")
		if dir.Recovering() {
			err = m.opts.Dirs.Readmit(ctx, dir, false)
		}
		if errors.Is(err, logdir.ErrStalled) || vfs.IsPassing(err) || err != nil && dir.Busy() {
			probation = m.longerProbation(probation)
			continue
		}
		if err != nil && ctx.Err() == nil {
			m.opts.Logger.Error("a log directory that stalled stays offline until it is readmitted", "dir", dir.Path(), "error", err)
		}
		return
	}
}

func (m *Manager) longerProbation(last time.Duration) time.Duration {
	return min(max(2*last, m.opts.Settings.Disks.IOTimeout), maxProbation)
}

// await reports whether done came to hold before ctx was done.
func await(ctx context.Context, done func() bool) bool {
	for !done() {
		if !chans.Sleep(ctx, pollInterval) {
			return false
		}
	}
	return true
}
