package log

import (
	"errors"
	"io"
	"io/fs"
	"sort"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// checkpointAborts entries in memory are worth a write at a checkpoint.
	checkpointAborts = 128
	// replayAborts is how many entries a replay gathers before it writes them.
	replayAborts = 4096
	// abortWindow is how many entries are read at once.
	abortWindow = 512
)

// abortFile reads the first count entries of a file. Whatever is wrong with its
// contents gives errBadIndex.
type abortFile struct {
	vfs.File
	count int64
}

// read fills buf with the entries from a number on, and visits them while visit
// returns true. It reports whether that held to the end.
func (f abortFile) read(buf []byte, number int64, visit func(abortEntry) bool) (more bool, err error) {
	if n, err := f.ReadAt(buf, number*abortEntrySize); n < len(buf) && errors.Is(err, io.EOF) {
		return false, errBadIndex
	} else if n < len(buf) {
		return false, err
	}
	for ; len(buf) > 0; buf, number = buf[abortEntrySize:], number+1 {
		e, ok := decodeAbort(buf, number)
		if !ok {
			return false, errBadIndex
		}
		if !visit(e) {
			return false, nil
		}
	}
	return true, nil
}

// scanAborts visits the entries in the file of s whose markers are at or after from,
// while visit returns true.
func (l *Log) scanAborts(s *segment, filed abortSummary, from ids.Offset, visit func(abortEntry) bool) error {
	file, err := l.env.FS.Open(l.path(s.base, abortsExt))
	if errors.Is(err, fs.ErrNotExist) {
		return errBadIndex
	} else if err != nil {
		return err
	}
	defer file.Close()
	f := abortFile{file, filed.count}
	buf := windows.Get().(*[walkWindow]byte)
	defer windows.Put(buf)

	var number int64
	if from > s.base {
		number = int64(sort.Search(int(f.count), func(i int) bool {
			var before bool
			if err == nil {
				before, err = f.read(buf[:abortEntrySize], int64(i), func(e abortEntry) bool { return e.Last < from })
			}
			return !before
		}))
	}
	for more := err == nil; more && number < f.count; number += abortWindow {
		more, err = f.read(buf[:min(abortWindow, f.count-number)*abortEntrySize], number, visit)
	}
	return err
}

// fileAborts moves the entries of x from memory to the file of s, if there are at
// least that many. l.maintaining is held.
func (l *Log) fileAborts(s *segment, x *abortIndex, atLeast int) (err error) {
	if x == nil {
		return nil
	}
	l.mu.Lock()
	seen := *x
	l.mu.Unlock()
	if len(seen.tail) < atLeast {
		return nil
	}
	path := l.path(s.base, abortsExt)
	f, err := l.env.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = l.env.FS.Create(path)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if _, err := f.WriteAt(encodeAborts(seen.filed.count, seen.tail), seen.filed.count*abortEntrySize); err != nil {
		return err
	}
	// Nothing relies on this sync. It spares the start after a power cut a rebuild.
	if err := f.Sync(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	x.written(seen.all)
	return nil
}

// spillAborts is fileAborts for work that has to go on when the disk is full.
func (l *Log) spillAborts(s *segment, x *abortIndex, atLeast int) error {
	if err := l.fileAborts(s, x, atLeast); !vfs.IsFull(err) {
		return err
	}
	return nil
}

// spillReplayed bounds the memory of a replay that has just added to x. On a full disk
// it does not try again at every entry.
func (l *Log) spillReplayed(s *segment, x *abortIndex) error {
	if x == nil || len(x.tail)%replayAborts != 0 {
		return nil
	}
	return l.spillAborts(s, x, replayAborts)
}

// fileAllAborts is fileAborts for every segment.
func (l *Log) fileAllAborts(atLeast int) error {
	l.mu.Lock()
	segments := l.segments
	l.mu.Unlock()
	for _, s := range segments {
		if err := l.fileAborts(s, l.abortsOf(s), atLeast); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) abortsOf(s *segment) *abortIndex {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.aborts
}

// checkAborts compares the file of s with what it should hold, and rebuilds it if they
// differ. It does nothing if another goroutine has done so, or if s has gone.
func (l *Log) checkAborts(s *segment) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	x := s.aborts
	due := x != nil && x.unchecked && !l.closed
	l.mu.Unlock()
	if !due || l.replaced(s) {
		return nil
	}
	var found abortSummary
	err := l.scanAborts(s, x.filed, s.base, func(e abortEntry) bool {
		found.add(e)
		return true
	})
	if errors.Is(err, errBadIndex) || err == nil && found != x.filed {
		return l.rebuildAborts(s, x)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	x.unchecked = err != nil
	return err
}

// rebuildAborts finds the entries that old has filed again, by a replay from the last
// snapshot before s. Appends go on meanwhile. l.maintaining is held.
func (l *Log) rebuildAborts(s *segment, old *abortIndex) error {
	l.logger().Warn("rebuilding an index of aborted transactions", "file", l.path(s.base, abortsExt))
	from, err := l.replayStart(s.base)
	if err != nil {
		return err
	}
	l.mu.Lock()
	end := Mark{Segment: s.base, Position: s.size}
	l.mu.Unlock()
	var x *abortIndex
	for _, p := range l.partsBetween(from.at, end) {
		err := p.replay(&from.producers, l.env.Now().UnixMilli(), func(e producer.Ended) error {
			if p.segment != s || e.Last > old.filed.last {
				return nil
			}
			x = x.withEnded(e)
			return l.spillReplayed(s, x)
		})
		if err != nil {
			return err
		}
	}
	if err := l.spillAborts(s, x, 1); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range old.tail {
		x = x.with(e)
	}
	s.aborts = x
	return nil
}
