package producer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
)

// AppendSnapshot appends the state to dst; equal states give equal bytes. The
// file around the snapshot supplies its format version and checksum. Integers
// are big-endian:
//
//	snapshot: int32 count, then the producers in the order of their ids
//	producer: int64 id, int16 epoch, int32 coordinator epoch, int64 append time,
//	          int64 timestamp, int64 first offset of the open transaction,
//	          int8 count, then the batches, oldest first; all before the last five are stranded
//	batch:    int64 base offset, int64 timestamp, int32 base and last sequence
func (s *State) AppendSnapshot(dst []byte) []byte {
	dst = kbin.AppendInt32(dst, int32(len(s.producers)))
	for _, id := range slices.Sorted(maps.Keys(s.producers)) {
		dst = s.producers[id].appendTo(kbin.AppendInt64(dst, int64(id)))
	}
	return dst
}

func (e *entry) appendTo(dst []byte) []byte {
	dst = kbin.AppendInt16(dst, int16(e.epoch))
	dst = kbin.AppendInt32(dst, e.coordinatorEpoch)
	dst = kbin.AppendInt64(dst, e.appendedMs)
	dst = kbin.AppendInt64(dst, e.timestamp)
	dst = kbin.AppendInt64(dst, int64(e.openedAt))
	dst = append(dst, uint8(len(e.stranded))+e.count)
	return appendBatches(appendBatches(dst, e.stranded), e.recent[:e.count])
}

func appendBatches(dst []byte, batches []written) []byte {
	for _, w := range batches {
		dst = kbin.AppendInt64(dst, int64(w.baseOffset))
		dst = kbin.AppendInt64(dst, w.timestamp)
		dst = kbin.AppendInt32(dst, w.baseSequence)
		dst = kbin.AppendInt32(dst, w.lastSequence)
	}
	return dst
}

// Restore returns the state that AppendSnapshot wrote. It does not keep b.
func Restore(b []byte) (State, error) {
	var s State
	r := kbin.Reader{Src: b}
	count, previous := r.Uint32(), ids.NoProducerID
	for range count {
		id := ids.ProducerID(r.Int64())
		e, err := readEntry(&r)
		if err != nil {
			return State{}, fmt.Errorf("producer snapshot: entry %d of %d %w", s.Len()+1, count, err)
		}
		if id <= previous {
			return State{}, fmt.Errorf("producer snapshot: id %d is out of order after %d", id, previous)
		}
		previous = id
		s.add(id, e)
		if e.inTransaction() {
			s.open = append(s.open, opening{e.openedAt, id})
		}
	}
	if !r.Ok() || len(r.Src) > 0 {
		return State{}, fmt.Errorf("producer snapshot: %d bytes is the wrong size for %d entries", len(b), count)
	}
	slices.SortFunc(s.open, opening.compare)
	return s, nil
}

func readEntry(r *kbin.Reader) (*entry, error) {
	e := &entry{
		epoch:            ids.ProducerEpoch(r.Int16()),
		coordinatorEpoch: r.Int32(),
		appendedMs:       r.Int64(),
		timestamp:        r.Int64(),
		openedAt:         ids.Offset(r.Int64()),
		leaderEpoch:      ids.NoLeaderEpoch,
	}
	count := uint8(r.Int8())
	if count > maxStranded+remembered {
		return nil, fmt.Errorf("has %d batches, more than %d", count, maxStranded+remembered)
	}
	for left := count; left > 0; left-- {
		w := written{
			baseOffset:   ids.Offset(r.Int64()),
			timestamp:    r.Int64(),
			baseSequence: r.Int32(),
			lastSequence: r.Int32(),
		}
		if left > remembered {
			e.strand(w)
		} else {
			e.remember(w, e.leaderEpoch)
		}
	}
	if !r.Ok() {
		return nil, errors.New("is cut off")
	}
	return e, nil
}
