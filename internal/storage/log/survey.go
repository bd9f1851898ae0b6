package log

import "github.com/odradek-mq/odradek/internal/ids"

// surveyor is told of a segment's sound batches in order, and works out the holes
// between them. It does no I/O.
//
// No checksum covers a batch's leader epoch, so it compares that with the log's
// epochs. Those may have been rebuilt from a damaged batch themselves, and a false
// alarm hides sound records. So it believes them only where the batch's neighbours do.
type surveyor struct {
	epochs epochs
	holes  holes

	kept sound // the last batch that stays; at first, the head of the segment
	// held awaits its successor, unless it has no bytes.
	held sound
	// Of the batch before held: whether there is one, and whether its epoch is off.
	preceded, precededByOdd bool
}

func newSurveyor(base ids.Offset, e epochs) *surveyor {
	return &surveyor{epochs: e, kept: sound{next: base}}
}

func (v *surveyor) add(b sound) {
	if b.epoch < 0 {
		return
	}
	if v.held.bytes.size() > 0 {
		v.judgeHeld(!v.odd(b))
	}
	v.held = b
}

// finish returns the holes of a segment that has a size, and ends at an offset.
func (v *surveyor) finish(size int64, end ids.Offset) holes {
	if v.held.bytes.size() > 0 {
		v.judgeHeld(v.preceded)
	}
	v.keep(sound{bytes: span{size, size}, base: end})
	return v.holes
}

// judgeHeld keeps the held batch, unless its epoch is off and the epochs are
// corroborated on both sides.
func (v *surveyor) judgeHeld(corroborated bool) {
	odd := v.odd(v.held)
	if !odd || !corroborated || v.precededByOdd {
		v.keep(v.held)
	}
	v.preceded, v.precededByOdd = true, odd
}

func (v *surveyor) odd(b sound) bool { return !v.epochs.allow(b.epoch, b.next-1) }

func (v *surveyor) keep(b sound) {
	if between := (span{v.kept.bytes.to, b.bytes.from}); between.size() > 0 {
		// Stray bytes that stand for no offset leave nothing to repair.
		v.holes = append(v.holes, Hole{From: v.kept.next, To: b.base, bytes: between, givenUp: v.kept.next == b.base})
	}
	v.kept = b
}
