package batch

import (
	"math"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Keyed is what compaction needs to know of a record. Key is only lent.
type Keyed struct {
	Offset    ids.Offset
	Key       []byte // nil if the record has none
	Tombstone bool
}

func (b Batch) keyed(r *rawRecord, body []byte) Keyed {
	key, i := nullable(body, r.fieldsAt)
	valueLength, _ := varint(body, i)
	return Keyed{Offset: b.offset(r), Key: key, Tombstone: valueLength < 0}
}

// EachKey calls visit for each record of a whole batch.
func (b Batch) EachKey(visit func(Keyed)) error {
	return b.read(func(r rawRecord, body []byte) bool {
		visit(b.keyed(&r, body))
		return true
	})
}

// DeleteHorizon returns the time from which the batch's tombstones or marker may be
// removed, if compaction has set one. It takes the place of the base timestamp.
func (b Batch) DeleteHorizon() (ms int64, ok bool) {
	return b.baseTimestamp(), b.attributes()&deleteHorizonFlag != 0
}

// Filter returns a whole batch with only the records to keep, which may be none.
// The offsets and sequences that it spans stay as they are. If it keeps a
// tombstone or a marker and has no delete horizon, it gets horizonMs. If nothing
// changes, the result is b itself.
func (b Batch) Filter(keep func(Keyed) bool, horizonMs int64) (Batch, error) {
	type survivor struct {
		rawRecord
		fieldsEnd int
	}
	var (
		kept       []survivor
		fields     []byte
		tombstones bool
	)
	err := b.read(func(r rawRecord, body []byte) bool {
		if k := b.keyed(&r, body); keep(k) {
			fields = append(fields, body[r.fieldsAt:r.end]...)
			kept, tombstones = append(kept, survivor{r, len(fields)}), tombstones || k.Tombstone
		}
		return true
	})
	base, hasHorizon := b.DeleteHorizon()
	stamp := (tombstones || b.Control()) && !hasHorizon
	if err != nil || len(kept) == int(b.Count()) && !stamp {
		return b, err
	}
	if len(kept) == 0 {
		return b.emptied(), nil
	}

	attributes := b.attributes()
	if stamp {
		base, attributes = horizonMs, attributes|deleteHorizonFlag
	}
	var body []byte
	maxTimestamp, at := ids.NoTimestamp, 0
	for _, r := range kept {
		body = appendRecord(body, b.baseTimestamp()+r.timestampDelta-base, r.offsetDelta, fields[at:r.fieldsEnd])
		maxTimestamp, at = max(maxTimestamp, b.timestamp(&r.rawRecord)), r.fieldsEnd
	}
	packed, _ := compress(slices.Clone(b[:HeaderSize]), body, b.Codec(), 0, math.MaxInt)
	c := Batch(packed)
	c.setAttributes(attributes)
	c.putInt64(baseTimestampAt, base)
	c.putInt64(maxTimestampAt, maxTimestamp)
	c.putInt32(countAt, int32(len(kept)))
	c.seal()
	return c, nil
}

// emptied returns b's header as a batch of no records.
func (b Batch) emptied() Batch {
	c := slices.Clone(b[:HeaderSize])
	c.setAttributes(b.attributes() &^ (codecMask | deleteHorizonFlag))
	c.putInt64(baseTimestampAt, ids.NoTimestamp)
	c.putInt32(countAt, 0)
	c.seal()
	return c
}
