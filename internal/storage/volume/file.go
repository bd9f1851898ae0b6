package volume

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// file is an open file of a volume. Its reads and writes are the broker's hot path,
// and allocate nothing unless the volume is detached.
type file struct {
	inner  vfs.File
	name   string
	volume *Volume
}

func (f *file) ReadAt(p []byte, off int64) (int, error) {
	v := f.volume
	if !v.opts.Detached {
		return v.transfer(f.inner.ReadAt, p, off)
	}
	own := borrow(len(p))
	n, err := call(v, v.check, func() (int, error) { return f.inner.ReadAt(*own, off) })
	copy(p, (*own)[:n])
	v.giveBack(own)
	return n, err
}

func (f *file) WriteAt(p []byte, off int64) (n int, err error) {
	v := f.volume
	if v.opts.Detached {
		own := borrow(len(p))
		copy(*own, p)
		n, err = call(v, v.check, func() (int, error) { return f.inner.WriteAt(*own, off) })
		v.giveBack(own)
	} else {
		n, err = v.transfer(f.inner.WriteAt, p, off)
	}
	if err != nil {
		v.reserve.refused.Store(int64(len(p)))
	}
	return n, err
}

// transfer is call for a read or a write that is not detached.
func (v *Volume) transfer(op func([]byte, int64) (int, error), p []byte, off int64) (int, error) {
	timed := v.watchdog.begin()
	defer timed.end()
	if err := v.Err(); err != nil {
		return 0, err
	}
	n, err := op(p, off)
	return n, v.check(err)
}

// maxPooled bounds the buffers that are kept for detached reads and writes.
const maxPooled = 4 << 20

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow(size int) *[]byte {
	own := buffers.Get().(*[]byte)
	*own = slices.Grow((*own)[:0], size)[:size]
	return own
}

// giveBack keeps nothing of an offline volume's, which the disk may still be using.
func (v *Volume) giveBack(own *[]byte) {
	if v.Err() == nil && cap(*own) <= maxPooled {
		buffers.Put(own)
	}
}

func (f *file) Size() (int64, error) { return call(f.volume, f.volume.check, f.inner.Size) }

func (f *file) Truncate(size int64) error {
	return f.volume.do(f.volume.check, func() error { return f.inner.Truncate(size) })
}

func (f *file) Sync() error {
	began := time.Now()
	err := f.volume.do(f.volume.checkSync, f.inner.Sync)
	f.volume.syncs.Observe(time.Since(began))
	return err
}

// Syncs returns how long those of files have taken.
func (v *Volume) Syncs() (d metrics.Distribution) {
	d.Add(&v.syncs)
	return d
}

func (f *file) StartWriteback(off, n int64) {
	_ = f.volume.do(f.volume.check, func() error { // the next Sync reports an offline volume
		f.inner.StartWriteback(off, n)
		return nil
	})
}

func (f *file) Close() error { return f.volume.release(f.inner) }

// SendTo is not timed where the kernel does the copying, since that waits for the
// peer as well as for the disk.
func (f *file) SendTo(w io.Writer, off, n int64) error {
	if _, socket := w.(syscall.Conn); !socket {
		return vfs.CopyTo(w, f, f.name, off, n)
	}
	v := f.volume
	if err := v.Err(); err != nil {
		return err
	}
	if !v.opts.Detached {
		return v.checkSend(f.inner.SendTo(w, off, n))
	}
	_, err := detach(v, func() (struct{}, error) { return struct{}{}, v.checkSend(f.inner.SendTo(w, off, n)) })
	return err
}

// checkSend blames the disk neither for a broken connection nor for a log that was
// truncated meanwhile.
func (v *Volume) checkSend(err error) error {
	if _, ofFile := errors.AsType[*fs.PathError](err); !ofFile || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return v.check(err)
}
