package log

import (
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// errBadIndex says that an index file cannot be trusted and has to be rebuilt.
var errBadIndex = errors.New("the index does not match its segment")

// pageReader reads the pages of one index file.
type pageReader struct {
	raw     [pageSize]byte
	entries [pageEntries]entry
}

var pageReaders = sync.Pool{New: func() any { return new(pageReader) }}

func (r *pageReader) read(f vfs.File, s *segment, number int) error {
	n, err := f.ReadAt(r.raw[:], int64(number)*pageSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !s.decodePage(r.raw[:n], number, &r.entries) {
		return errBadIndex
	}
	return nil
}

// searchPages returns the entry to scan from for t, among the file's first pages.
func (s *segment) searchPages(t target, pages int) (entry, error) {
	best := firstEntry(s.base)
	if pages == 0 {
		return best, nil
	}
	f, err := s.indexFile.Acquire()
	if errors.Is(err, fs.ErrNotExist) {
		return best, errBadIndex
	} else if err != nil {
		return best, err
	}
	defer s.indexFile.Release()
	r := pageReaders.Get().(*pageReader)
	defer pageReaders.Put(r)

	for low, high := 0, pages; low < high; {
		middle := (low + high) / 2
		if err := r.read(f, s, middle); err != nil {
			return best, err
		}
		e, ok := t.nearest(r.entries[:])
		switch {
		case !ok:
			high = middle
		case e != r.entries[pageEntries-1]:
			return e, nil
		default:
			best, low = e, middle+1
		}
	}
	return best, nil
}

// scanFrom returns a scanner that stands at an entry, or errBadIndex if its batch is not
// there. So a page that was made for other bytes never passes for damage in the segment.
func (s *segment) scanFrom(e entry, size int64) (scanner, error) {
	scan, err := s.scan(e.position, size, seekWindow)
	if err != nil || e == firstEntry(s.base) {
		return scan, err
	}
	b, err := scan.header()
	if isDamage(err) || err == nil && b.BaseOffset() != e.offset {
		err = errBadIndex
	}
	if err != nil {
		scan.close()
	}
	return scan, err
}

// loadIndex rebuilds the index in memory from the last sound page of its file and
// the batches after that, up to size. With a damage error it still returns the
// index, up to the damage.
func (s *segment) loadIndex(size int64) (*index, error) {
	x, err := s.loadPages(size)
	if err != nil {
		return nil, err
	}
	scan, err := s.scanFrom(x.last, size)
	if errors.Is(err, errBadIndex) {
		if x, err = s.loadPages(0); err == nil {
			scan, err = s.scanFrom(x.last, size)
		}
	}
	if err != nil {
		return nil, err
	}
	defer scan.close()
	for next := x.last.offset; scan.more(); {
		b, err := scan.header()
		if err != nil {
			return x, err
		}
		// No checksum covers an offset, and one entry out of order would misdirect every search.
		if b.BaseOffset() < next {
			return x, scan.damage("a batch begins at offset %d where %d was due", b.BaseOffset(), next)
		}
		next = b.NextOffset()
		x.add(b, scan.position, defaultIndexInterval)
		scan.position += int64(b.Size())
	}
	return x, nil
}

// loadPages finds the last page that is sound and lies below size. It cuts off
// those after it durably, lest they be believed once the segment has grown.
func (s *segment) loadPages(size int64) (*index, error) {
	x := newIndex(s.base)
	f, err := s.indexFile.Acquire()
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	} else if err != nil {
		return nil, err
	}
	defer s.indexFile.Release()
	fileSize, err := f.Size()
	if err != nil {
		return nil, err
	}
	r := pageReaders.Get().(*pageReader)
	defer pageReaders.Put(r)

	for x.pages = int(fileSize / pageSize); x.pages > 0; x.pages-- {
		err := r.read(f, s, x.pages-1)
		if e := r.entries[pageEntries-1]; err == nil && e.position < size {
			x.last, x.maxTimestamp = e, e.maxBefore
			break
		}
		if err != nil && !errors.Is(err, errBadIndex) {
			return nil, err
		}
	}
	if keep := int64(x.pages) * pageSize; keep < fileSize {
		return x, cutFile(s.indexFile, keep)
	}
	return x, nil
}

// writeIndex moves the full pages that point below the sync point from memory to
// the index file. l.maintaining is held.
func (l *Log) writeIndex(s *segment) error {
	l.mu.Lock()
	x := s.index
	var entries []entry
	switch {
	case x == nil:
	case s.base < l.synced.Segment:
		entries = x.fullPages(s.size)
	case s.base == l.synced.Segment:
		entries = x.fullPages(l.synced.Position)
	}
	l.mu.Unlock()
	if len(entries) == 0 {
		return nil
	}

	f, err := s.indexFile.Acquire()
	if errors.Is(err, fs.ErrNotExist) {
		f, err = s.indexFile.Create()
	}
	if err != nil {
		return err
	}
	defer s.indexFile.Release()
	if _, err := f.WriteAt(s.encodePages(x.pages, entries), int64(x.pages)*pageSize); err != nil {
		return err
	}
	l.mu.Lock()
	x.written(len(entries))
	l.mu.Unlock()
	return nil
}

// indexOf returns the index of s, loading it if nobody has needed it so far.
func (l *Log) indexOf(s *segment) (*index, error) {
	l.mu.Lock()
	x := s.index
	l.mu.Unlock()
	if x != nil {
		return x, nil
	}
	return l.replaceIndex(s, nil)
}

// replaceIndex gives s a fresh index in place of old, unless another goroutine
// has done so. If there is an old one, its file is not trusted.
func (l *Log) replaceIndex(s *segment, old *index) (*index, error) {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	x, active := s.index, s == last(l.segments)
	l.mu.Unlock()
	if x != old {
		return x, nil
	}
	if s.file.Retired() {
		return nil, filecache.ErrRetired // its paths may be another segment's by now
	}
	if active {
		l.writing.Lock()
		defer l.writing.Unlock()
	}
	if old != nil {
		l.logger().Warn("rebuilding a damaged index", "file", s.indexFile.Path())
		if err := cutFile(s.indexFile, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	// s.size is stable: the segment is sealed, or appends are shut out.
	x, err := s.loadIndex(s.size)
	if isDamage(err) {
		l.suspect(s)
		// The records behind the damage must not expire by those before it.
		var written int64
		written, err = l.lastWritten(s)
		x.maxTimestamp = max(x.maxTimestamp, written)
	}
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	s.index = x
	l.mu.Unlock()
	if err := l.writeIndex(s); err != nil && !vfs.IsFull(err) {
		return nil, err
	}
	return x, nil
}
