package logdir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// The steps in this file take a directory offline for a fault of its own. They return an
// error only for what is the operator's to decide, such as a disk that is another node's.

// replacedName is a file by which an operator says that an empty directory is a new disk,
// and not the place of one that is not mounted.
const replacedName = "odradek.replaced"

// kafkaNames are found at the top of a directory that Apache Kafka has used.
var kafkaNames = []string{
	propertiesName, "bootstrap.checkpoint", "__cluster_metadata-0",
	"recovery-point-offset-checkpoint", "replication-offset-checkpoint",
}

// blank reports whether d is online, and so far has no id.
func (d *Dir) blank() bool { return !d.offline() && d.ID() == ids.DirID{} }

// claimIfExists locks d and checks its identity, writing nothing.
func (s *Set) claimIfExists(d *Dir) (err error) {
	switch d.info, err = d.disk.Stat(d.Path()); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return d.absorb(err)
	case !d.info.IsDir():
		return d.absorb(fmt.Errorf("cannot keep data in %s: it is not a directory", d.Path()))
	}
	for _, other := range s.all() {
		if other.Path() != d.Path() && !other.offline() && vfs.SameFile(other.info, d.info) {
			return fmt.Errorf("the directory %s is listed twice, the second time as %s", other.Path(), d.Path())
		}
	}
	if d.lock, err = d.disk.Lock(d.Path()); errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("the directory %s is in use by another broker; stop that one or choose another directory", d.Path())
	} else if err != nil {
		return d.absorb(err)
	}
	return s.identify(d)
}

func (s *Set) identify(d *Dir) error {
	names, err := d.disk.List(d.Path())
	if err != nil {
		return d.absorb(err)
	}
	ours := slices.Contains(names, identityName)
	for _, name := range kafkaNames {
		if slices.Contains(names, name) && (name != propertiesName || !ours) {
			return fmt.Errorf("the directory %s was written by Apache Kafka (it has %s), and Odradek cannot take it over; choose another directory", d.Path(), name)
		}
	}
	if d.replaced = slices.Contains(names, replacedName); !ours {
		return nil
	}
	if d.identity, err = d.readIdentity(); err != nil {
		return d.absorb(err)
	}
	return s.checkIdentity(d)
}

// checkRoster looks for directories that the node had and does not see. One that is
// still listed is offline, under its old id, so that its replicas are waited for. To
// have them start again, empty, has to be the operator's choice.
func (s *Set) checkRoster() error {
	all, roster := s.all(), s.roster()
	unknown := first(s.Dirs(), func(d *Dir) bool {
		return d.ID() == ids.DirID{} && !d.replaced && !slices.ContainsFunc(roster, func(m member) bool { return m.path == d.Path() })
	})
	for _, m := range roster {
		if first(all, func(d *Dir) bool { return d.ID() == m.id }) != nil {
			continue
		}
		switch d := first(all, func(d *Dir) bool { return d.Path() == m.path }); {
		case d == nil && unknown != nil:
			return fmt.Errorf("%s is no longer listed, and %s is new; correct log.dirs or, to give up what the first held, create the empty file %s",
				m.path, unknown.Path(), filepath.Join(unknown.Path(), replacedName))
		case d == nil || d.replaced && !d.offline():
			s.opts.Logger.Error("a directory is no longer listed, or was replaced; any replica that it still held starts again, empty", "dir", m.path)
		case slices.ContainsFunc(roster, func(other member) bool { return other.id == d.ID() }):
			return errVanished(d) // another of the node's disks is there, and both ids cannot be its
		default:
			_ = d.disk.Fail(errVanished(d))
			d.identity = identity{dir: m.id, node: ids.NoNode}
		}
	}
	return nil
}

// roster returns the metadata directory's, which no change can have passed by, or
// if that one is new, the first that there is.
func (s *Set) roster() []member {
	if s.metadata != nil && s.metadata.identity.roster != nil {
		return s.metadata.identity.roster
	}
	if d := first(s.Dirs(), func(d *Dir) bool { return d.identity.roster != nil }); d != nil {
		return d.identity.roster
	}
	return nil
}

func errVanished(d *Dir) error {
	return fmt.Errorf("%s no longer holds this node's data; mount its disk, restore it or, if the disk is a new one, create the empty file %s",
		d.Path(), filepath.Join(d.Path(), replacedName))
}

// format makes d if it is missing, probes it, and gives it an id if it has none.
func (s *Set) format(d *Dir) error {
	// This syncs the name also of one that an earlier start made and died before syncing.
	if d.blank() {
		if err := d.disk.Make(); err != nil {
			return d.absorb(err)
		}
	}
	if d.lock == nil && !d.offline() {
		if err := s.claimIfExists(d); err != nil {
			return err
		}
		if d.lock == nil {
			return d.absorb(fmt.Errorf("cannot keep data in %s: it is a symbolic link to nothing", d.Path()))
		}
	}
	if err := errors.Join(d.disk.Probe(), d.disk.Measure()); err != nil {
		return d.absorb(err)
	}
	if d.blank() {
		id := identity{dir: ids.NewUUID(), node: ids.NoNode}
		if err := d.writeIdentity(id); err != nil {
			return d.absorb(err)
		}
		d.identity = id
	}
	return nil
}

// dropReplacedMark follows the writing of every roster, which the mark has served.
func (d *Dir) dropReplacedMark() {
	if d.replaced {
		d.replaced = false
		d.failUnlessPassing(errors.Join(d.disk.RemoveAll(filepath.Join(d.Path(), replacedName)), d.disk.SyncDir(d.Path())))
	}
}
