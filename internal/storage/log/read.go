package log

import (
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
)

// Range is a run of bytes in a segment that begins with a batch and may end
// inside one. It stays readable until Release, whatever is deleted meanwhile.
// The zero Range is empty.
type Range struct {
	file     *filecache.File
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
	f, err := r.file.Acquire()
	if err != nil {
		return 0, err
	}
	defer r.file.Release()
	n, err := f.ReadAt(p[:min(int64(len(p)), left)], r.position+off)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// SendTo writes the whole range to w, with no copy if w is a plain socket.
func (r Range) SendTo(w io.Writer) error {
	if r.size == 0 {
		return nil
	}
	f, err := r.file.Acquire()
	if err != nil {
		return err
	}
	defer r.file.Release()
	return f.SendTo(w, r.position, int64(r.size))
}

// Release ends the use of the range. It is called once.
func (r Range) Release() {
	if r.file != nil {
		r.file.Unpin()
	}
}

// Read returns batches from the one that holds offset from, or from the next one
// if from lies in a gap. It stops at limit, at maxBytes and at the end of a
// segment; more reports that a later segment lies below limit. A first batch
// that exceeds maxBytes is returned whole if atLeastOne is set, else not at all.
func (l *Log) Read(from ids.Offset, limit Mark, maxBytes int, atLeastOne bool) (r Range, more bool, err error) {
	for {
		v, err := l.view(from, limit)
		if err != nil || v.segment == nil {
			return Range{}, false, err
		}
		position, size, err := l.locate(v, from)
		if err == nil && size > 0 && (size <= maxBytes || atLeastOne) {
			size = int(min(int64(max(size, maxBytes)), v.end-position))
			return Range{file: v.segment.file, position: position, size: size}, v.more, nil
		}
		v.segment.file.Unpin()
		if err != nil && l.replaced(v.segment) {
			continue
		}
		if err != nil || size > 0 || !v.more {
			return Range{}, v.more, l.readError(v.segment, err)
		}
		from = v.next
	}
}

// view is a reader's picture of one segment, whose file is pinned.
type view struct {
	segment *segment
	end     int64      // where reading stops
	more    bool       // a later segment lies below the reader's limit...
	next    ids.Offset // ...and begins here
	newest  Mark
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
	return l.viewAt(holding(l.segments, from), limit), nil
}

// viewAt pins the i-th segment. l.mu is held.
func (l *Log) viewAt(i int, limit Mark) view {
	s := l.segments[i]
	s.file.Pin()
	v := view{segment: s, end: s.size, newest: l.newest}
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

// locate returns the position and size of the first batch in v that ends at or
// after offset. The size is 0 if there is none.
func (l *Log) locate(v view, offset ids.Offset) (position int64, size int, err error) {
	// A consumer that keeps up asks for the batch that was just written.
	if v.newest.Offset == offset && v.newest.Segment == v.segment.base && v.newest.Position < v.end {
		return v.newest.Position, int(v.end - v.newest.Position), nil
	}
	t := target{offset: offset, timestamp: anyTime}
	scan, err := l.seek(v, t)
	if err != nil {
		return 0, 0, err
	}
	defer scan.close()
	b, err := scan.find(t)
	if b == nil {
		return 0, 0, err
	}
	return scan.position, b.Size(), nil
}

// seek returns a scanner that stands shortly before t.
func (l *Log) seek(v view, t target) (scanner, error) {
	x, err := l.indexOf(v.segment)
	if err != nil {
		return scanner{}, err
	}
	e, err := l.searchIndex(v.segment, x, t)
	if errors.Is(err, errBadIndex) {
		if x, err = l.replaceIndex(v.segment, x); err == nil {
			e, err = l.searchIndex(v.segment, x, t)
		}
	}
	if err != nil {
		return scanner{}, err
	}
	return v.segment.scan(e.position, v.end, seekWindow)
}

func (l *Log) searchIndex(s *segment, x *index, t target) (entry, error) {
	l.mu.Lock()
	e, ok := t.nearest(x.tail)
	pages := x.pages
	l.mu.Unlock()
	if ok {
		return e, nil
	}
	return s.searchPages(t, pages)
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
	case isDamage(err):
		l.reportDamage(err)
		return reject.With(kerr.CorruptMessage, "the log of %s is damaged; the broker's log has the details", l.id)
	default:
		return err
	}
}

// reportDamage logs the first damage that a running log comes across.
func (l *Log) reportDamage(err error) {
	if !l.damageReported.Swap(true) {
		l.logger().Error("a segment is damaged; to set the damage aside, stop the broker, delete the *"+
			snapshotExt+" files beside the segment, and start it again", "error", err)
	}
}
