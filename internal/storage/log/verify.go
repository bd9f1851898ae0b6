package log

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// maxVerifyAttempts ends the chase after a segment that compaction keeps replacing.
const maxVerifyAttempts = 3

// Pace is told of each read of a verification or a relocation, which it may delay, or end with an error.
type Pace func(bytes int) error

// Verify reads the segment that holds an offset, or the first, and makes holes of all
// damage in it. It holds no lock while it reads. It returns the offset of the next
// segment, or ids.NoOffset after the last.
func (l *Log) Verify(offset ids.Offset, pace Pace) (next ids.Offset, err error) {
	for range maxVerifyAttempts {
		v := &verification{log: l, pace: pace}
		if next, err = v.run(offset); !errors.Is(err, errMoved) {
			return next, err
		}
	}
	return next, nil
}

// verification is one attempt at one segment, as far as that reached when it began.
type verification struct {
	log  *Log
	pace Pace

	segment *segment
	size    int64
	end     ids.Offset
	epochs  epochs
	// The file is opened anew, since a cached descriptor would hide that it has
	// vanished. It is nil if it has.
	vfs.File
}

func (v *verification) run(offset ids.Offset) (next ids.Offset, err error) {
	if next, err = v.begin(offset); err != nil {
		return next, err
	}
	survey := newSurveyor(v.segment.base, v.epochs)
	if v.File != nil {
		if err := errors.Join(v.sift(survey), v.Close()); err != nil {
			return next, err
		}
	}
	return next, v.log.quarantine(v.segment, survey.finish(v.size, v.end))
}

// begin opens the file. Only under l.maintaining is its path sure to be the segment's.
func (v *verification) begin(offset ids.Offset) (next ids.Offset, err error) {
	l := v.log
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ids.NoOffset, ErrClosed
	}
	l.mu.Lock()
	i := holding(l.segments, offset)
	v.segment, v.size, v.epochs = l.segments[i], l.segments[i].size, slices.Clone(l.epochs)
	if v.end, next = l.end.Offset, ids.NoOffset; i+1 < len(l.segments) {
		v.end, next = l.segments[i+1].base, l.segments[i+1].base
	}
	l.mu.Unlock()
	if v.size == 0 {
		return next, nil
	}
	f, err := l.env().FS.Open(v.segment.file.Path())
	if err == nil {
		v.File = f
	} else if !errors.Is(err, fs.ErrNotExist) {
		return next, err
	}
	return next, nil
}

func (v *verification) sift(survey *surveyor) error {
	size, err := v.Size()
	if err != nil {
		return err
	}
	pooled := windows.Get().(*[walkWindow]byte)
	defer windows.Put(pooled)
	// It looks at known holes too, so the result stands by itself.
	scan := scanner{end: min(size, v.size), segment: v.segment, file: v, pooled: pooled, window: walkWindow}
	return scan.sift(unknownSyncPoint, v.end, survey.add)
}

// ReadAt keeps to the pace, and lets go of a segment whose space is wanted back.
func (v *verification) ReadAt(p []byte, off int64) (int, error) {
	if err := v.pace(len(p)); err != nil {
		return 0, err
	}
	if v.segment.file.Retired() {
		return 0, errMoved
	}
	return v.File.ReadAt(p, off)
}
