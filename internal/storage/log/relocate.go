package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
)

// relocationChunk is how much of a file is copied at a time.
const relocationChunk = 256 << 10

// Relocation takes an open log to another log directory. It copies the log's files,
// in rounds, while appends and reads go on. Only Finish holds appends back, for what
// the last round has left.
//
// Progress is safe from any goroutine. The other methods are called from one.
type Relocation struct {
	log     *Log
	to      *Env
	staging string

	seen   []Extent            // at the last round
	copies map[string]fileCopy // by name
	buf    []byte              // made on first use, since thousands of relocations may wait their turn

	bytes, offset atomic.Int64 // how far the segments are copied
}

// fileCopy is a file in the staging directory, all of it synced.
type fileCopy struct {
	offset   ids.Offset // that it is named for
	size     int64
	modified int64 // the original's time, in nanoseconds; not kept for a segment
}

// Relocate begins a relocation into staging, an empty directory in to.Dir.
func (l *Log) Relocate(to *Env, staging string) *Relocation {
	r := &Relocation{log: l, to: to, staging: staging, copies: make(map[string]fileCopy)}
	r.offset.Store(int64(l.Start()))
	return r
}

// Progress returns the bytes of segments that are copied, and about which offset they reach.
func (r *Relocation) Progress() (bytes int64, offset ids.Offset) {
	return r.bytes.Load(), ids.Offset(r.offset.Load())
}

// Remaining returns how many bytes of segments the last round has left to copy.
func (r *Relocation) Remaining() (bytes int64) {
	copied := make(map[*segment]int64, len(r.seen))
	for _, e := range r.seen {
		copied[e.segment] = r.copies[filepath.Base(e.segment.file.Path())].size
	}
	for _, e := range r.log.Extents() {
		bytes += e.Size - copied[e.segment]
	}
	return bytes
}

// Round brings the copy up to the log as it is now, but for any file that goes meanwhile.
func (r *Relocation) Round(pace Pace) error { return r.round(pace, isGone) }

// isGone reports whether a read has missed a file, or the end of one.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, filecache.ErrRetired) || errors.Is(err, io.EOF)
}

func (r *Relocation) round(pace Pace, excusable func(error) bool) error {
	l := r.log
	if l.Closed() {
		return ErrClosed
	} else if !l.OnDisk() {
		return nil
	}
	extents := l.Extents()
	names, err := l.env().FS.List(l.dir())
	if err != nil {
		return err
	}
	if err := r.dropStale(extents, names); err != nil {
		return err
	}

	var before int64
	for _, e := range extents {
		err := r.copySegment(e, before, pace)
		if isGone(err) {
			l.suspect(e.segment) // unless the log gave those bytes up, no round will find them
		}
		if err != nil && !excusable(err) {
			return err
		}
		before += e.Size
	}
	for _, name := range names {
		offset, ext, ok := parseName(name)
		if ok && ext == segmentExt || strings.HasSuffix(name, diskfile.TempSuffix) {
			continue
		}
		if err := r.copyOther(name, offset, pace); err != nil && !excusable(err) {
			return err
		}
	}
	return nil
}

// dropStale removes the copies of files that have gone, and of all that belong to a
// segment whose bytes have changed: those may have a new meaning at the same size.
func (r *Relocation) dropStale(extents []Extent, names []string) error {
	changed := slices.DeleteFunc(r.seen, func(old Extent) bool {
		i, found := slices.BinarySearchFunc(extents, old.Base, func(e Extent, base ids.Offset) int { return int(e.Base - base) })
		return found && extents[i].segment == old.segment
	})
	for name, c := range maps.Clone(r.copies) {
		_, exists := slices.BinarySearch(names, name)
		if exists && !slices.ContainsFunc(changed, func(e Extent) bool { return e.Base <= c.offset && c.offset <= e.Next }) {
			continue
		}
		if err := remove(r.to.FS, filepath.Join(r.staging, name)); err != nil {
			return err
		}
		delete(r.copies, name)
	}
	r.seen = slices.Clone(extents)
	r.seen[len(extents)-1].Next = math.MaxInt64
	return nil
}

