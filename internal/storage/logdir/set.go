// Package logdir owns a node's log directories: who they belong to, which logs
// they hold, when those logs are synced, and what happens when a disk fails.
//
// Each directory runs three goroutines, all idle unless something was written.
// The syncer makes appends durable for those who wait on them, the checkpointer
// syncs everything else within seconds and records the sync points, and the
// janitor does what nobody waits for.
//
// A Set and its Logs are safe for concurrent use, but Take, Remove and
// DisposeRest, which follow the metadata, are called from one goroutine.
package logdir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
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
	// RecoveryThreads is how many logs of a directory are recovered at once.
	RecoveryThreads int
	Now             func() time.Time
	Logger          *slog.Logger
	// Fatal is called when the node cannot go on: the metadata directory has
	// failed, or the last log directory. It must not block.
	Fatal func(error)
	// Vet, if set, may refuse directories that are bound to a cluster. Open calls
	// it once it holds those that exist, and before it writes to any.
	Vet func(clusterID string) error
}

// Set is the directories of one node.
type Set struct {
	opts      Options
	all       []*Dir // dirs, and the metadata directory if it is not one of them
	dirs      []*Dir
	locks     []io.Closer
	clusterID string
	nodeID    ids.NodeID

	recovered  bool            // and not closed since
	cleanEpoch ids.BrokerEpoch // of the last run
	leaving    ids.BrokerEpoch // for the next

	unclaimed map[ids.Partition]*Log // recovered, and not asked for by Take
}

// Open locks the directories and checks that all of them are new or this node's.
// Only then does it write to any, to give the new ones their ids.
func Open(opts Options) (_ *Set, err error) {
	s := &Set{opts: opts, clusterID: opts.ClusterID, nodeID: opts.NodeID}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.unlock())
		}
	}()
	for _, path := range opts.Paths {
		if s.dirAt(path) != nil {
			return nil, fmt.Errorf("the log directory %s is listed twice", path)
		}
		s.all = append(s.all, s.newDir(path))
	}
	s.dirs = slices.Clip(s.all)
	if opts.MetadataPath != "" && s.dirAt(opts.MetadataPath) == nil {
		s.all = append(s.all, s.newDir(opts.MetadataPath))
	}

	for _, d := range s.all {
		if err := s.claimIfExists(d); err != nil {
			return nil, err
		}
	}
	if cluster := s.ClusterID(); cluster != "" && opts.Vet != nil {
		if err := opts.Vet(cluster); err != nil {
			return nil, err
		}
	}
	if err := s.checkRoster(); err != nil {
		return nil, err
	}
	for _, d := range s.all {
		if err := s.format(d); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Set) dirAt(path string) *Dir {
	for _, d := range s.all {
		if d.Path() == filepath.Clean(path) {
			return d
		}
	}
	return nil
}

// metadataDir returns the directory at MetadataPath, or else the first.
func (s *Set) metadataDir() *Dir {
	if s.opts.MetadataPath == "" {
		return s.all[0]
	}
	return s.dirAt(s.opts.MetadataPath)
}

// MetadataDirID returns the id of the directory that holds the metadata.
func (s *Set) MetadataDirID() ids.DirID { return s.metadataDir().ID() }

// IDs returns the ids of the log directories.
func (s *Set) IDs() []ids.DirID {
	list := make([]ids.DirID, len(s.dirs))
	for i, d := range s.dirs {
		list[i] = d.ID()
	}
	return list
}

// Dirs returns the log directories, in the order of the settings.
func (s *Set) Dirs() []*Dir { return s.dirs }

// Take returns the log of a partition that the metadata places on this node: the
// one that was recovered, or a new one in the directory that has the fewest.
// stored is told each time that the log is stored further, as Log describes.
func (s *Set) Take(id ids.Partition, stored func(log.Mark)) *Log {
	l := s.unclaimed[id]
	delete(s.unclaimed, id)
	if l == nil {
		d := slices.MinFunc(s.dirs, func(a, b *Dir) int { return cmp.Compare(a.load(), b.load()) })
		l = d.adopt(log.New(&d.env, id))
	}
	l.stored = stored
	return l
}

// Remove closes logs and deletes their files. Their names are free when it
// returns; the space comes back in the background.
func (s *Set) Remove(logs []*Log) {
	for _, d := range s.dirs {
		d.discard(logs, d.moveToTrash)
	}
}

// Fate is what becomes of a recovered log that has not been taken.
type Fate int8

const (
	// Keep leaves the log for Take.
	Keep Fate = iota
	// Delete is for a log that the metadata knows this node to have no use for.
	Delete
	// SetAside is for any other, in case it is the metadata that is wrong.
	SetAside
)

// DisposeRest gives each recovered log that has not been taken its fate.
func (s *Set) DisposeRest(fate func(ids.Partition) Fate) {
	rest := make(map[Fate][]*Log)
	for id, l := range s.unclaimed {
		if f := fate(id); f != Keep {
			rest[f] = append(rest[f], l)
			delete(s.unclaimed, id)
		}
	}
	s.Remove(rest[Delete])
	for _, d := range s.dirs {
		d.discard(rest[SetAside], d.setAside)
	}
}

// failed is told of each directory that goes offline.
func (s *Set) failed(d *Dir, cause error) {
	switch {
	case d == s.dirAt(s.opts.MetadataPath):
		s.opts.Fatal(fmt.Errorf("the directory %s, which holds the metadata, failed: %w", d.Path(), cause))
	case !slices.ContainsFunc(s.dirs, func(d *Dir) bool { return d.Err() == nil }):
		s.opts.Fatal(fmt.Errorf("the last log directory, %s, failed: %w", d.Path(), cause))
	}
}

// Close syncs every log, so that the next start has nothing to recover, and
// releases the directories.
func (s *Set) Close() error {
	var err error
	for _, d := range s.dirs {
		err = errors.Join(err, d.close())
	}
	online := !slices.ContainsFunc(s.dirs, func(d *Dir) bool { return d.Err() != nil })
	if err == nil && online && s.recovered && s.leaving != 0 {
		err = s.writeCleanMarks()
	}
	s.recovered = false
	return errors.Join(err, s.unlock())
}

func (s *Set) unlock() (err error) {
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	s.locks = nil
	return err
}
