package batch

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A batch is unpacked whole, into a buffer of fixed size; if it does not fit, it
// starts again in a larger one. There are only so many buffers of each size, so
// however many clients send bombs, unpacking takes at most 228 MiB. The bound is
// the process's and not a broker's, because so is the memory.
const (
	// MaxUnpackedBytes limits the records of one batch once decompressed. It is
	// the most that a request can carry uncompressed with default settings.
	MaxUnpackedBytes = 100 << 20

	// ordinaryBytes covers the default batch size of every common client.
	ordinaryBytes = 1 << 20
	// maxOrdinary is seldom reached: unpacking never blocks, so only a goroutine
	// that runs or was preempted holds a buffer.
	maxOrdinary = 64
)

var (
	// Ordinary batches take no lock and never wait for one another.
	ordinary      = sync.Pool{New: func() any { return &scratch{buf: make([]byte, ordinaryBytes)} }}
	ordinaryInUse atomic.Int32

	// Each size has its own queue, so that bombs do not hold up batches that are
	// merely large.
	shelves = [...]*shelf{newShelf(8<<20, 4), newShelf(32<<20, 1), newShelf(MaxUnpackedBytes, 1)}
)

// scratch is the memory for unpacking one batch. The decoders are made on first
// use, and run no goroutines.
type scratch struct {
	buf   []byte
	shelf *shelf // nil for ordinary scratch

	gzipInput bytes.Reader
	gzip      gzip.Reader
	zstd      *zstd.Decoder
}

// shelf lends a fixed number of large scratches. It holds the idle ones weakly:
// the next garbage collection frees them.
type shelf struct {
	size  int
	slots chan weak.Pointer[scratch]
}

func newShelf(size, count int) *shelf {
	sh := &shelf{size: size, slots: make(chan weak.Pointer[scratch], count)}
	for range count {
		sh.slots <- weak.Pointer[scratch]{}
	}
	return sh
}

// acquire returns scratch with a buffer of at least size bytes. It may wait, until
// done is closed, so the caller must hold no other.
func acquire(size int64, done <-chan struct{}) (*scratch, error) {
	if size <= ordinaryBytes {
		if ordinaryInUse.Add(1) <= maxOrdinary {
			return ordinary.Get().(*scratch), nil
		}
		ordinaryInUse.Add(-1)
	}
	for _, sh := range shelves {
		if size > int64(sh.size) {
			continue
		}
		select {
		case slot := <-sh.slots:
			if s := slot.Value(); s != nil {
				return s, nil
			}
			return &scratch{buf: make([]byte, sh.size), shelf: sh}, nil
		case <-done:
			return nil, context.Canceled
		}
	}
	return nil, errUnpacksTooLarge
}

// release ends the use of s, and of what was unpacked into it. s may be nil.
func (s *scratch) release() {
	switch {
	case s == nil:
	case s.shelf == nil:
		ordinary.Put(s)
		ordinaryInUse.Add(-1)
	default:
		s.shelf.slots <- weak.Make(s)
	}
}
