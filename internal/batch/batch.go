// Package batch owns Kafka's record batch format, version 2: it reads and
// builds batches, and judges the ones that producers send.
//
// It touches no disk, socket or clock. Every function is safe for concurrent
// use on batches that are not shared for writing. All that the package keeps
// is scratch memory for the codecs, whose bound is described in scratch.go.
package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Where each header field starts. The checksum covers everything from the
// attributes on, so a broker sets the offset and leader epoch without redoing it.
const (
	baseOffsetAt      = 0
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	baseTimestampAt   = 27
	maxTimestampAt    = 35
	producerIDAt      = 43
	producerEpochAt   = 51
	baseSequenceAt    = 53
	countAt           = 57

	// HeaderSize is the number of bytes before a batch's first record.
	HeaderSize = 61

	// lengthEnd is the number of bytes that the length field does not count.
	lengthEnd = lengthAt + 4
)

// The attributes. All of them lie in the low byte of the 16-bit field.
const (
	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

const magic = 2

// NoSequence is the sequence number of a batch that has no producer id.
const NoSequence int32 = -1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one record batch, laid out as on the wire and on disk. The methods
// that read or set a header field need only the first HeaderSize bytes.
type Batch []byte

// BaseOffset returns the offset that the batch starts at.
func (b Batch) BaseOffset() ids.Offset { return ids.Offset(b.int64At(baseOffsetAt)) }

// LastOffset returns the offset that the batch ends at. It stays the same when
// compaction removes the record that had it.
func (b Batch) LastOffset() ids.Offset { return b.BaseOffset() + ids.Offset(b.lastOffsetDelta()) }

// NextOffset returns the offset that follows the batch.
func (b Batch) NextOffset() ids.Offset { return b.LastOffset() + 1 }

// Size returns the size of the whole batch, as its length field states it.
func (b Batch) Size() int { return lengthEnd + int(b.int32At(lengthAt)) }

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() ids.LeaderEpoch { return ids.LeaderEpoch(b.int32At(leaderEpochAt)) }

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// MaxTimestamp returns the latest timestamp among the records.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID returns the id of the batch's producer; see HasProducer.
func (b Batch) ProducerID() ids.ProducerID { return ids.ProducerID(b.int64At(producerIDAt)) }

// Producer returns the id and epoch of the batch's producer.
func (b Batch) Producer() ids.Producer {
	return ids.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
}

// HasProducer reports whether an idempotent or transactional producer wrote the
// batch. Every negative id stands for none.
func (b Batch) HasProducer() bool { return b.ProducerID() > ids.NoProducerID }

// ProducerEpoch returns the epoch of the batch's producer.
func (b Batch) ProducerEpoch() ids.ProducerEpoch {
	return ids.ProducerEpoch(binary.BigEndian.Uint16(b[producerEpochAt:]))
}

// BaseSequence returns the sequence number at BaseOffset, or NoSequence.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence returns the sequence number at LastOffset, or NoSequence.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() == NoSequence {
		return NoSequence
	}
	return AddSequence(b.BaseSequence(), b.lastOffsetDelta())
}

// AddSequence returns the sequence number n places after sequence. The largest
// int32 is followed by 0.
func AddSequence(sequence, n int32) int32 { return (sequence + n) & math.MaxInt32 }

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// Transactional reports whether the batch belongs to a transaction.
func (b Batch) Transactional() bool { return b.attributes()&transactionalFlag != 0 }

// Control reports whether the batch holds a broker's marker instead of data.
func (b Batch) Control() bool { return b.attributes()&controlFlag != 0 }

// LogAppendTime reports whether MaxTimestamp is the time of the append, which
// then stands for the timestamp of every record.
func (b Batch) LogAppendTime() bool { return b.attributes()&logAppendTimeFlag != 0 }

// SetBaseOffset moves the batch, with all its records, to start at offset.
func (b Batch) SetBaseOffset(offset ids.Offset) { b.putInt64(baseOffsetAt, int64(offset)) }

// SetLeaderEpoch stamps the batch with the epoch of the leader that appends it.
func (b Batch) SetLeaderEpoch(epoch ids.LeaderEpoch) { b.putInt32(leaderEpochAt, int32(epoch)) }

// CheckHeader reports whether b starts with a header that a log could hold. It
// makes Size and the offsets safe to use for walking a segment.
func (b Batch) CheckHeader() error {
	switch {
	case len(b) < HeaderSize:
		return fmt.Errorf("batch header is cut off after %d of %d bytes", len(b), HeaderSize)
	case b[magicAt] != magic:
		return fmt.Errorf("batch has format version %d, not %d", b[magicAt], magic)
	case b.Size() < HeaderSize:
		return fmt.Errorf("batch states a size of %d bytes, less than its header", b.Size())
	case b.lastOffsetDelta() < 0:
		return fmt.Errorf("batch ends %d offsets before it starts", -int64(b.lastOffsetDelta()))
	}
	return nil
}

// NextCandidate returns how many bytes at the head of data cannot begin a batch.
func NextCandidate(data []byte) int {
	rest := data[min(magicAt, len(data)):]
	if i := bytes.IndexByte(rest, magic); i >= 0 {
		return i
	}
	return len(rest)
}

// Verify reports whether b is exactly one whole batch that matches its checksum.
func (b Batch) Verify() error {
	if err := b.CheckHeader(); err != nil {
		return err
	}
	if len(b) != b.Size() {
		return fmt.Errorf("batch states a size of %d bytes but has %d", b.Size(), len(b))
	}
	if stored, computed := b.storedChecksum(), b.checksum(); stored != computed {
		return fmt.Errorf("batch states checksum %08x but its contents give %08x", stored, computed)
	}
	return nil
}

func (b Batch) attributes() byte       { return b[attributesAt+1] }
func (b Batch) lastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }
func (b Batch) baseTimestamp() int64   { return b.int64At(baseTimestampAt) }
func (b Batch) storedChecksum() uint32 { return binary.BigEndian.Uint32(b[checksumAt:]) }
func (b Batch) checksum() uint32       { return crc32.Checksum(b[attributesAt:], castagnoli) }

func (b Batch) setAttributes(a byte) { b[attributesAt], b[attributesAt+1] = 0, a }

// seal makes the length and the checksum agree with the contents.
func (b Batch) seal() {
	b.putInt32(lengthAt, int32(len(b)-lengthEnd))
	binary.BigEndian.PutUint32(b[checksumAt:], b.checksum())
}

func (b Batch) int32At(at int) int32     { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64     { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }
