package volume

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// descriptorPause spaces the attempts at a directory that could not be opened,
	// and descriptorWait bounds them.
	descriptorPause = 50 * time.Millisecond
	descriptorWait  = 10 * time.Second
)

// Make creates the volume's own directory, durably, unless it is there.
func (v *Volume) Make() error {
	return v.do(v.check, func() error { return vfs.MkdirAll(v.opts.FS, v.opts.Dir) })
}

// Create implements vfs.FS.
func (v *Volume) Create(name string) (vfs.File, error) {
	return v.open(func(name string) (vfs.File, error) {
		if err := v.checkParent(name); err != nil {
			return nil, err
		}
		return v.opts.FS.Create(name)
	}, name)
}

// Open implements vfs.FS.
func (v *Volume) Open(name string) (vfs.File, error) { return v.open(v.opts.FS.Open, name) }

func (v *Volume) open(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	f, err := call(v, v.check, func() (vfs.File, error) { return open(name) })
	if err != nil {
		return nil, err
	}
	return &file{inner: f, name: name, volume: v}, nil
}

// Mkdir implements vfs.FS.
func (v *Volume) Mkdir(name string) error {
	return v.add(name, func() error { return v.opts.FS.Mkdir(name) })
}

// add runs an operation that may make a new name.
func (v *Volume) add(name string, op func() error) error {
	return v.do(v.check, func() error {
		if err := v.checkParent(name); err != nil {
			return err
		}
		return op()
	})
}

// Rename implements vfs.FS.
func (v *Volume) Rename(from, to string) error {
	return v.do(v.check, func() error { return v.opts.FS.Rename(from, to) })
}

// Remove implements vfs.FS.
func (v *Volume) Remove(name string) error {
	return v.do(v.check, func() error { return v.opts.FS.Remove(name) })
}

// RemoveAll implements vfs.FS. Each name in a directory is an operation of its own,
// or else deleting a large log would pass for a stall.
func (v *Volume) RemoveAll(name string) error {
	names, err := call(v, v.check, func() ([]string, error) {
		names, _ := v.opts.FS.List(name) // whatever is wrong, the removal finds too
		return names, nil
	})
	for _, child := range append(names, "") {
		if err == nil {
			err = v.do(v.check, func() error { return v.opts.FS.RemoveAll(filepath.Join(name, child)) })
		}
	}
	return err
}

// List implements vfs.FS.
func (v *Volume) List(dir string) ([]string, error) {
	return call(v, v.check, func() ([]string, error) { return v.opts.FS.List(dir) })
}

// Stat implements vfs.FS.
func (v *Volume) Stat(name string) (fs.FileInfo, error) {
	return call(v, v.check, func() (fs.FileInfo, error) { return v.opts.FS.Stat(name) })
}

// SyncDir implements vfs.FS. It waits a while for a descriptor, because its callers
// have usually made a change that they cannot take back.
func (v *Volume) SyncDir(dir string) error {
	for giveUp := time.Now().Add(descriptorWait); ; time.Sleep(descriptorPause) {
		err := v.do(v.checkSync, func() error { return v.opts.FS.SyncDir(dir) })
		if !vfs.IsOutOfDescriptors(err) || time.Now().After(giveUp) {
			return err
		}
	}
}

// Lock implements vfs.FS.
func (v *Volume) Lock(dir string) (io.Closer, error) {
	held, err := call(v, v.check, func() (io.Closer, error) { return v.opts.FS.Lock(dir) })
	if err != nil {
		return nil, err
	}
	return lock{held, v}, nil
}

type lock struct {
	held   io.Closer
	volume *Volume
}

func (l lock) Close() error { return l.volume.release(l.held) }

// Space implements vfs.FS.
func (v *Volume) Space(dir string) (vfs.Space, error) {
	return call(v, v.check, func() (vfs.Space, error) { return v.opts.FS.Space(dir) })
}

// Reserve implements vfs.FS.
func (v *Volume) Reserve(name string, size int64) error {
	return v.add(name, func() error { return v.opts.FS.Reserve(name, size) })
}

const probeName = "odradek.probe"

// Probe writes, syncs and removes a small file, and takes the volume offline if that
// fails for any reason but a lack of room, which is no error, or of descriptors.
func (v *Volume) Probe() error {
	path := filepath.Join(v.opts.Dir, probeName)
	f, err := v.Create(path)
	if err == nil {
		if _, err = f.WriteAt([]byte(probeName), 0); err == nil {
			err = f.Sync()
		}
		err = errors.Join(err, f.Close(), v.Remove(path))
	}
	if vfs.IsOutOfDescriptors(err) {
		return err
	} else if err != nil && !vfs.IsFull(err) {
		return v.Fail(err)
	}
	return v.Err()
}
