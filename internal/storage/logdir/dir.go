package logdir

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"sync"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// maxOpenFiles caps the open segments and indexes of a node. They also
	// take no more than half of the process's descriptors.
	maxOpenFiles = 1 << 16
	// parallelSyncs is how many files a syncer or a checkpointer syncs at
	// once, so that the disk can merge their flushes.
	parallelSyncs = 16
)

// Dir is one directory.
type Dir struct {
	env      log.Env
	disk     disk
	identity identity
	locked   bool

	// Set by start.
	manifest     *manifest
	journal      *journal.Writer
	syncer       *syncer
	checkpointer *checkpointer
	janitor      *janitor
	stop         context.CancelFunc
	running      sync.WaitGroup

	offline chan struct{} // closed when the disk fails

	mu   sync.Mutex
	logs map[ids.Partition]*Log
	// graves has, by each one's name, the log that the journal may still know.
	graves map[string][]*Log
}

func (s *Set) newDir(path string) *Dir {
	d := &Dir{offline: make(chan struct{}), logs: make(map[ids.Partition]*Log), graves: make(map[string][]*Log)}
	d.disk = disk{FS: s.opts.FS, onFail: func(cause error) {
		d.env.Logger.Error("a log directory failed and is offline", "dir", d.Path(), "error", cause)
		close(d.offline)
		s.failed(d, cause)
	}}
	openFiles := min(vfs.OpenFileLimit()/2, maxOpenFiles) / max(len(s.opts.Paths), 1)
	d.env = log.Env{
		FS:     &d.disk,
		Dir:    filepath.Clean(path),
		Files:  filecache.New(&d.disk, openFiles),
		Now:    s.opts.Now,
		Logger: s.opts.Logger,
		Vacate: d.vacate,
	}
	return d
}

// ID returns the directory's id.
func (d *Dir) ID() ids.DirID { return d.identity.dir }

// Path returns the directory's path.
func (d *Dir) Path() string { return d.env.Dir }

// Err returns why the directory is offline, or nil. A client sees it as
// KAFKA_STORAGE_ERROR.
func (d *Dir) Err() error { return d.disk.offline() }

// Offline returns a channel that is closed when the directory fails.
func (d *Dir) Offline() <-chan struct{} { return d.offline }

// Space reports on the directory's volume.
func (d *Dir) Space() (vfs.Space, error) { return d.disk.Space(d.Path()) }

// Logs returns the directory's logs, in no particular order.
func (d *Dir) Logs() []*Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	logs := make([]*Log, 0, len(d.logs))
	for _, l := range d.logs {
		logs = append(logs, l)
	}
	return logs
}

// load ranks the directory as a place for a new log.
func (d *Dir) load() int {
	if d.Err() != nil {
		return math.MaxInt
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.logs)
}

func (d *Dir) adopt(inner *log.Log) *Log {
	l := &Log{Log: inner, dir: d}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.logs[l.ID()] = l
	return l
}

// start starts the goroutines of a directory that has been recovered.
func (d *Dir) start(trash []string) {
	d.journal = journal.NewWriter(&d.disk, d.Path())
	d.checkpointer = newCheckpointer(d)
	d.syncer = newSyncer(d)
	d.janitor = newJanitor(d)
	d.janitor.delete(trash)

	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	for _, run := range []func(context.Context){d.syncer.run, d.checkpointer.run, d.janitor.run} {
		d.running.Go(func() { run(ctx) })
	}
}

// discard closes those of logs that are in this directory and has move take
// away the files of each, if it has any, and return what to delete.
//
// The journal and the manifest forget the logs first. A crash then leaves either
// nothing, or a whole directory that the next start sets aside.
func (d *Dir) discard(logs []*Log, move func(l *Log, forgotten bool) (trash string, err error)) {
	var closed []*Log
	var written []ids.Partition
	for _, l := range logs {
		if l.dir != d {
			continue
		}
		l.Close()
		d.mu.Lock()
		delete(d.logs, l.ID())
		d.mu.Unlock()
		if l.OnDisk() {
			closed, written = append(closed, l), append(written, l.ID())
		}
	}
	if len(written) == 0 {
		return
	}

	// A full disk must not keep logs from going.
	journalErr, manifestErr := d.syncer.forget(closed...), d.manifest.forget(written)
	d.failUnlessPassing(journalErr)
	d.failUnlessPassing(manifestErr)
	trash := make([]string, len(written))
	for i, l := range closed {
		var err error
		if trash[i], err = move(l, journalErr == nil && manifestErr == nil); err != nil {
			_ = d.disk.fail(err)
			return
		}
	}
	if err := d.disk.SyncDir(d.Path()); err != nil {
		_ = d.disk.fail(err)
		return
	}
	d.janitor.delete(slices.DeleteFunc(trash, func(path string) bool { return path == "" }))
}

func (d *Dir) failUnlessPassing(err error) {
	if err != nil && !vfs.IsPassing(err) {
		_ = d.disk.fail(err)
	}
}

// trashExt ends the name of a directory that is being deleted.
const trashExt = ".odradek-trash"

func (d *Dir) moveToTrash(l *Log, forgotten bool) (string, error) {
	if !forgotten {
		return "", d.bury(l)
	}
	trash := filepath.Join(d.Path(), ids.FormatUUID(ids.NewUUID())+trashExt)
	return trash, d.disk.Rename(filepath.Join(d.Path(), l.ID().String()), trash)
}

func (d *Dir) setAside(l *Log, _ bool) (string, error) {
	id := l.ID()
	path, err := log.SetAside(&d.env, id)
	if err == nil {
		d.env.Logger.Warn("set aside a partition that the metadata does not know; delete it if its topic was deleted",
			"partition", id.String(), "topic_id", id.TopicID.String(), "path", path)
	}
	return "", err
}

func (d *Dir) close() (err error) {
	if d.stop != nil {
		d.stop()
		d.running.Wait()
		if d.Err() == nil {
			err = d.checkpointer.round(true)
		}
		err = errors.Join(err, d.journal.Close())
		if err == nil && d.Err() == nil {
			err = journal.Remove(&d.disk, d.Path(), d.journal.Lap())
		}
		d.stop = nil
	}
	for _, l := range d.Logs() {
		l.Close()
	}
	if d.manifest != nil {
		err = errors.Join(err, d.manifest.close())
		d.manifest = nil
	}
	return err
}

// signal wakes the goroutine that waits on c, a channel with room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
