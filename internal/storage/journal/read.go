package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Contents is what a journal holds.
type Contents struct {
	// Batches has each partition's batches in the order they were written.
	// Some may have been synced in their segments since.
	Batches map[ids.Partition][]batch.Batch
	// Order lists the partitions of Batches by their first entry.
	Order []ids.Partition
	// Damage lists the frames that were committed and cannot be read.
	Damage []*diskfile.DamageError
	// Lap is the newest lap, for Remove.
	Lap uint64
}

type lapFile struct {
	header
	path string
	data []byte
}

// Read reads the journal that an earlier process left in dir, if any.
func Read(fsys vfs.FS, dir string) (*Contents, error) {
	var files []lapFile
	for slot := range uint64(2) {
		f := lapFile{path: path(dir, slot)}
		var ok bool
		var err error
		if f.data, err = vfs.ReadFile(fsys, f.path); err == nil {
			f.header, ok, err = decodeHeader(f.path, f.data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading %s: %w", f.path, err)
		}
		if ok {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b lapFile) int { return cmp.Compare(a.lap, b.lap) })

	c := &Contents{Batches: make(map[ids.Partition][]batch.Batch)}
	for _, f := range files {
		c.Lap = f.lap
		c.addLap(f)
	}
	c.Order = slices.DeleteFunc(c.Order, func(id ids.Partition) bool { return c.Batches[id] == nil })
	return c, nil
}

// addLap adds a file's frames. Each was synced before the next was written, so
// only the last can be torn: a bad frame before a good one is damage.
func (c *Contents) addLap(f lapFile) {
	for position, expected := blockSize, blockSize; position < len(f.data); {
		entries, ok := decodeFrame(f.data[position:], f.header)
		if !ok {
			position += blockSize
			continue
		}
		if position != expected {
			c.Damage = append(c.Damage, &diskfile.DamageError{Path: f.path, Position: int64(expected), Reason: "a frame fails its checksum"})
		}
		if err := decodeEntries(entries, c.add); err != nil {
			c.Damage = append(c.Damage, &diskfile.DamageError{Path: f.path, Position: int64(position), Reason: err.Error()})
		}
		position += roundUp(frameHeaderSize + len(entries))
		expected = position
	}
}

func (c *Contents) add(id ids.Partition, b batch.Batch) {
	if len(b) == 0 {
		delete(c.Batches, id)
		return
	}
	if c.Batches[id] == nil {
		c.Order = append(c.Order, id)
	}
	c.Batches[id] = append(c.Batches[id], b)
}

// Remove durably removes a journal whose newest lap is lap. The older file goes
// first, because the newer one may cancel its entries.
func Remove(fsys vfs.FS, dir string, lap uint64) error {
	for _, name := range []string{path(dir, lap+1), path(dir, lap)} {
		err := fsys.Remove(name)
		if err == nil {
			err = fsys.SyncDir(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
