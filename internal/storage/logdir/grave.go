package logdir

import (
	"fmt"
	"path/filepath"

	"github.com/odradek-mq/odradek/internal/ids"
)

// A grave is the emptied directory of a log that was removed while the disk was too
// full for the journal and the manifest to forget it. Making one takes no room.
//
// It tells a recovery to ignore what those two have of the partition, which may be
// moved back to this node: they would make a log with a hole in it. So the grave has
// to go, and they have to forget, before a new log of the partition is written.
const graveExt = ".odradek-grave"

func graveName(id ids.Partition) string {
	return fmt.Sprintf("%s.%d%s", id.TopicID, id.Index, graveExt)
}

// bury turns a closed log's directory into a grave.
func (d *Dir) bury(b *berth) error {
	name := graveName(b.id())
	grave := filepath.Join(d.Path(), name)
	if err := d.upkeep.Rename(filepath.Join(d.Path(), b.id().String()), grave); err != nil {
		return err
	}
	d.mu.Lock()
	d.graves[name] = []*berth{b}
	d.mu.Unlock()

	// No file may go from a directory that could still come back under its old name.
	if err := d.disk.SyncDir(d.Path()); err != nil {
		return err
	}
	files, err := d.disk.List(grave)
	for _, file := range files {
		if err == nil {
			err = d.disk.RemoveAll(filepath.Join(grave, file))
		}
	}
	return err
}

// vacate makes way for a new log of a partition that may have a grave.
func (d *Dir) vacate(id ids.Partition) error {
	name := graveName(id)
	d.mu.Lock()
	journaled, buried := d.graves[name]
	d.mu.Unlock()
	if !buried {
		return nil
	}
	if err := d.syncer.forget(journaled...); err != nil {
		return err
	}
	if err := d.manifest.forget([]ids.Partition{id}); err != nil {
		return err
	}
	return d.removeGrave(name)
}

func (d *Dir) removeGrave(name string) error {
	if err := d.disk.RemoveAll(filepath.Join(d.Path(), name)); err != nil {
		return err
	}
	if err := d.disk.SyncDir(d.Path()); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.graves, name)
	return nil
}

// isBuried is for a recovery, during which nothing changes the graves.
func (d *Dir) isBuried(id ids.Partition) bool {
	if len(d.graves) == 0 {
		return false
	}
	_, buried := d.graves[graveName(id)]
	return buried
}
