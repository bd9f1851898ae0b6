// Package offline works on the directories of a node that is not running: it reads and
// checks them, and rebuilds a lost quorum from one.
//
// Only Recovery.Apply writes. The rest takes no lock, so it may also look at a running
// node, whose files can change meanwhile. It starts no goroutine.
package offline

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Flaw is bytes that are not what was written, or are missing.
type Flaw struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Harmless says that a crash explains it, and that nothing committed is affected.
	Harmless bool `json:"harmless"`
}

// Dir is a log directory, Odradek's or Kafka's, or one partition of it.
type Dir struct {
	env        *log.Env
	Partitions []ids.Partition // in order
	// Flaws are those of the files that the partitions share.
	Flaws []Flaw

	whole   bool                        // all of it was asked for
	states  map[ids.Partition]log.State // nil if they are not known
	journal map[ids.Partition][]batch.Batch
}

// Open takes the path of a log directory, or of a partition's directory in one.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	names, err := vfs.ReadOnlyOS.List(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{whole: !slices.ContainsFunc(names, log.IsSegment)}
	if !d.whole {
		path, names = filepath.Dir(path), []string{filepath.Base(path)}
	}
	d.env = &log.Env{FS: vfs.ReadOnlyOS, Dir: path, Files: filecache.New(vfs.ReadOnlyOS, 1)}
	_, ownerErr := logdir.ReadOwner(d.env.FS, path)
	ours := !errors.Is(ownerErr, fs.ErrNotExist)
	if ours {
		d.note(path, ownerErr)
		d.readShared()
	}
	if err := d.findPartitions(names); err != nil {
		return nil, err
	}
	if !ours && len(d.Partitions) == 0 {
		return nil, fmt.Errorf("%s holds no log: give a directory of log.dirs, or one in it that is named TOPIC-PARTITION", filepath.Join(path, d.only(names)))
	}
	return d, nil
}

func (d *Dir) only(names []string) string {
	if d.whole {
		return ""
	}
	return names[0]
}

func (d *Dir) note(path string, err error) {
	if err != nil {
		d.Flaws = append(d.Flaws, Flaw{Path: path, Reason: err.Error()})
	}
}

// readShared comes before any segment is read, so that on a running node the sync
// points are no later than what is found.
func (d *Dir) readShared() {
	states, err := logdir.ReadManifest(d.env.FS, d.env.Dir)
	if d.note(d.env.Dir, err); err == nil {
		d.states = states
	}
	contents, err := journal.Read(d.env.FS, d.env.Dir)
	if d.note(d.env.Dir, err); err == nil {
		d.journal = contents.Batches
		for _, damage := range contents.Damage {
			d.note(damage.Path, damage)
		}
	}
}

// findPartitions also takes those whose directories are gone, and should not be.
func (d *Dir) findPartitions(names []string) error {
	for _, name := range names {
		id, ours, err := log.Identify(d.env, name)
		if err != nil {
			return err
		}
		if !ours && id.String() == name {
			files, _ := d.env.FS.List(filepath.Join(d.env.Dir, name)) // it may be no directory
			ours = slices.ContainsFunc(files, log.IsSegment)
		}
		if ours {
			d.Partitions = append(d.Partitions, id)
		}
	}
	if d.whole {
		for id := range d.states {
			d.Partitions = append(d.Partitions, id)
		}
		for id := range d.journal {
			d.Partitions = append(d.Partitions, id)
		}
	}
	slices.SortFunc(d.Partitions, func(a, b ids.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index), slices.Compare(a.TopicID[:], b.TopicID[:]))
	})
	d.Partitions = slices.Compact(d.Partitions)
	return nil
}

// inspect lends visit each sound batch of a partition, from about an offset on.
func (d *Dir) inspect(id ids.Partition, from ids.Offset, visit func(batch.Batch, int64) error, flaw func(Flaw)) (start ids.Offset, _ error) {
	known := d.states[id]
	if d.states == nil {
		known = log.UnknownState()
	}
	return log.Inspector{
		Known: known, Journaled: d.journal[id], From: from, Batch: visit, Flaw: func(f log.Flaw) { flaw(Flaw(f)) },
	}.Inspect(d.env, id)
}
