package logdir

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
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
func (d *Dir) survey(goroutines int) (*survey, error) {
	names, err := d.disk.List(d.Path())
	if err != nil {
		return nil, err
	}
	s := &survey{dir: d}
	if slices.Contains(names, cleanName) {
		if s.clean, err = d.readCleanMark(); err != nil {
			return nil, err
		}
	}
	found, isLog := make([]ids.Partition, len(names)), make([]bool, len(names))
	if err := inParallel(len(names), goroutines, func(i int) (err error) {
		found[i], isLog[i], err = log.Identify(&d.env, names[i])
		return err
	}); err != nil {
		return nil, err
	}
	for i, name := range names {
		intent, staging := parseStagingName(name)
		switch {
		case isLog[i]:
			s.partitions = append(s.partitions, found[i])
		case staging:
			d.interrupted = append(d.interrupted, intent)
			fallthrough
		case strings.HasSuffix(name, trashExt):
			s.trash = append(s.trash, filepath.Join(d.Path(), name))
		case strings.HasSuffix(name, graveExt):
			d.graves[name] = nil // This journal is removed before any log is written.
		}
	}

	if s.journal, err = journal.Read(d.disk, d.Path()); err != nil {
		return nil, err
	}
	for _, damage := range s.journal.Damage {
		d.env.Logger.Error("the journal is damaged; committed records that had not reached their segments are lost", "error", damage)
	}
	if slices.Contains(names, manifestName) {
		err = d.surveyManifest(s.clean.epoch != 0)
	}
	// The mark goes only once the manifest is judged: after a crash before that, the next start needs it too.
	if err == nil && slices.Contains(names, cleanName) {
		err = d.removeCleanMark()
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

// finds works out which logs the directory knows of: by their own directories, by
// the manifest or by the journal, since a power cut can take a directory whose records
// are in the journal.
//
// Where logs of two topics claim one name, the other was deleted while the disk
// was too full to say so. The later claim wins, and a directory outweighs all.
func (s *survey) finds() []*find {
	d := s.dir
	known, owners := make(map[ids.Partition]*find), make(map[string]*find)
	claim := func(id ids.Partition) *find {
		if known[id] == nil {
			known[id] = &find{id: id, dir: d}
		}
		owners[id.String()] = known[id]
		return known[id]
	}
	if d.manifest != nil {
		for id, state := range d.manifest.states {
			if !d.isBuried(id) {
				claim(id).state = state
			}
		}
	}
	for _, id := range s.journal.Order {
		if !d.isBuried(id) {
			claim(id).journaled = s.journal.Batches[id]
		}
	}
	for _, id := range s.partitions {
		claim(id).onDisk = true
	}
	return slices.Collect(maps.Values(owners))
}

// gather returns the logs of all directories. Where an operator has moved a log's files
// from one to another, what the first knew of it goes along.
func gather(surveys []*survey) []*find {
	var finds []*find
	onDisk := make(map[ids.Partition]*find)
	for _, s := range surveys {
		for _, f := range s.finds() {
			if finds = append(finds, f); f.onDisk {
				onDisk[f.id] = f
			}
		}
	}
	finds = slices.DeleteFunc(finds, func(f *find) bool {
		moved := onDisk[f.id]
		if f.onDisk || moved == nil {
			return false
		}
		if moved.state == (log.State{}) {
			moved.state = f.state
			if moved.journaled == nil {
				moved.journaled = f.journaled
			}
		}
		return true
	})
	slices.SortStableFunc(finds, func(a, b *find) int {
		return cmp.Or(strings.Compare(a.id.Topic, b.id.Topic), cmp.Compare(a.id.Index, b.id.Index))
	})
	return finds
}
