package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Sync is F_FULLFSYNC, the only call that empties the drive's own cache.
func (f osFile) Sync() error { return f.file.Sync() }

func syncDir(d *os.File) error { return d.Sync() }

// StartWriteback does nothing: Darwin cannot start it without waiting for it.
func (osFile) StartWriteback(_, _ int64) {}

func allocate(*os.File, int64) error { return errors.ErrUnsupported }

func blockSize(st *unix.Statfs_t) int64 { return int64(st.Bsize) }
