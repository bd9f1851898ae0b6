package log

import (
	"errors"
	"io"
	"io/fs"
	"sort"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// checkpointAborts entries in memory are worth a write at a checkpoint.
	checkpointAborts = 128
	// maxGatheredAborts is how many entries a replay or a rewrite keeps before it writes them.
	maxGatheredAborts = 4096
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
	file, err := l.env().FS.Open(l.path(s.base, abortsExt))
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

// fileAborts moves the entries of x from memory to its file, if there are at
// least that many. l.maintaining is held.
func (l *Log) fileAborts(path string, x *abortIndex, atLeast int) (err error) {
	l.mu.Lock()
	seen := x.copied()
	l.mu.Unlock()
	if len(seen.tail) < atLeast {
		return nil
	}
	f, err := l.env().FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = l.env().FS.Create(path)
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
	if err := l.fileAborts(l.path(s.base, abortsExt), x, atLeast); !vfs.IsFull(err) {
		return err
	}
	return nil
}

// spillReplayed bounds the memory of a replay that has just added to x. On a full disk
// it does not try again at every entry.
func (l *Log) spillReplayed(s *segment, x *abortIndex) error {
	if x == nil || len(x.tail)%maxGatheredAborts != 0 {
		return nil
	}
	return l.spillAborts(s, x, maxGatheredAborts)
}

// fileAllAborts is fileAborts for every segment.
func (l *Log) fileAllAborts(atLeast int) error {
	l.mu.Lock()
	segments := l.segments
	l.mu.Unlock()
	for _, s := range segments {
		if x := l.abortsOf(s); x != nil {
			if err := l.fileAborts(l.path(s.base, abortsExt), x, atLeast); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Log) abortsOf(s *segment) *abortIndex {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.aborts
}