// copySegment copies what is new in a segment, which follows so many bytes of others.
func (r *Relocation) copySegment(e Extent, before int64, pace Pace) error {
	src, err := e.segment.file.Acquire()
	if err != nil {
		return err
	}
	defer e.segment.file.Release()
	name := filepath.Base(e.segment.file.Path())
	at := r.copies[name].size
	return r.copyFile(src, name, at, fileCopy{offset: e.Base, size: e.Size}, func(n int) error {
		if err := pace(n); err != nil {
			return err
		}
		at += int64(n)
		r.bytes.Store(before + at)
		r.offset.Store(int64(e.Base) + int64(float64(e.Next-e.Base)*float64(at)/float64(e.Size)))
		return nil
	})
}

// copyOther copies a file that is no segment, whole, unless it is as it was.
func (r *Relocation) copyOther(name string, offset ids.Offset, pace Pace) error {
	from, path := r.log.env().FS, filepath.Join(r.log.dir(), name)
	info, err := from.Stat(path)
	if err != nil || info.IsDir() {
		return err
	}
	src, err := from.Open(path)
	if err != nil {
		return err
	}
	defer src.Close()
	return r.copyFile(src, name, 0, fileCopy{offset: offset, size: info.Size(), modified: info.ModTime().UnixNano()}, pace)
}

// copyFile makes the copy of a file into want, given that it has the bytes before at.
func (r *Relocation) copyFile(src io.ReaderAt, name string, at int64, want fileCopy, pace Pace) (err error) {
	if have, ok := r.copies[name]; ok && have == want {
		return nil
	}
	open := r.to.FS.Open
	if at == 0 {
		open = r.to.FS.Create
	}
	dst, err := open(filepath.Join(r.staging, name))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dst.Close()) }()
	// Until it is synced, it passes for nothing and is begun again.
	r.copies[name] = fileCopy{offset: want.offset, modified: -1}
	r.buf = slices.Grow(r.buf, relocationChunk)
	for at < want.size {
		chunk := r.buf[:min(want.size-at, relocationChunk)]
		if err := pace(len(chunk)); err != nil {
			return err
		}
		if n, err := src.ReadAt(chunk, at); n < len(chunk) {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		if _, err := dst.WriteAt(chunk, at); err != nil {
			return err
		}
		dst.StartWriteback(at, int64(len(chunk)))
		at += int64(len(chunk))
	}
	if err := dst.Sync(); err != nil {
		return err
	}
	r.copies[name] = want
	return nil
}

// Finish completes the copy, gives it the log's name, and has the log go on there. Both
// copies are then whole, equal and durable, and the old one is the caller's to remove.
// A log that was never on disk leaves the staging directory empty.
//
// With nothing appended meanwhile, it calls record once the copy has its name, and
// arrived once the log is there. After an error the log is where it was, and named
// says whether there is a copy under its name to remove.
func (r *Relocation) Finish(record func(State) error, arrived func(end Mark)) (named bool, err error) {
	l := r.log
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.writing.Lock()
	defer l.writing.Unlock()
	end, err := l.Sync()
	if err != nil {
		return false, err
	}
	l.syncing.Lock()
	defer l.syncing.Unlock()

	if l.laidOut {
		if named, err = r.publish(); err == nil {
			err = record(l.State())
		}
		if err != nil {
			return named, err
		}
	}
	r.install()
	arrived(end)
	return named, nil
}

func (r *Relocation) publish() (named bool, err error) {
	if err := r.round(func(int) error { return nil }, func(error) bool { return false }); err != nil {
		return false, err
	}
	if err := r.to.FS.SyncDir(r.staging); err != nil {
		return false, err
	}
	if err := r.to.FS.Rename(r.staging, filepath.Join(r.to.Dir, r.log.id.String())); err != nil {
		return false, err
	}
	return true, r.to.FS.SyncDir(r.to.Dir)
}

// install shows readers the new files. Those who are at work on a segment find it
// replaced, and look again.
func (r *Relocation) install() {
	l := r.log
	l.mu.Lock()
	l.home.Store(r.to)
	old := l.segments
	l.segments = make([]*segment, len(old))
	for i, s := range old {
		moved, files := *s, l.newSegment(s.base, s.size)
		moved.file, moved.indexFile = files.file, files.indexFile
		l.segments[i] = &moved
	}
	if l.birth = unborn; l.laidOut {
		l.birth = r.to.newTicket()
	}
	l.mu.Unlock()
	l.expired = nil
	retire(old)
}
