package log

import (
	"errors"
	"io"
	"io/fs"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Range is a run of bytes in a segment that begins with a batch and may end
// inside one. It stays readable until Release, whatever is deleted meanwhile,
// except that a truncation can make it end early. It never shows other records.
// The zero Range is empty.
type Range struct {
	log      *Log
	segment  *segment
	position int64
	size     int
}

// Len returns the size in bytes.
func (r Range) Len() int { return r.size }

// ReadAt implements io.ReaderAt.
func (r Range) ReadAt(p []byte, off int64) (int, error) {
	left := int64(r.size) - off
	if left <= 0 {
		return 0, io.EOF
	}
	f, err := r.segment.file.Acquire()
	if err != nil {
		return 0, r.failed(err)
	}
	defer r.segment.file.Release()
	n, err := f.ReadAt(p[:min(int64(len(p)), left)], r.position+off)
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, r.failed(err)
}

// SendTo writes the whole range to w, with no copy if w is a plain socket.
func (r Range) SendTo(w io.Writer) error {
	if r.size == 0 {
		return nil
	}
	f, err := r.segment.file.Acquire()
	if err != nil {
		return r.failed(err)
	}
	defer r.segment.file.Release()
	return r.failed(f.SendTo(w, r.position, int64(r.size)))
}

// failed returns the error of a read, and takes note if it says that bytes are missing.
func (r Range) failed(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrNotExist) {
		r.Suspect()
	}
	return err
}

// Suspect asks for the range's segment to be verified, since a batch of it was found
// to be damaged.
func (r Range) Suspect() {
	if r.segment != nil {
		r.log.suspect(r.segment)
	}
}

// Release ends the use of the range. It is called once.
func (r Range) Release() {
	if r.segment != nil {
		r.segment.file.Unpin()
	}
}

// Read returns batches from the one that holds offset from, or from the next one
// if from lies in a gap. It stops at limit, at maxBytes, at a hole and at the
// end of a segment; more reports that limit lies past either of the last two. A first
// batch that exceeds maxBytes is returned whole if atLeastOne is set, else not at all.
// It gives ErrDamaged if from lies in a pending hole.
func (l *Log) Read(from ids.Offset, limit Mark, maxBytes int, atLeastOne bool) (r Range, more bool, err error) {
	r, v, err := l.read(from, limit, maxBytes, atLeastOne)
	return r, v.more, err
}

// read is Read, and returns the view that the range is in. The range has its pin.
func (l *Log) read(from ids.Offset, limit Mark, maxBytes int, atLeastOne bool) (Range, view, error) {
	for {
		v, err := l.view(from, limit)
		if err != nil || v.segment == nil {
			return Range{}, view{}, err
		}
		if h, ok := v.segment.holes.at(from); ok && !h.givenUp {
			v.segment.file.Unpin()
			return Range{}, view{}, ErrDamaged
		}
		first, err := l.locate(v, from)
		readable := first.size > 0 && first.position+first.size <= v.end
		if readable && (first.size <= int64(maxBytes) || atLeastOne) {
			v.stopAtHole(first.position, limit)
			size := min(max(first.size, int64(maxBytes)), v.end-first.position)
			return Range{log: l, segment: v.segment, position: first.position, size: int(size)}, v, nil
		}
		v.segment.file.Unpin()
		if err != nil && l.replaced(v.segment) {
			continue
		}
		if err != nil || readable || !v.more {
			return Range{}, v, l.readError(v.segment, err)
		}
		from = v.next
	}
}

// MarkAt returns the boundary at or before offset, as a limit for Read. An offset
// outside the log stands for its start or its end, and the result's is never below
// the start. It reads nothing for the end or a recent batch.
func (l *Log) MarkAt(offset ids.Offset) (Mark, error) {
	at, _, err := l.boundary(offset)
	at.Offset = max(at.Offset, l.Start())
	return at, err
}

// boundary returns where the batch that holds offset begins, or offset itself if
// it lies in a gap, and the segment that the place is in. The place of an offset in a
// hole is where the hole begins.
func (l *Log) boundary(offset ids.Offset) (Mark, *segment, error) {
	for {
		l.mu.Lock()
		from, end, active, closed := max(offset, l.start), l.end, last(l.segments), l.closed
		var v view
		if from < end.Offset && !closed {
			v = l.viewOf(from, end)
		}
		l.mu.Unlock()
		if closed {
			return Mark{}, nil, ErrClosed
		} else if v.segment == nil {
			return end, active, nil
		}

		if h, ok := v.segment.holes.at(from); ok {
			v.segment.file.Unpin()
			return Mark{Offset: from, Segment: v.segment.base, Position: h.bytes.from}, v.segment, nil
		}
		next, err := l.locate(v, from)
		v.segment.file.Unpin()
		if err == nil {
			return Mark{Offset: min(from, next.base), Segment: v.segment.base, Position: next.position}, v.segment, nil
		}
		if !l.replaced(v.segment) {
			return Mark{}, nil, l.readError(v.segment, err)
		}
	}
}

