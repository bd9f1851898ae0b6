package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// ErrLocked is the cause of a Lock that fails because someone else holds it.
var ErrLocked = errors.New("locked by another process")

// IsFull reports whether err means that the volume, or the user's share of it,
// has no room left. Unlike other failures, that one can heal.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// IsOutOfDescriptors reports whether err means that no more files can be opened.
func IsOutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// IsPassing reports whether err says nothing about the health of the disk.
func IsPassing(err error) bool { return IsFull(err) || IsOutOfDescriptors(err) }

// MkdirAll makes dir and any missing parents, durably.
func MkdirAll(fsys FS, dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	info, err := fsys.Stat(dir)
	switch {
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: dir, Err: syscall.ENOTDIR}
	case err == nil:
		// A process that was killed here may have made dir without syncing it.
		// It cannot have, in a parent that we may not read or write.
		err := fsys.SyncDir(parent)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) {
			return nil
		}
		return err
	case !errors.Is(err, fs.ErrNotExist) || parent == dir:
		return err
	}
	if err := MkdirAll(fsys, parent); err != nil {
		return err
	}
	if err := fsys.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsys.SyncDir(parent)
}

// ReadFile returns the contents of a file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f)
}

// ReadAll returns the contents of an open file.
func ReadAll(f File) ([]byte, error) {
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := f.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

// CopyTo is SendTo by reading and writing.
func CopyTo(w io.Writer, f io.ReaderAt, name string, off, n int64) error {
	buf := BorrowBuffer()
	defer buf.Return()
	for end := off + n; off < end; {
		chunk := buf.Bytes[:min(end-off, int64(len(buf.Bytes)))]
		if _, err := f.ReadAt(chunk, off); errors.Is(err, io.EOF) {
			return &fs.PathError{Op: "read", Path: name, Err: io.ErrUnexpectedEOF}
		} else if err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return writerError(err)
		}
		off += int64(len(chunk))
	}
	return nil
}

// writerError keeps a writer that is itself a file, such as a pipe, from
// passing for the file that is being sent.
func writerError(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s %s: %w", e.Op, e.Path, e.Err)
	}
	return err
}
