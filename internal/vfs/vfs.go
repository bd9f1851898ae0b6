// Package vfs is the one seam between the broker and its disks. OS is the real
// file system; Mem is its twin for tests, which can lose power and fail any
// operation. Every FS and File is safe for concurrent use.
//
// The contract is the weakest that real file systems give: a file's bytes are
// durable only after its Sync, and a name that was created, renamed or removed
// only after SyncDir of the directory that holds it.
package vfs

import (
	"io"
	"io/fs"
)

// FS is a file system. Its errors match those of io/fs under errors.Is.
type FS interface {
	// Create makes an empty file, or empties the one that is there.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Mkdir makes one directory.
	Mkdir(name string) error
	// Rename moves a file or directory atomically, replacing a file at to.
	Rename(from, to string) error
	// Remove removes a file. Handles that are open on it keep working.
	Remove(name string) error
	// RemoveAll removes name and all below it. A missing name is no error.
	RemoveAll(name string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// Stat describes a file or directory, following symbolic links.
	Stat(name string) (fs.FileInfo, error)
	// SyncDir makes the names in a directory durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock on a directory without writing to it, or
	// fails at once with ErrLocked. It lasts until closed or the process ends.
	Lock(dir string) (io.Closer, error)
	// Space reports on the volume that holds dir.
	Space(dir string) (Space, error)
	// Reserve makes a file take up size bytes of its volume, creating, growing or
	// shrinking it. Only Stat tells anything of such a file. If there is too little
	// room it may have grown by a part.
	Reserve(name string, size int64) error
}

// File is an open file. It has no position, so readers never disturb each other.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the file's bytes and size durable. After it fails, the
	// unsynced bytes may be gone even if a second Sync succeeds.
	Sync() error
	// StartWriteback asks for a range to be written out without waiting for
	// it. It promises nothing; it makes the next Sync short.
	StartWriteback(off, n int64)
	// SendTo writes exactly n bytes from off to w, without copying them
	// through the process where w is a plain socket. A failure of the file,
	// such as ending before the range does, is a *fs.PathError; a failure of w
	// never is.
	SendTo(w io.Writer, off, n int64) error
}

// Space is the size of a volume and what is left of it, in bytes.
type Space struct {
	Total, Usable int64
}