// view is a reader's picture of one segment, whose file is pinned.
type view struct {
	segment *segment
	size    int64
	end     int64      // where reading stops
	more    bool       // a later segment, or a hole, lies below the reader's limit...
	next    ids.Offset // ...and begins here
	recent  located    // the batch that the reader asked for, if it is a recent one
}

// view returns the segment that holds from, or none if from is not below limit.
func (l *Log) view(from ids.Offset, limit Mark) (view, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return view{}, ErrClosed
	case from < l.start || from > l.end.Offset:
		return view{}, kerr.OffsetOutOfRange
	case from >= limit.Offset:
		return view{}, nil
	}
	return l.viewOf(from, limit), nil
}

// viewOf pins the segment that holds offset. l.mu is held.
func (l *Log) viewOf(offset ids.Offset, limit Mark) view {
	v := l.viewAt(holding(l.segments, offset), limit)
	v.recent = l.recent.find(offset, l.end)
	return v
}

// viewAt pins the i-th segment. l.mu is held.
func (l *Log) viewAt(i int, limit Mark) view {
	s := l.segments[i]
	s.file.Pin()
	v := view{segment: s, size: s.size, end: s.size}
	if i+1 < len(l.segments) {
		v.next = l.segments[i+1].base
		v.more = v.next < limit.Offset
	}
	// A limit's position means nothing in a segment that was rewritten since,
	// and such a one lies wholly below it.
	if sealedBelow := v.next > 0 && v.next <= limit.Offset; s.base == limit.Segment && !sealedBelow {
		v.end = min(v.end, limit.Position)
	}
	return v
}

// located is where a batch lies in its segment.
type located struct {
	base           ids.Offset
	position, size int64
}

// locate returns the first batch in v that ends at or after offset. If there is
// none, it returns one of no size at the end of the segment.
func (l *Log) locate(v view, offset ids.Offset) (located, error) {
	if v.recent.size > 0 {
		return v.recent, nil
	}
	t := target{offset: offset, timestamp: anyTime}
	scan, err := l.seek(v, t)
	if err != nil {
		return located{}, err
	}
	defer scan.close()
	b, err := scan.find(t)
	if b == nil {
		return located{base: offset, position: scan.position}, err
	}
	return located{base: b.BaseOffset(), position: scan.position, size: int64(b.Size())}, nil
}

// seek returns a scanner that stands shortly before t.
func (l *Log) seek(v view, t target) (scanner, error) {
	x, err := l.indexOf(v.segment)
	if err != nil {
		return scanner{}, err
	}
	scan, err := l.seekBy(x, v, t)
	if errors.Is(err, errBadIndex) {
		if x, err = l.replaceIndex(v.segment, x); err == nil {
			scan, err = l.seekBy(x, v, t)
		}
	}
	return scan, err
}

func (l *Log) seekBy(x *index, v view, t target) (scanner, error) {
	l.mu.Lock()
	e, ok := t.nearest(x.tail)
	pages, size := x.pages, v.segment.size
	l.mu.Unlock()
	if ok {
		return v.segment.scan(e.position, v.size, seekWindow)
	}
	e, err := v.segment.searchPages(t, pages)
	switch {
	case err != nil:
		return scanner{}, err
	case v.size <= e.position && e.position < size: // its batch came after the view
		return v.segment.scan(e.position, v.size, seekWindow)
	default:
		return v.segment.scanFrom(e, v.size)
	}
}

// replaced reports whether s is no longer one of the log's segments.
func (l *Log) replaced(s *segment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[holding(l.segments, s.base)] != s
}

// readError returns what a client is told about a failed read of s.
func (l *Log) readError(s *segment, err error) error {
	switch {
	case err == nil:
		return nil
	case s.file.Retired():
		// The segment went away under the reader, who will get a definite
		// answer by asking again.
		return ErrClosed
	case isDamage(err), errors.Is(err, fs.ErrNotExist):
		l.suspect(s)
		return ErrDamaged
	default:
		return err
	}
}
