// Package logdir owns a node's log directories: who they belong to, which logs
// they hold, when those logs are synced, and what happens when a disk fails.
//
// Each directory runs four goroutines. The syncer makes appends durable for those who
// wait on them, the checkpointer syncs everything else within seconds and records the
// sync points, and the janitor does what nobody waits for. All three are idle unless
// something was written. The sentry looks at the disk every few seconds.
//
// A Set and its Logs are safe for concurrent use, but Follow, Take, Remove and
// DisposeRest, which follow the metadata, are called from one goroutine.
package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Options says which directories to open, and for whom.
type Options struct {
	FS    vfs.FS
	Paths []string
	// MetadataPath is locked and identified like the others, and holds logs
	// only if it is one of Paths.
	MetadataPath string
	NodeID       ids.NodeID // ids.NoNode accepts any
	ClusterID    string     // "" accepts any
	// Cordoned is those of Paths that take no new logs, until Follow says otherwise.
	Cordoned []string
	// RecoveryThreads is how many logs of a directory are recovered at once.
	RecoveryThreads int
	// ReserveBytes is the room that each directory holds back for a full disk.
	ReserveBytes int64
	// IOTimeout, unless it is 0, is how long a disk may take over one operation.
	IOTimeout time.Duration
	Now       func() time.Time
	Logger    *slog.Logger

	// The node cannot do without the metadata directory, or the last log directory.
	// Fatal is called when one of those fails. Stalled is told when one stops
	// answering, and when all answer again. Neither may block.
	Fatal   func(error)
	Stalled func(bool)
	// Vet, if set, may refuse directories that are bound to a cluster. Open calls
	// it once it holds those that exist, and before it writes to any.
	Vet func(clusterID string) error
}

// Set is the directories of one node.
type Set struct {
	opts     Options
	metadata *Dir
	// dirs is in the order of the settings. Follow replaces one that was readmitted.
	dirs atomic.Pointer[[]*Dir]

	// Set by Open and Bind.
	clusterID string
	nodeID    ids.NodeID

	recovered  bool            // and not closed since
	cleanEpoch ids.BrokerEpoch // of the last run
	leaving    ids.BrokerEpoch // for the next

	readmitting iolock.Mutex
	changed     chan struct{}

	stalls struct {
		sync.Mutex
		vital map[*Dir]struct{}
	}

	mu         sync.Mutex
	epoch      int64
	cordoned   []string
	successors map[*Dir]successor // of the directories that were readmitted
}

// Open locks the directories and checks that all of them are new or this node's. Only
// then does it write to any, to probe it and to give a new one its id. A directory
// that cannot be used is offline, and no error unless the node cannot do without it.
func Open(opts Options) (_ *Set, err error) {
	s := &Set{
		opts: opts, clusterID: opts.ClusterID, nodeID: opts.NodeID, cordoned: opts.Cordoned,
		changed: make(chan struct{}, 1), successors: make(map[*Dir]successor),
	}
	s.stalls.vital = make(map[*Dir]struct{})
	for i, path := range opts.Paths {
		if slices.ContainsFunc(opts.Paths[:i], func(other string) bool { return samePath(path, other) }) {
			return nil, fmt.Errorf("the log directory %s is listed twice", path)
		}
	}
	s.layOut()
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()

	for _, d := range s.all() {
		if err := s.claimIfExists(d); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(s.checkRoster(), s.CheckVital()); err != nil {
		return nil, err
	}
	if cluster := s.ClusterID(); cluster != "" && opts.Vet != nil {
		if err := opts.Vet(cluster); err != nil {
			return nil, err
		}
	}
	for _, d := range s.all() {
		if err := s.format(d); err != nil {
			return nil, err
		}
	}
	if err := s.CheckVital(); err != nil {
		return nil, err
	}
	return s, nil
}

func samePath(a, b string) bool { return filepath.Clean(a) == filepath.Clean(b) }

// layOut makes the directories, without a look at any disk.
func (s *Set) layOut() {
	dirs := make([]*Dir, len(s.opts.Paths))
	for i, path := range s.opts.Paths {
		dirs[i] = s.newDir(path)
	}
	s.dirs.Store(&dirs)
	if s.opts.MetadataPath == "" {
		return
	}
	if s.metadata = s.DirAt(s.opts.MetadataPath); s.metadata == nil {
		s.metadata = s.newDir(s.opts.MetadataPath)
	}
}

// Dirs returns the log directories, in the order of the settings. One that has failed
// stays offline; a new one takes its place in the list when it is readmitted.
func (s *Set) Dirs() []*Dir { return *s.dirs.Load() }

// all returns Dirs, and the metadata directory if it is not one of them.
func (s *Set) all() []*Dir {
	dirs := s.Dirs()
	if s.metadata == nil || slices.Contains(dirs, s.metadata) {
		return dirs
	}
	return append(slices.Clip(dirs), s.metadata)
}

// DirAt returns the log directory with a path, or nil.
func (s *Set) DirAt(path string) *Dir {
	return first(s.Dirs(), func(d *Dir) bool { return samePath(d.Path(), path) })
}

// dirWith returns the log directory with an id, or nil.
func (s *Set) dirWith(id ids.DirID) *Dir {
	return first(s.Dirs(), func(d *Dir) bool { return d.ID() == id && id != ids.DirID{} })
}

func first(dirs []*Dir, match func(*Dir) bool) *Dir {
	if i := slices.IndexFunc(dirs, match); i >= 0 {
		return dirs[i]
	}
	return nil
}

// MetadataDirID returns the id of the directory that holds the metadata.
func (s *Set) MetadataDirID() ids.DirID { return s.metadata.ID() }

// MetadataFS returns the file system for the metadata log. Its failures and stalls
// count as those of the directory, and it draws on that one's reserve.
func (s *Set) MetadataFS() vfs.FS { return s.metadata.upkeep }

// Close syncs every log, so that the next start has nothing to recover, and
// releases the directories.
func (s *Set) Close() error {
	s.readmitting.Lock()
	defer s.readmitting.Unlock()
	s.mu.Lock()
	dirs := s.all()
	for _, next := range s.successors {
		dirs = append(slices.Clip(dirs), next.dir)
	}
	s.mu.Unlock()

	var err error
	for _, d := range dirs {
		err = errors.Join(err, d.stop())
	}
	if err == nil && s.recovered && s.leaving != 0 && !slices.ContainsFunc(dirs, (*Dir).offline) {
		err = s.writeCleanMarks()
	}
	s.recovered = false
	for _, d := range dirs {
		err = errors.Join(err, d.release())
	}
	return err
}
