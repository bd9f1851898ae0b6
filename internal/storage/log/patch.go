package log

import (
	"errors"
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

var (
	// ErrLacking says that a donor has nothing to put in a hole.
	ErrLacking = errors.New("the donor lacks the records")
	// ErrMisfit says that a donor's batches belong in a hole, and do not fill it.
	ErrMisfit = errors.New("the donor's batches do not fit the hole")
)

// Patch durably writes another replica's batches over a pending hole, which they
// have to fill exactly. No position changes, so it needs no space.
//
// If verbatim says that no replica's batches were ever rewritten, it also takes
// those that adjoin either end of the hole, and leaves a smaller one. It does nothing
// if the log no longer has the hole.
func (l *Log) Patch(h Hole, donated []byte, verbatim bool) error {
	return l.withHole(h, func(s *segment) error {
		l.mu.Lock()
		known := slices.Clone(l.epochs)
		l.mu.Unlock()
		p, err := h.plan(donated, known, verbatim)
		if err != nil {
			return err
		}
		if err := l.restoreSize(s); err != nil {
			return err
		}
		if err := s.overwrite(h.bytes, p); err != nil {
			return err
		}
		s = l.revise(s, func(s *segment) { s.holes, s.index = s.holes.replacing(h, p.left...), nil })
		if len(p.left) == 0 {
			l.logger().Info("repaired damaged records from another replica", "file", s.file.Path(), "offsets", h)
		}
		return ignorePassing(l.recordHoles(s))
	})
}

// GiveUp makes a gap of a pending hole, until the next start.
func (l *Log) GiveUp(h Hole) error {
	return l.withHole(h, func(s *segment) error {
		l.logger().Error("damaged records are lost, since no other replica has them; readers skip their offsets",
			"file", s.file.Path(), "offsets", h)
		lost := h
		lost.givenUp = true
		l.revise(s, func(s *segment) { s.holes = s.holes.replacing(h, lost) })
		return nil
	})
}

// withHole calls do, under l.maintaining, with the segment that has h, if any still does.
func (l *Log) withHole(h Hole, do func(*segment) error) error {
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	l.mu.Lock()
	s, closed := l.segments[holding(l.segments, h.From)], l.closed
	l.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if now, ok := s.holes.at(h.From); !ok || now != h {
		return nil
	}
	return do(s)
}

// patch is what to write at the two ends of a hole, and the hole that is left, if any.
type patch struct {
	head, tail Run
	left       holes
}

func (s *segment) overwrite(hole span, p patch) error {
	f, err := s.file.Acquire()
	if err != nil {
		return err
	}
	defer s.file.Release()
	if _, err := f.WriteAt(p.head, hole.from); err != nil {
		return err
	}
	if _, err := f.WriteAt(p.tail, hole.to-int64(len(p.tail))); err != nil {
		return err
	}
	return f.Sync()
}

// plan works out what a donation does for h.
func (h Hole) plan(donated []byte, known epochs, verbatim bool) (patch, error) {
	run := h.fitting(donated, known)
	if int64(len(run)) == h.bytes.size() {
		return patch{head: run}, nil
	}
	var p patch
	rest := h
	if verbatim {
		p.head, rest.From = run.unbrokenFrom(h.From)
		p.tail, rest.To = run[len(p.head):].unbrokenTo(h.To)
		rest.bytes = span{h.bytes.from + int64(len(p.head)), h.bytes.to - int64(len(p.tail))}
	}
	switch {
	case rest != h && rest.From < rest.To && rest.bytes.size() > 0:
		p.left = holes{rest}
		return p, nil
	case len(run) < len(donated), len(run) == 0 && verbatim:
		return patch{}, ErrLacking
	}
	return patch{}, ErrMisfit
}

// fitting returns the batches at the head of data that are sound and were this log's:
// two batches with one leader epoch and one offset have the same records.
func (h Hole) fitting(data []byte, known epochs) Run {
	run, _ := soundPrefix(data, h.From)
	size := 0
	for b := range run.Batches() {
		if b.NextOffset() > h.To || !known.allow(b.LeaderEpoch(), b.LastOffset()) {
			break
		}
		size += len(b)
	}
	return run[:size]
}

// unbrokenFrom returns the first batches, as far as they go on from an offset with no
// gap, and where they end.
func (r Run) unbrokenFrom(from ids.Offset) (Run, ids.Offset) {
	size := 0
	for b := range r.Batches() {
		if b.BaseOffset() != from {
			break
		}
		size, from = size+len(b), b.NextOffset()
	}
	return r[:size], from
}

// unbrokenTo returns the last batches, as far as they lead up to an offset with no gap,
// and where they begin.
func (r Run) unbrokenTo(to ids.Offset) (Run, ids.Offset) {
	for len(r) > 0 {
		base := batch.Batch(r).BaseOffset()
		stretch, end := r.unbrokenFrom(base)
		if end == to {
			return stretch, base
		}
		r = r[len(stretch):]
	}
	return nil, to
}
