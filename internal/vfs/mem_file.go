package vfs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
	"time"
)

// memFile is a handle on a file of a Mem.
type memFile struct {
	mem     *Mem
	name    string
	content *content
	closed  bool // guarded by the disk's lock
}

func (f *memFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do(OpRead, func() error {
		if off < 0 {
			return syscall.EINVAL
		}
		n = copy(p, f.content.data[min(off, f.content.size()):])
		return nil
	}, func() {})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *memFile) WriteAt(p []byte, off int64) (n int, err error) {
	write := func(p []byte) error {
		if off < 0 {
			return syscall.EINVAL
		}
		room := max(f.content.size()+f.mem.disk.free()-off, 0)
		if n = int(min(int64(len(p)), room)); n > 0 {
			f.account(func() { f.content.write(p[:n], off) })
		}
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	}
	err = f.do(OpWrite, func() error { return write(p) }, func() {
		if r := f.mem.disk.rand; len(p) > 0 && r.IntN(2) == 0 {
			_ = write(p[:r.IntN(len(p))])
		}
	})
	return n, err
}

func (f *memFile) Size() (size int64, err error) {
	err = f.do(OpStat, func() error {
		size = f.content.size()
		return nil
	}, func() {})
	return size, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, func() error {
		if size < 0 {
			return syscall.EINVAL
		}
		if size-f.content.size() > f.mem.disk.free() {
			return syscall.ENOSPC
		}
		f.account(func() { f.content.truncate(size) })
		return nil
	}, func() {})
}

func (f *memFile) Sync() error {
	return f.do(OpSync, func() error {
		f.content.unsynced = nil
		return nil
	}, f.content.dropWrites)
}

func (f *memFile) StartWriteback(_, _ int64) {}

func (f *memFile) SendTo(w io.Writer, off, n int64) error { return CopyTo(w, f, f.name, off, n) }

func (f *memFile) Close() error {
	f.mem.disk.mu.Lock()
	defer f.mem.disk.mu.Unlock()
	if f.closed {
		return &fs.PathError{Op: "close", Path: f.name, Err: fs.ErrClosed}
	}
	f.closed = true
	return nil
}

func (f *memFile) do(kind OpKind, effect func() error, failure func()) error {
	return f.mem.doOrFail(Op{kind, f.name}, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return effect()
	}, func() {
		if !f.closed {
			failure()
		}
	})
}

// account charges the disk for what resize does to the file's size, and notes the time.
func (f *memFile) account(resize func()) {
	before := f.content.size()
	resize()
	f.content.modified = time.Now()
	if f.content.named {
		f.mem.disk.used += f.content.size() - before
	}
}

// content is the bytes of a file as processes see them, with an undo log that
// leads back to the bytes on the disk. So an append saves nothing, and a sync
// only forgets the log.
type content struct {
	data     []byte
	reserved int64 // room that it takes up beyond its data
	unsynced []undo
	named    bool
	modified time.Time
}

// undo reverts one edit.
type undo struct {
	off, n    int64 // the range written; n is 0 for a truncation to off
	oldSize   int64
	destroyed []byte // what was at off
}

// edit is a write of data at off, or without data a truncation to off.
type edit struct {
	off  int64
	data []byte
}

func (c *content) size() int64 { return int64(len(c.data)) }

func (c *content) footprint() int64 { return c.size() + c.reserved }

func (c *content) write(p []byte, off int64) {
	c.remember(off, int64(len(p)), off+int64(len(p)))
	c.put(p, off)
}

func (c *content) truncate(size int64) {
	c.remember(size, 0, max(size, c.size()))
	c.resize(size)
}

// remember logs an edit that is about to destroy the bytes from off to end.
func (c *content) remember(off, n, end int64) {
	size := c.size()
	c.unsynced = append(c.unsynced, undo{off, n, size, slices.Clone(c.data[min(off, size):min(end, size)])})
}

func (c *content) put(p []byte, off int64) {
	if off > c.size() {
		c.resize(off)
	}
	n := copy(c.data[off:], p)
	c.data = append(c.data, p[n:]...)
}

func (c *content) resize(size int64) {
	if size <= c.size() {
		c.data = c.data[:size]
	} else {
		c.data = append(c.data, make([]byte, size-c.size())...)
	}
}

// rewind goes back to the last sync, and returns the edits since, oldest first.
func (c *content) rewind() []edit {
	edits := make([]edit, len(c.unsynced))
	for i, u := range slices.Backward(c.unsynced) {
		edits[i] = edit{u.off, slices.Clone(c.data[u.off : u.off+u.n])}
		c.resize(u.oldSize)
		copy(c.data[min(u.off, u.oldSize):], u.destroyed)
	}
	c.unsynced = nil
	return edits
}

// dropWrites is what a failed Sync does on OS: the file keeps its size, which
// the file system records apart, and reads find what the disk has.
func (c *content) dropWrites() {
	for _, e := range c.rewind() {
		if end := e.off + int64(len(e.data)); len(e.data) == 0 || end > c.size() {
			c.truncate(end)
		}
	}
}
