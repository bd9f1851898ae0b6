package log

import (
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// span is a run of bytes in a segment.
type span struct{ from, to int64 }

func (s span) size() int64 { return s.to - s.from }

// sound is a batch that has passed the sifting.
type sound struct {
	bytes      span
	base, next ids.Offset
	epoch      ids.LeaderEpoch
}

// sift tells keep of each sound batch of a segment, whose offsets lie below limit.
// Below the sync point they may have gaps between them, and past it they may not.
func (s *scanner) sift(synced, limit ids.Offset, keep func(sound)) error {
	previous := sound{next: s.segment.base}
	for s.more() {
		b, err := s.batchNear(previous.next)
		if err != nil && !isDamage(err) {
			return err
		}
		if b == nil {
			s.skipToCandidate()
			continue
		}
		found := sound{span{s.position, s.position + int64(len(b))}, b.BaseOffset(), b.NextOffset(), b.LeaderEpoch()}
		s.position = found.bytes.to
		// The checksum does not cover the base offset, so a batch after a gap
		// has to fit in before whatever follows it, and before the sync point
		// unless it is the first batch past that, after some damage.
		adjacent := found.bytes.from == previous.bytes.to
		fits := found.base == previous.next ||
			s.nextBase(limit) >= found.next && (found.next <= synced || found.base == synced && !adjacent)
		if fits && found.base < found.next && found.next <= limit {
			keep(found)
			previous = found
		}
	}
	return nil
}

// batchNear returns the current batch if it could follow offset, and nil if not.
// It spares a search through damage from checksumming every chance match.
func (s *scanner) batchNear(offset ids.Offset) (batch.Batch, error) {
	const maxGap = 1 << 40
	header, err := s.header()
	if err != nil || header.BaseOffset() < offset || header.BaseOffset()-offset > maxGap {
		return nil, err
	}
	return s.batch()
}

// nextBase returns the base offset of the current batch, or otherwise if there is none.
func (s *scanner) nextBase(otherwise ids.Offset) ids.Offset {
	if b, err := s.header(); err == nil {
		return b.BaseOffset()
	}
	return otherwise
}

// skipToCandidate moves on by a byte, and past all that has been read and cannot
// begin a batch.
func (s *scanner) skipToCandidate() {
	s.position++
	if at := s.position - s.bufAt; at >= 0 && at < int64(len(s.buf)) {
		s.position += int64(batch.NextCandidate(s.buf[at:]))
	}
}
