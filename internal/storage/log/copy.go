package log

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// ErrOverlap is the cause of refusing a copied batch that begins before the end
// of the log.
var ErrOverlap = errors.New("a copied batch overlaps the log")

// Run is whole batches, one after the other.
type Run []byte

// Batches yields the batches in order.
func (r Run) Batches() iter.Seq[batch.Batch] {
	return func(yield func(batch.Batch) bool) {
		for rest := r; len(rest) > 0; {
			size := batch.Batch(rest).Size()
			if !yield(batch.Batch(rest[:size])) {
				return
			}
			rest = rest[size:]
		}
	}
}

// within returns the batches that lie wholly in the first n bytes.
func (r Run) within(n int) Run {
	size := 0
	for b := range r.Batches() {
		if size+len(b) > n {
			break
		}
		size += len(b)
	}
	return r[:size]
}

// AppendCopied writes a leader's batches as they are, without syncing, and ignores
// a last one that is cut off. They begin at or after the end of the log, and may
// have gaps between them: see GapEnd. It gives ErrClosed if the log has a leader.
// After any error, the batches before the one at fault are in the log.
//
// It calls written as Append does, once for each segment that it writes to.
func (l *Log) AppendCopied(batches []byte, settings *config.Topic, nowMs int64, written func(run Run, end Mark)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.Closed() || l.leading != ids.NoLeaderEpoch {
		return ErrClosed
	}
	rest, fault := soundPrefix(batches, l.End().Offset)
	for len(rest) > 0 {
		active, err := l.segmentFor(batch.Batch(rest), settings, nowMs)
		if err != nil {
			return err
		}
		size := 0
		for b := range rest.Batches() {
			if size > 0 && active.fullAt(active.size+int64(size), b, settings, nowMs) {
				break
			}
			size += len(b)
		}
		run, end, err := l.write(rest[:size], settings.IndexIntervalBytes, nowMs)
		if len(run) > 0 {
			written(run, end)
		}
		if err != nil {
			return err
		}
		rest = rest[size:]
	}
	return fault
}

// soundPrefix returns the whole batches at the head of data that can continue a log
// that ends at due, and what is wrong with the next one, if it is more than cut off.
func soundPrefix(data []byte, due ids.Offset) (Run, error) {
	// A batch after a gap is unproven until the next one leaves room for it: its base
	// offset may be damaged.
	size, unproven := 0, 0
	for len(data)-size >= batch.HeaderSize {
		b := batch.Batch(data[size:])
		err := b.CheckHeader()
		if err == nil && b.Size() > len(b) {
			break
		}
		if err == nil {
			err = cmp.Or(b[:b.Size()].Verify(), checkOffsets(b))
		}
		if err != nil {
			return data[:size], reject.With(kerr.CorruptMessage, "the leader's copy is damaged at offset %d: %v", due, err)
		}
		if b.BaseOffset() < due {
			return data[:size-unproven], fmt.Errorf("%w: it begins at offset %d, before %d", ErrOverlap, b.BaseOffset(), due)
		}
		if unproven = 0; b.BaseOffset() > due {
			unproven = b.Size()
		}
		size, due = size+b.Size(), b.NextOffset()
	}
	return data[:size], nil
}

// checkOffsets looks at the fields that a batch's checksum does not cover.
func checkOffsets(b batch.Batch) error {
	if b.BaseOffset() < 0 || b.NextOffset() <= b.BaseOffset() || b.LeaderEpoch() < 0 {
		return fmt.Errorf("batch states offset %d and leader epoch %d", b.BaseOffset(), b.LeaderEpoch())
	}
	return nil
}

// GapEnd returns an offset at or past the end of every gap that is new, or 0.
// Recovery takes a gap past the sync point for a torn write and cuts the log there,
// so what follows is safe only once a State whose sync point has reached it is durable.
func (l *Log) GapEnd() ids.Offset { return ids.Offset(l.gapEnd.Load()) }
