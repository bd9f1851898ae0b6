package log

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// Cleaned returns the offset below which the log has been compacted.
func (l *Log) Cleaned() ids.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cleaned
}

// SetCleaned takes note of how far the log has been compacted, unless it has been
// cut since the pass got the extent seen.
func (l *Log) SetCleaned(offset ids.Offset, seen Extent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if seen.cuts == l.cuts {
		l.cleaned = min(offset, l.end.Offset)
	}
}

// Purged returns the offset below which the log may lack tombstones and markers, and
// holds no record that a tombstone deleted. It is past the end while a copy of such a
// log is unfinished.
func (l *Log) Purged() ids.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.purged
}

// RaisePurged raises Purged to an offset. That is recorded along with the rewrite
// or the copy that follows.
func (l *Log) RaisePurged(offset ids.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.purged = max(l.purged, offset)
}

// Filter returns what is to take the place of a batch, or nil to drop it.
type Filter func(batch.Batch) (batch.Batch, error)

// Rewrite replaces a run of sealed segments with one that holds what filter makes
// of their batches. Appends and reads go on meanwhile, and a crash leaves either
// the old segments or the new one. It gives ErrClosed if any of them goes first,
// or if the log is cut: what filter drops may have given way to records that went.
//
// Before the segments' sizes change it calls record, which makes the log's State
// durable. Calls of Rewrite do not overlap.
func (l *Log) Rewrite(run []Extent, filter Filter, record func() error) (err error) {
	w := &rewrite{log: l, swap: swap{from: run[0].Base, to: run[len(run)-1].Next}}
	if err := w.begin(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.abandon()) }()
	if err := w.copy(run, filter); err != nil {
		return err
	}
	return w.commit(run, record)
}

// swap names the finished file that replaces the segments in [from, to). Once it
// has that name, the replacement is decided, and recovery completes it.
type swap struct{ from, to ids.Offset }

const swapExt = ".swap"

func (l *Log) swapPath(s swap) string { return l.path(s.from, fmt.Sprintf(".%d%s", s.to, swapExt)) }

// parseSwap is the inverse of swapPath, for a file's base name.
func parseSwap(name string) (swap, bool) {
	from, ext, ok := parseName(name)
	text, isSwap := strings.CutSuffix(strings.TrimPrefix(ext, "."), swapExt)
	to, err := strconv.ParseUint(text, 10, 63)
	return swap{from: from, to: ids.Offset(to)}, ok && isSwap && err == nil
}

// finishSwap puts a swap file in the place of the old segments. Those must be gone
// for good before it loses the name that says so.
func (l *Log) finishSwap(s swap, old []*segment) error {
	for _, segment := range old {
		if segment.base < s.from || segment.base >= s.to {
			continue
		}
		if err := l.removeSegment(segment); err != nil {
			return err
		}
	}
	// A power cut can have kept the first one's index without its segment.
	if err := l.removeIndexes(s.from); err != nil {
		return err
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return err
	}
	if err := l.env().FS.Rename(l.swapPath(s), l.path(s.from, segmentExt)); err != nil {
		return err
	}
	return l.env().FS.SyncDir(l.dir())
}

// rewrite is one Rewrite in progress.
type rewrite struct {
	log  *Log
	swap swap
	file vfs.File // nil once the log has taken it over
	next *segment

	aborts abortCarrier
}

func (w *rewrite) tempPath() string { return w.log.swapPath(w.swap) + diskfile.TempSuffix }

// begin creates the file. Once the log is closed, its path may be another topic's.
func (w *rewrite) begin() (err error) {
	l := w.log
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	w.next = l.emptySegment(w.swap.from)
	w.aborts = abortCarrier{log: l, next: w.next}
	w.file, err = l.env().FS.Create(w.tempPath())
	return err
}

// abandon cleans up after a rewrite that was not committed.
func (w *rewrite) abandon() error {
	if w.file == nil {
		return nil
	}
	l := w.log
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return w.file.Close()
	}
	return errors.Join(w.file.Close(), remove(l.env().FS, w.tempPath()), remove(l.env().FS, w.aborts.tempPath()))
}

func (w *rewrite) copy(run []Extent, filter Filter) error {
	out := bufio.NewWriterSize(io.NewOffsetWriter(w.file, 0), walkWindow)
	for _, e := range run {
		err := w.log.Walk(e, func(b batch.Batch) (err error) {
			if b, err = filter(b); b == nil || err != nil {
				return err
			}
			if err := w.aborts.carry(b, e.segment); err != nil {
				return err
			}
			w.next.index.add(b, w.next.size, defaultIndexInterval)
			w.next.size += int64(len(b))
			_, err = out.Write(b)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return w.file.Sync()
}

func (w *rewrite) commit(run []Extent, record func() error) error {
	l := w.log
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	first := holding(l.segments, w.swap.from)
	old := l.segments[first:min(first+len(run), len(l.segments)-1)]
	unchanged := !l.closed && run[0].cuts == l.cuts && slices.EqualFunc(old, run, func(s *segment, e Extent) bool { return s == e.segment })
	l.mu.Unlock()
	if !unchanged {
		return ErrClosed
	}
	if err := w.prepare(record); err != nil {
		l.setResizing(false)
		return err
	}
	if err := l.env().FS.Rename(w.tempPath(), l.swapPath(w.swap)); err != nil {
		l.setResizing(false)
		return err
	}

	// Readers use the open file until it has its name.
	w.next.file.Adopt(w.file)
	defer w.next.file.Release()
	w.file = nil
	l.mu.Lock()
	l.segments = slices.Concat(l.segments[:first], []*segment{w.next}, l.segments[first+len(run):])
	l.mu.Unlock()
	err := l.env().FS.SyncDir(l.dir())
	if err == nil {
		err = l.finishSwap(w.swap, old)
	}
	if err != nil {
		retire(old)
		return &UnfinishedError{err}
	}
	l.setResizing(false)
	if err := errors.Join(w.aborts.finish(), l.writeIndex(w.next)); err != nil {
		return err
	}
	// The newest snapshot would have the next start rebuild the index of aborts.
	if slices.ContainsFunc(old, func(s *segment) bool { return l.abortsOf(s) != nil }) {
		return l.writeSnapshot()
	}
	return nil
}

// UnfinishedError says that a log's files were left between two states. Only a
// recovery can use them again.
type UnfinishedError struct{ Cause error }

func (e *UnfinishedError) Error() string {
	return "a change of segments failed halfway: " + e.Cause.Error()
}

// prepare makes durable all that the swap relies on: the records that replace the
// ones it drops, the producers whose batches go, and the end of any earlier swap.
// Nothing durable may refer to a position or a size in the old segments.
func (w *rewrite) prepare(record func() error) error {
	l := w.log
	if _, err := l.Sync(); err != nil {
		return err
	}
	if l.snapshots.newest.Segment < w.swap.to {
		if err := l.writeSnapshot(); err != nil {
			return err
		}
	}
	// An earlier snapshot may have a transaction open whose marker is about to go.
	newest := l.snapshots.newest.Offset
	if err := l.removeSnapshots(func(o ids.Offset) bool { return o <= w.swap.to && o != newest }); err != nil {
		return err
	}
	if err := l.env().FS.SyncDir(l.dir()); err != nil {
		return err
	}
	l.setResizing(true)
	return record()
}

func (l *Log) setResizing(resizing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resizing = resizing
}
