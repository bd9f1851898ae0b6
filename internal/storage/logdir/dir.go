package logdir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/volume"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// maxOpenFiles caps the open segments and indexes of a node. They also
	// take no more than half of the process's descriptors.
	maxOpenFiles = 1 << 16
	// parallelSyncs is how many files a syncer or a checkpointer syncs at
	// once, so that the disk can merge their flushes.
	parallelSyncs = 16
	// retryDelay spaces the attempts at a file that could not be opened.
	retryDelay = 50 * time.Millisecond
)

// Dir is one directory, from when it is opened until it fails or is closed.
type Dir struct {
	env    log.Env
	disk   *volume.Volume
	upkeep vfs.FS // the disk, drawing on its reserve

	// Set while it is opened.
	info     fs.FileInfo
	lock     io.Closer
	identity identity
	replaced bool // the operator has said that its disk is a new one

	// Set while it is recovered.
	manifest     *manifest
	journal      *journal.Writer
	syncer       *syncer
	checkpointer *checkpointer
	janitor      *janitor
	interrupted  []Intent

	attempt atomic.Pointer[Dir] // the last at its readmission that failed
	// tenure is done once a successor is in its place.
	tenure    context.Context
	endTenure context.CancelFunc

	closing iolock.Mutex
	cancel  context.CancelFunc // nil unless its goroutines run
	running sync.WaitGroup

	mu     sync.Mutex
	berths map[ids.Partition]*berth
	// unclaimed is those that were recovered, and not asked for by Take.
	unclaimed map[ids.Partition]struct{}
	// graves has, by each one's name, the log that the journal may still know.
	graves map[string][]*berth
	moves  map[*Move]struct{} // into it
}

func (s *Set) newDir(path string) *Dir {
	d := &Dir{
		berths: make(map[ids.Partition]*berth), unclaimed: make(map[ids.Partition]struct{}),
		graves: make(map[string][]*berth), moves: make(map[*Move]struct{}),
	}
	d.tenure, d.endTenure = context.WithCancel(context.Background())
	path = filepath.Clean(path)
	d.disk = volume.New(volume.Options{
		FS: s.opts.FS, Dir: path, Logger: s.opts.Logger, ReserveBytes: s.opts.ReserveBytes, Timeout: s.opts.IOTimeout,
		OnFail:  func(cause error) { s.failed(d, cause) },
		OnStall: func(stalled bool) { s.stalled(d, stalled) },
		// Where the node could not go on without the disk, nothing is gained by it.
		Detached: s.opts.IOTimeout > 0 && len(s.opts.Paths) > 1 && !samePath(path, s.opts.MetadataPath),
	})
	d.upkeep = d.disk.ForUpkeep()
	openFiles := min(vfs.OpenFileLimit()/2, maxOpenFiles) / max(len(s.opts.Paths), 1)
	d.env = log.Env{
		FS:     d.disk,
		Dir:    path,
		Files:  filecache.New(d.disk, openFiles),
		Now:    s.opts.Now,
		Logger: s.opts.Logger,
		Vacate: d.vacate,
	}
	return d
}

// ID returns the directory's id. It is zero for one that failed before it got any.
func (d *Dir) ID() ids.DirID { return d.identity.dir }

// Path returns the directory's path.
func (d *Dir) Path() string { return d.env.Dir }

// Err returns the error of an offline directory, or nil. A client sees it as
// KAFKA_STORAGE_ERROR.
func (d *Dir) Err() error { return d.disk.Err() }

// Cause returns the first reason why the directory is offline, or nil.
func (d *Dir) Cause() error { return d.disk.Cause() }

func (d *Dir) offline() bool { return d.Err() != nil }

// Offline returns a channel that is closed when the directory fails.
func (d *Dir) Offline() <-chan struct{} { return d.disk.Offline() }

// Full reports whether the directory refuses new records for lack of room.
func (d *Dir) Full() bool { return d.disk.Full() }

// Space reports on the directory's volume.
func (d *Dir) Space() (vfs.Space, error) { return d.disk.Space(d.Path()) }

// Syncs returns how long the syncs of the directory's files have taken.
func (d *Dir) Syncs() metrics.Distribution { return d.disk.Syncs() }

// Contents returns the directory's logs and the moves into it, at one moment.
func (d *Dir) Contents() (logs []*Log, moves []*Move) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range d.berths {
		logs = append(logs, b.log)
	}
	return logs, slices.Collect(maps.Keys(d.moves))
}

func (d *Dir) allBerths() []*berth {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.berths))
}

// adopt gives a log its first berth. d.mu is held.
func (d *Dir) adopt(inner *log.Log) *Log {
	l := &Log{Log: inner}
	b := &berth{log: l, dir: d}
	l.berth.Store(b)
	d.berths[l.ID()] = b
	return l
}

// take returns the unclaimed log of a partition, or else a new one.
func (d *Dir) take(id ids.Partition) *Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, ok := d.unclaimed[id]; ok {
		delete(d.unclaimed, id)
		return d.berths[id].log
	}
	return d.adopt(log.New(&d.env, id))
}

// taken returns the log of a partition, if take has.
func (d *Dir) taken(id ids.Partition) *Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, unclaimed := d.unclaimed[id]; unclaimed || d.berths[id] == nil {
		return nil
	}
	return d.berths[id].log
}

func (d *Dir) hasUnclaimed(id ids.Partition) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, ok := d.unclaimed[id]
	return ok
}

func (d *Dir) unclaimedIDs() []ids.Partition {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.unclaimed))
}

// run starts the goroutines of a directory, and more. If it fails they end, and it is
// released, so that its disk can be unmounted.
func (d *Dir) run(more ...func(context.Context)) {
	d.closing.Lock()
	defer d.closing.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	d.cancel = cancel
	d.disk.Anchor(d.identityPath())
	for _, run := range append(more, d.keepWatch) {
		d.running.Go(func() { run(ctx) })
	}
	go func() {
		select {
		case <-ctx.Done():
		case <-d.Offline():
			d.abandon()
		}
	}()
}

// stop syncs and closes the logs. It may be repeated.
func (d *Dir) stop() (err error) {
	d.closing.Lock()
	defer d.closing.Unlock()
	if d.cancel != nil {
		d.cancel()
		d.running.Wait()
		d.cancel = nil
		if d.journal != nil {
			err = d.closeJournal()
		}
	}
	for _, b := range d.allBerths() {
		b.close()
	}
	if d.manifest != nil {
		err = errors.Join(err, d.manifest.close())
	}
	return err
}

// closeJournal removes the journal, once a last checkpoint has made it needless.
func (d *Dir) closeJournal() (err error) {
	if !d.offline() {
		err = d.checkpointer.round(true)
	}
	if err = errors.Join(err, d.journal.Close()); err != nil || d.offline() {
		return err
	}
	return journal.Remove(d.upkeep, d.Path(), d.journal.Lap())
}

// release follows stop, and may be repeated.
func (d *Dir) release() (err error) {
	d.closing.Lock()
	defer d.closing.Unlock()
	if d.lock != nil {
		err = d.lock.Close()
		d.lock = nil
	}
	d.disk.Close()
	return err
}

// abandon stops and releases an offline directory. Their errors say only that it is offline.
func (d *Dir) abandon() { _, _ = d.stop(), d.release() }

func (d *Dir) failUnlessPassing(err error) {
	if err != nil && !vfs.IsPassing(err) {
		_ = d.disk.Fail(err)
	}
}
