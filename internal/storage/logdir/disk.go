package logdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// retryDelay spaces the attempts at a file that could not be opened.
	retryDelay = 50 * time.Millisecond
	// descriptorWait bounds them, where the caller is kept waiting.
	descriptorWait = 10 * time.Second
)

// disk is the file system as one directory sees it. All of the directory's I/O
// goes through it, so no failure can go unnoticed. After the first, nothing
// more is written or synced: a second sync might succeed with the data gone.
type disk struct {
	vfs.FS
	failure atomic.Pointer[error]
	onFail  func(cause error)
}

// storageError is a failed operation. A client sees only that storage failed.
type storageError struct{ cause error }

func (e storageError) Error() string { return e.cause.Error() }

func (e storageError) Unwrap() []error {
	if vfs.IsFull(e.cause) {
		return []error{reject.With(kerr.KafkaStorageError, "the broker's disk is full"), e.cause}
	}
	return []error{kerr.KafkaStorageError, e.cause}
}

// offline returns an error once the disk has failed.
func (d *disk) offline() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// fail takes the disk offline, keeping the first cause.
func (d *disk) fail(cause error) error {
	// The cause is flattened so that nobody takes it for a full disk, or for
	// a file that is merely missing, and carries on.
	var err error = storageError{fmt.Errorf("the log directory is offline: %s", cause.Error())}
	if d.failure.CompareAndSwap(nil, &err) {
		d.onFail(cause)
	}
	return d.offline()
}

// check judges the result of an operation other than a sync.
func (d *disk) check(err error) error {
	switch {
	case err == nil || err == io.EOF: //nolint:errorlint // io.ReaderAt returns it bare, and so must we
		return err
	case vfs.IsPassing(err) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist):
		return storageError{err}
	default:
		return d.fail(err)
	}
}

// do runs an operation that changes the disk.
func (d *disk) do(op func() error) error {
	if err := d.offline(); err != nil {
		return err
	}
	return d.check(op())
}

// sync runs a sync, for which even a full disk is a failure.
func (d *disk) sync(op func() error) error {
	if err := d.offline(); err != nil {
		return err
	}
	err := op()
	if vfs.IsOutOfDescriptors(err) {
		return storageError{err} // a directory could not be opened, so nothing was tried
	} else if err != nil {
		return d.fail(err)
	}
	return d.offline()
}

func (d *disk) open(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	if err := d.offline(); err != nil {
		return nil, err
	}
	f, err := open(name)
	if err != nil {
		return nil, d.check(err)
	}
	return &diskFile{File: f, disk: d}, nil
}

func (d *disk) Create(name string) (vfs.File, error) { return d.open(d.FS.Create, name) }

func (d *disk) Open(name string) (vfs.File, error) { return d.open(d.FS.Open, name) }

func (d *disk) Mkdir(name string) error {
	return d.do(func() error { return d.FS.Mkdir(name) })
}

func (d *disk) Rename(from, to string) error {
	return d.do(func() error { return d.FS.Rename(from, to) })
}

func (d *disk) Remove(name string) error {
	return d.do(func() error { return d.FS.Remove(name) })
}

func (d *disk) RemoveAll(name string) error {
	return d.do(func() error { return d.FS.RemoveAll(name) })
}

// SyncDir waits a while for a descriptor, because its callers have usually made a
// change that they cannot take back.
func (d *disk) SyncDir(dir string) error {
	for giveUp := time.Now().Add(descriptorWait); ; time.Sleep(retryDelay) {
		err := d.sync(func() error { return d.FS.SyncDir(dir) })
		if !vfs.IsOutOfDescriptors(err) || time.Now().After(giveUp) {
			return err
		}
	}
}

func (d *disk) List(dir string) ([]string, error) {
	names, err := d.FS.List(dir)
	return names, d.check(err)
}

func (d *disk) Stat(name string) (fs.FileInfo, error) {
	info, err := d.FS.Stat(name)
	return info, d.check(err)
}

type diskFile struct {
	vfs.File
	disk *disk
}

func (f *diskFile) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.File.ReadAt(p, off)
	return n, f.disk.check(err)
}

func (f *diskFile) WriteAt(p []byte, off int64) (int, error) {
	if err := f.disk.offline(); err != nil {
		return 0, err
	}
	n, err := f.File.WriteAt(p, off)
	return n, f.disk.check(err)
}

func (f *diskFile) Size() (int64, error) {
	size, err := f.File.Size()
	return size, f.disk.check(err)
}

func (f *diskFile) Truncate(size int64) error {
	return f.disk.do(func() error { return f.File.Truncate(size) })
}

func (f *diskFile) Sync() error { return f.disk.sync(f.File.Sync) }

func (f *diskFile) SendTo(w io.Writer, off, n int64) error {
	err := f.File.SendTo(w, off, n)
	// Neither a broken connection nor a log that was truncated meanwhile is
	// the fault of the disk.
	if _, ofFile := errors.AsType[*fs.PathError](err); !ofFile || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return f.disk.check(err)
}
