package log

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Donate returns the batches that lie within [from, to), verified, for another
// replica to patch a hole with. It leaves out this log's own holes, and stops at
// maxBytes unless the first batch is larger.
//
// It gives ErrDamaged if it meets damage that is no hole yet. Once that has been
// verified, a second call gets past it.
func (l *Log) Donate(from, to ids.Offset, maxBytes int) (donated Run, err error) {
	var buf []byte
	first, end := from, l.End()
	for from = max(from, l.Start()); from < min(to, end.Offset); {
		if h, pending := l.PendingHole(from); pending {
			from = h.To
			continue
		}
		var run Run
		if run, err = l.ReadSound(&buf, from, end, walkWindow); err != nil || len(run) == 0 {
			return donated, err
		}
		for b := range run.Batches() {
			if b.NextOffset() > to || len(donated) > 0 && len(donated)+len(b) > maxBytes {
				return donated, nil
			}
			// The log may start inside a batch, whose later records still count.
			if b.BaseOffset() >= first {
				donated = append(donated, b...)
			}
			from = b.NextOffset()
		}
	}
	return donated, nil
}

// ReadSound is Read for at least one batch, and returns whole ones that have been
// verified. They are in buf, which it grows as needed.
func (l *Log) ReadSound(buf *[]byte, from ids.Offset, limit Mark, maxBytes int) (Run, error) {
	r, _, err := l.Read(from, limit, maxBytes, true)
	if err != nil || r.Len() == 0 {
		return nil, err
	}
	defer r.Release()
	*buf = slices.Grow((*buf)[:0], r.Len())[:r.Len()]
	if _, err := r.ReadAt(*buf, 0); err != nil {
		return nil, err
	}
	run, fault := soundPrefix(*buf, 0)
	if fault != nil || len(run) == 0 {
		r.Suspect()
		return nil, ErrDamaged
	}
	return run, nil
}
