// Package filecache opens files when they are used and closes them when they
// are not, so that a broker with very many segments holds few descriptors and
// an idle one holds none.
//
// Everything is safe for concurrent use. Using a file that is already open
// takes that file's lock alone, and no lock is held across I/O.
//
// A file may be closed with writes that are not synced yet. A later Sync on a
// new descriptor covers them, and reports a write-back error that nobody has
// seen, because the kernel tracks both by inode.
package filecache

import (
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// sweepInterval is how often unused files are closed. A file is closed by the
// second sweep after its last use.
const sweepInterval = 15 * time.Second

// Cache bounds the number of open files.
type Cache struct {
	fs    vfs.FS
	limit int

	mu    sync.Mutex
	open  map[*File]struct{}
	sweep *time.Timer // nil while nothing is open
}

// New returns a cache that keeps up to limit files open. It goes past the limit
// only while more than that are in use at once.
func New(fs vfs.FS, limit int) *Cache {
	return &Cache{fs: fs, limit: limit, open: make(map[*File]struct{})}
}

// File returns the entry for path without touching the disk. A path must have
// at most one entry that is not retired.
func (c *Cache) File(path string) *File {
	return &File{cache: c, path: path}
}

// Len returns the number of open files.
func (c *Cache) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}

// opened counts f as open and makes room for it. Map order picks the victims:
// random eviction needs no bookkeeping on use, and unlike least-recently-used
// it degrades gently when clients cycle through more files than fit.
func (c *Cache) opened(f *File) {
	c.mu.Lock()
	var victims []vfs.File
	for other := range c.open {
		if len(c.open) < c.limit {
			break
		}
		victims = c.evict(other, false, victims)
	}
	c.open[f] = struct{}{}
	if c.sweep == nil {
		c.sweep = time.AfterFunc(sweepInterval, c.closeUnused)
	}
	c.mu.Unlock()
	closeAll(victims)
}

func (c *Cache) closeUnused() {
	c.mu.Lock()
	var victims []vfs.File
	for f := range c.open {
		victims = c.evict(f, true, victims)
	}
	if c.sweep != nil {
		c.sweep.Reset(sweepInterval)
	}
	c.mu.Unlock()
	closeAll(victims)
}

// drop closes f unless it is still needed.
func (c *Cache) drop(f *File) {
	c.mu.Lock()
	victims := c.evict(f, false, nil)
	c.mu.Unlock()
	closeAll(victims)
}

// evict adds f's handle to victims if f can spare it. c.mu is held.
func (c *Cache) evict(f *File, spareRecent bool, victims []vfs.File) []vfs.File {
	handle := f.surrender(spareRecent)
	if handle == nil {
		return victims
	}
	delete(c.open, f)
	if len(c.open) == 0 && c.sweep != nil {
		c.sweep.Stop()
		c.sweep = nil
	}
	return append(victims, handle)
}

// closeAll drops the errors of Close: durability is decided by Sync.
func closeAll(handles []vfs.File) {
	for _, handle := range handles {
		_ = handle.Close()
	}
}
