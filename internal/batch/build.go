package batch

import (
	"encoding/binary"
	"math"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Header holds the fields of a batch that its records do not determine. Zero is
// a real producer id, so start from Anonymous for a batch that has none.
type Header struct {
	BaseOffset    ids.Offset
	LeaderEpoch   ids.LeaderEpoch
	ProducerID    ids.ProducerID
	ProducerEpoch ids.ProducerEpoch
	BaseSequence  int32
	Codec         Codec
	Transactional bool
	Control       bool
}

// Anonymous returns the header of a batch that has no producer id.
func Anonymous(codec Codec) Header {
	return Header{
		ProducerID:    ids.NoProducerID,
		ProducerEpoch: ids.NoProducerEpoch,
		BaseSequence:  NoSequence,
		Codec:         codec,
	}
}

// These let a coordinator build a batch with one allocation. They are the bytes of a
// record besides its key and value, and with them.
const usualOverhead, usualFields = 12, 256

// Build returns a new batch of at least one record. The records take
// consecutive offsets from h.BaseOffset, whatever their own Offset says.
func Build(h Header, records ...Record) Batch {
	baseTimestamp, maxTimestamp := records[0].Timestamp, ids.NoTimestamp
	size := HeaderSize
	for _, r := range records {
		size += usualOverhead + len(r.Key) + len(r.Value)
	}
	b, fields := make(Batch, HeaderSize, size), make([]byte, 0, usualFields)
	for i, r := range records {
		fields = appendFields(fields[:0], r)
		b = appendRecord(b, r.Timestamp-baseTimestamp, int32(i), fields)
		maxTimestamp = max(maxTimestamp, r.Timestamp)
	}
	if h.Codec != None {
		b, _ = compress(make([]byte, HeaderSize), b[HeaderSize:], h.Codec, 0, math.MaxInt)
	}

	attributes := byte(h.Codec)
	if h.Transactional {
		attributes |= transactionalFlag
	}
	if h.Control {
		attributes |= controlFlag
	}
	b.SetBaseOffset(h.BaseOffset)
	b.SetLeaderEpoch(h.LeaderEpoch)
	b[magicAt] = magic
	b.setAttributes(attributes)
	b.putInt32(lastOffsetDeltaAt, int32(len(records)-1))
	b.putInt64(baseTimestampAt, baseTimestamp)
	b.putInt64(maxTimestampAt, maxTimestamp)
	b.putInt64(producerIDAt, int64(h.ProducerID))
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(h.ProducerEpoch))
	b.putInt32(baseSequenceAt, h.BaseSequence)
	b.putInt32(countAt, int32(len(records)))
	b.seal()
	return b
}

// appendRecord appends a record whose key, value and headers are encoded in
// fields.
func appendRecord(dst []byte, timestampDelta int64, offsetDelta int32, fields []byte) []byte {
	var buf [1 + binary.MaxVarintLen64 + binary.MaxVarintLen32]byte
	lead := buf[:1] // A record's attributes are unused.
	lead = binary.AppendVarint(lead, timestampDelta)
	lead = binary.AppendVarint(lead, int64(offsetDelta))
	dst = binary.AppendVarint(dst, int64(len(lead)+len(fields)))
	return append(append(dst, lead...), fields...)
}

func appendFields(dst []byte, r Record) []byte {
	dst = appendNullable(dst, r.Key)
	dst = appendNullable(dst, r.Value)
	dst = binary.AppendVarint(dst, int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = append(binary.AppendVarint(dst, int64(len(h.Key))), h.Key...)
		dst = appendNullable(dst, h.Value)
	}
	return dst
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
