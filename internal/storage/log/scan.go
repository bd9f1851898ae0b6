package log

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// How much a scanner reads at once.
const (
	// seekWindow reaches from an index entry to the next, at the default spacing.
	seekWindow = 4<<10 + batch.HeaderSize
	// walkWindow is for going through whole batches.
	walkWindow = 128 << 10
)

var windows = sync.Pool{New: func() any { return new([walkWindow]byte) }}

// scanner steps through the batches of a segment. What it returns is valid
// until its next call. Bytes that are no batch give a *diskfile.DamageError.
type scanner struct {
	position int64 // of the current batch; the caller moves it
	end      int64

	segment *segment
	holes   holes // that more steps over
	file    vfs.File
	pooled  *[walkWindow]byte
	window  int
	buf     []byte // the file's bytes from bufAt on
	bufAt   int64
}

// scan returns a scanner over [from, end), which must be closed.
func (s *segment) scan(from, end int64, window int) (scanner, error) {
	f, err := s.file.Acquire()
	if err != nil {
		return scanner{}, err
	}
	pooled := windows.Get().(*[walkWindow]byte)
	return scanner{position: from, end: end, segment: s, holes: s.holes, file: f, pooled: pooled, window: window}, nil
}

func (s *scanner) close() {
	windows.Put(s.pooled)
	s.segment.file.Release()
}

// more moves out of a hole, and reports whether there is a current batch.
func (s *scanner) more() bool {
	for ; len(s.holes) > 0 && s.holes[0].bytes.from <= s.position; s.holes = s.holes[1:] {
		s.position = max(s.position, s.holes[0].bytes.to)
	}
	return s.position < s.end
}

// header returns the header of the current batch.
func (s *scanner) header() (batch.Batch, error) {
	raw, err := s.bytes(batch.HeaderSize)
	if err != nil {
		return nil, err
	}
	b := batch.Batch(raw)
	if err := b.CheckHeader(); err != nil {
		return nil, s.damage("%v", err)
	}
	if int64(b.Size()) > s.end-s.position {
		return nil, s.damage("a batch of %d bytes runs past the end of the file", b.Size())
	}
	return b, nil
}

// batch returns the current batch, whole and verified.
func (s *scanner) batch() (batch.Batch, error) {
	header, err := s.header()
	if err != nil {
		return nil, err
	}
	raw, err := s.bytes(header.Size())
	if err != nil {
		return nil, err
	}
	b := batch.Batch(raw)
	if err := b.Verify(); err != nil {
		return nil, s.damage("%v", err)
	}
	return b, nil
}

// find moves on to the first batch that reaches t and returns its header, or nil
// if there is none.
func (s *scanner) find(t target) (batch.Batch, error) {
	for s.more() {
		b, err := s.header()
		if err != nil || t.reachedBy(b) {
			return b, err
		}
		s.position += int64(b.Size())
	}
	return nil, nil
}

// bytes returns the n bytes at the current position.
func (s *scanner) bytes(n int) ([]byte, error) {
	if int64(n) > s.end-s.position {
		return nil, s.damage("the file ends inside a batch")
	}
	if s.position < s.bufAt || s.position+int64(n) > s.bufAt+int64(len(s.buf)) {
		want := int(min(int64(max(n, s.window)), s.end-s.position))
		switch {
		case want <= cap(s.buf):
		case want <= walkWindow:
			s.buf = s.pooled[:]
		default:
			s.buf = make([]byte, want)
		}
		got, err := s.file.ReadAt(s.buf[:want], s.position)
		s.buf, s.bufAt = s.buf[:got], s.position
		if got < n {
			if errors.Is(err, io.EOF) {
				err = s.damage("the file is shorter than it was")
			}
			return nil, err
		}
	}
	return s.buf[s.position-s.bufAt:][:n], nil
}

func (s *scanner) damage(format string, args ...any) error {
	return &diskfile.DamageError{Path: s.segment.file.Path(), Position: s.position, Reason: fmt.Sprintf(format, args...)}
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*diskfile.DamageError](err)
	return ok
}
