package filecache

import (
	"errors"
	"sync"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// ErrRetired is returned for a file that was retired and is no longer open.
var ErrRetired = errors.New("the file was retired")

// File is a path that may or may not be open at the moment.
type File struct {
	cache *Cache
	path  string

	mu      sync.Mutex // taken after Cache.mu
	handle  vfs.File
	users   int  // between Acquire and Release
	pins    int  // between Pin and Unpin
	recent  bool // used since the last sweep
	retired bool
}

// Path returns the file's path.
func (f *File) Path() string { return f.path }

// Acquire returns the open file, which stays open until Release.
func (f *File) Acquire() (vfs.File, error) {
	if handle, err := f.share(nil); handle != nil || err != nil {
		return handle, err
	}
	return f.open(f.cache.fs.Open)
}

// Create makes the file, empty, and acquires it.
func (f *File) Create() (vfs.File, error) {
	return f.open(f.cache.fs.Create)
}

// Adopt acquires an entry that was never used, with handle as its open file. The
// file need not have the entry's path until Release.
func (f *File) Adopt(handle vfs.File) {
	_, _ = f.open(func(string) (vfs.File, error) { return handle, nil })
}

func (f *File) open(open func(string) (vfs.File, error)) (vfs.File, error) {
	fresh, openErr := open(f.path)
	handle, err := f.share(fresh)
	switch {
	case handle == nil && err == nil:
		return nil, openErr
	case fresh == nil:
	case handle == fresh:
		f.cache.opened(f)
	default:
		// Another goroutine opened it first, or the path now belongs to
		// whatever replaced a retired file.
		_ = fresh.Close()
	}
	return handle, err
}

// share acquires the current handle, taking fresh as that handle if there is none.
func (f *File) share(fresh vfs.File) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handle == nil {
		if f.retired {
			return nil, ErrRetired
		}
		f.handle = fresh
	}
	if f.handle != nil {
		f.users++
		f.recent = true
	}
	return f.handle, nil
}

// Release ends an Acquire or a Create.
func (f *File) Release() { f.decrement(&f.users) }

// Pin keeps the contents readable until Unpin, even if the file is retired and
// removed meanwhile. Until then it costs no descriptor.
func (f *File) Pin() {
	f.mu.Lock()
	f.pins++
	f.mu.Unlock()
}

// Unpin ends a Pin.
func (f *File) Unpin() { f.decrement(&f.pins) }

func (f *File) decrement(count *int) {
	f.mu.Lock()
	*count--
	retired := f.retired
	f.mu.Unlock()
	if retired {
		f.cache.drop(f)
	}
}

// Retire gives up the path, and must precede removing or renaming it. The file
// closes once nobody uses or pins it.
func (f *File) Retire() {
	f.mu.Lock()
	pinned := f.pins > 0
	f.mu.Unlock()
	if pinned {
		// If this fails, so will the reads of those who hold the pins.
		if _, err := f.Acquire(); err == nil {
			defer f.Release()
		}
	}
	f.mu.Lock()
	f.retired = true
	f.mu.Unlock()
	f.cache.drop(f)
}

// Retired reports whether Retire was called.
func (f *File) Retired() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.retired
}

// surrender gives up the handle for closing, or returns nil if it is needed.
func (f *File) surrender(spareRecent bool) vfs.File {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.users > 0 || f.retired && f.pins > 0 {
		return nil
	}
	if spareRecent && f.recent {
		f.recent = false
		return nil
	}
	handle := f.handle
	f.handle = nil
	return handle
}
