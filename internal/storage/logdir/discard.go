package logdir

import (
	"path/filepath"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/volume"
)

// discard has move take away the files of berths that are no longer written to, and
// return what to delete. Those of an offline directory are left for its next recovery.
//
// The journal and the manifest forget the logs first. A crash then leaves either
// nothing, or a whole directory that the next start sets aside.
func (d *Dir) discard(berths []*berth, move func(b *berth, forgotten bool) (trash string, err error)) {
	d.mu.Lock()
	for _, b := range berths {
		if d.berths[b.id()] == b {
			delete(d.berths, b.id())
		}
	}
	d.mu.Unlock()
	berths = slices.DeleteFunc(berths, func(b *berth) bool { return !b.onDisk() })
	if len(berths) == 0 || d.offline() {
		return
	}
	written := make([]ids.Partition, len(berths))
	for i, b := range berths {
		written[i] = b.id()
	}

	// A full disk must not keep logs from going.
	journalErr, manifestErr := d.syncer.forget(berths...), d.manifest.forget(written)
	d.failUnlessPassing(journalErr)
	d.failUnlessPassing(manifestErr)
	trash := make([]string, len(written))
	for i, b := range berths {
		var err error
		if trash[i], err = move(b, journalErr == nil && manifestErr == nil); err != nil {
			_ = d.disk.Fail(err)
			return
		}
	}
	if err := d.disk.SyncDir(d.Path()); err != nil {
		_ = d.disk.Fail(err)
		return
	}
	d.janitor.delete(slices.DeleteFunc(trash, func(path string) bool { return path == "" }))
}

// trashExt ends the name of a directory that is being deleted.
const trashExt = ".odradek-trash"

func (d *Dir) moveToTrash(b *berth, forgotten bool) (string, error) {
	if !forgotten {
		return "", d.bury(b)
	}
	return d.trash(filepath.Join(d.Path(), b.id().String()))
}

// trash gives a directory a name that nothing but the janitor looks for.
func (d *Dir) trash(path string) (string, error) {
	trash := filepath.Join(d.Path(), ids.FormatUUID(ids.NewUUID())+trashExt)
	return trash, d.upkeep.Rename(path, trash)
}

func (d *Dir) setAside(b *berth, _ bool) (string, error) {
	id := b.id()
	var path string
	err := d.disk.Insist(volume.Upkeep, func() (err error) {
		path, err = log.SetAside(&d.env, id)
		return err
	})
	if err == nil {
		d.env.Logger.Warn("set aside a partition that the metadata does not know, or has elsewhere; delete it if it is not needed",
			"partition", id.String(), "topic_id", id.TopicID.String(), "path", path)
	}
	return "", err
}
