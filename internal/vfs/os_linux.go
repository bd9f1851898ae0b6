package vfs

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func (f osFile) Sync() error {
	err := control(f.file, syncing(unix.SYS_FDATASYNC))
	if err == nil {
		return nil
	}
	// Linux marks the pages that it failed to write as clean. Left in the cache,
	// they would convince the next process that they are on the disk.
	_ = control(f.file, func(fd int) error { return unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) })
	return &fs.PathError{Op: "sync", Path: f.file.Name(), Err: err}
}

func syncDir(d *os.File) error {
	if err := control(d, syncing(unix.SYS_FSYNC)); err != nil {
		return &fs.PathError{Op: "sync", Path: d.Name(), Err: err}
	}
	return nil
}

// StartWriteback passes no WAIT flag, which would consume a write error that
// the next Sync has to report.
func (f osFile) StartWriteback(off, n int64) {
	_ = control(f.file, func(fd int) error {
		return unix.SyncFileRange(fd, off, n, unix.SYNC_FILE_RANGE_WRITE)
	})
}

// allocate gives f a size, and the blocks for it, without writing them.
func allocate(f *os.File, size int64) error {
	if err := control(f, func(fd int) error { return unix.Fallocate(fd, 0, 0, size) }); err != nil {
		return &fs.PathError{Op: "allocate", Path: f.Name(), Err: err}
	}
	return nil
}

func blockSize(st *unix.Statfs_t) int64 { return int64(st.Frsize) } //nolint:unconvert // Narrower on 32-bit systems.
