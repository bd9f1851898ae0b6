package logdir

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/storage/journal"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// survey is what a directory holds at the start.
type survey struct {
	dir         *Dir
	partitions  []ids.Partition // that have a directory
	journal     *journal.Contents
	trash       []string
	clean       cleanMark
	hadManifest bool
}

// whole reports whether the directory's logs were recovered with nothing missing.
func (s *survey) whole() bool {
	return s.hadManifest && len(s.journal.Damage) == 0 && !s.dir.env.LostRecords()
}

// survey reads everything in d but the logs. It leaves d.manifest nil if there
// is no sound one.
func (d *Dir) survey() (*survey, error) {
	names, err := d.disk.List(d.Path())
	if err != nil {
		return nil, err
	}
	s := &survey{dir: d}
	if slices.Contains(names, cleanName) {
		if s.clean, err = d.takeCleanMark(); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		id, ok, err := log.Identify(&d.env, name)
		switch {
		case err != nil:
			return nil, err
		case ok:
			s.partitions = append(s.partitions, id)
		case strings.HasSuffix(name, trashExt):
			s.trash = append(s.trash, filepath.Join(d.Path(), name))
		case strings.HasSuffix(name, graveExt):
			d.graves[name] = nil // This journal is removed before any log is written.
		}
	}

	if s.journal, err = journal.Read(&d.disk, d.Path()); err != nil {
		return nil, err
	}
	for _, damage := range s.journal.Damage {
		d.env.Logger.Error("the journal is damaged; committed records that had not reached their segments are lost", "error", damage)
	}
	if slices.Contains(names, manifestName) {
		err = d.openManifest()
	}
	if _, damaged := errors.AsType[*diskfile.DamageError](err); damaged {
		d.env.Logger.Error("setting a damaged manifest aside", "error", err)
		err = d.disk.Rename(d.manifestPath(), d.manifestPath()+".damaged")
	}
	s.hadManifest = d.manifest != nil
	if err == nil && !s.hadManifest && len(s.partitions) > 0 {
		d.env.Logger.Warn("there is no manifest, so every log is checked in full", "dir", d.Path())
	}
	return s, err
}

// find is all that is known of one log before it is opened.
type find struct {
	id        ids.Partition
	dir       *Dir
	onDisk    bool
	state     log.State
	journaled []batch.Batch
}

// gather works out which logs exist. A log may be known by its directory, by a
// manifest or by a journal: a power cut can take a directory whose records are
// in the journal, and an operator can move one between log directories.
//
// Where logs of two topics claim one name, the other was deleted while the disk
// was too full to say so. The later claim wins, and a directory outweighs all.
func gather(surveys []*survey) ([]*find, error) {
	finds := make(map[ids.Partition]*find)
	type place struct {
		dir  *Dir
		name string
	}
	owners := make(map[place]*find)
	claim := func(d *Dir, id ids.Partition) *find {
		f := finds[id]
		if f == nil {
			f = &find{id: id}
			finds[id] = f
		}
		f.dir = d
		owners[place{d, id.String()}] = f
		return f
	}
	for _, s := range surveys {
		if s.dir.manifest != nil {
			for id, state := range s.dir.manifest.states {
				if !s.dir.isBuried(id) {
					claim(s.dir, id).state = state
				}
			}
		}
		for _, id := range s.journal.Order {
			if !s.dir.isBuried(id) {
				claim(s.dir, id).journaled = s.journal.Batches[id]
			}
		}
	}
	for _, s := range surveys {
		for _, id := range s.partitions {
			if f := finds[id]; f != nil && f.onDisk {
				return nil, fmt.Errorf("the partition %s is in both %s and %s; move the stale copy away", id, f.dir.Path(), s.dir.Path())
			}
			claim(s.dir, id).onDisk = true
		}
	}

	var list []*find
	for at, f := range owners {
		if at.dir == f.dir {
			list = append(list, f)
		}
	}
	slices.SortFunc(list, func(a, b *find) int { return strings.Compare(a.id.String(), b.id.String()) })
	return list, nil
}
