package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in an encoded batch, and bits of its attributes.
const (
	lengthAt        = 8
	magicAt         = 16
	checksumAt      = 17
	attributesAt    = 21
	batchHeaderSize = 61

	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// t0 is the base of the tests' timestamps: past, but far from any retention limit.
var t0 = time.Now().Add(-10 * time.Minute).UnixMilli()

type record struct {
	timestamp  int64
	key, value []byte
	headers    []kmsg.Header
}

// A batch is a record batch whose length and checksum are yet to be computed.
// Its methods return changed copies.
type batch kmsg.RecordBatch

// batchOf is the uncompressed batch that a producer without an id would send.
func batchOf(records ...record) batch {
	b := batch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: records[0].timestamp, MaxTimestamp: records[0].timestamp,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
	}
	for i, r := range records {
		b.MaxTimestamp = max(b.MaxTimestamp, r.timestamp)
		b.Records = append(b.Records, encodeRecord(kmsg.Record{
			TimestampDelta64: r.timestamp - b.FirstTimestamp, OffsetDelta: int32(i), Key: r.key, Value: r.value, Headers: r.headers,
		})...)
	}
	return b
}

func encodeRecord(r kmsg.Record) []byte {
	r.Length = int32(len(r.AppendTo(nil)) - 1) // A length of zero takes one byte.
	return r.AppendTo(nil)
}

// stamped is a batch with one keyed record for each timestamp.
func stamped(timestamps ...int64) batch {
	records := make([]record, len(timestamps))
	for i, ts := range timestamps {
		records[i] = record{timestamp: ts, key: fmt.Appendf(nil, "key %d", i), value: fmt.Appendf(nil, "value %d", i)}
	}
	return batchOf(records...)
}

// counted is a batch of n records.
func counted(n int) batch { return stamped(slices.Repeat([]int64{t0}, n)...) }

// sized is a batch of one record that takes exactly size bytes.
func sized(size int, timestamp int64) batch {
	const mostOverhead = batchHeaderSize + 16
	for n := max(size-mostOverhead, 0); n < size; n++ {
		if b := batchOf(record{timestamp: timestamp, value: make([]byte, n)}); batchHeaderSize+len(b.Records) == size {
			return b
		}
	}
	panic(fmt.Sprintf("no batch of one record takes %d bytes", size))
}

func (b batch) with(change func(*batch)) batch {
	b.Records = slices.Clone(b.Records)
	change(&b)
	return b
}

func (b batch) from(p producer, sequence int32) batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence
	return b
}

func (b batch) compressed(with codec) batch {
	b.Attributes |= with.id
	b.Records = with.compress(b.Records)
	return b
}

// storedAt is the batch as a fetch returns it from a partition's first leader epoch.
func (b batch) storedAt(offset int64) batch {
	b.FirstOffset, b.PartitionLeaderEpoch = offset, 0
	return b
}

func (b batch) bytes() []byte {
	encoded := (*kmsg.RecordBatch)(&b).AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// decodeBatches returns the whole batches of a record set, whose checksums it
// verifies. Like a consumer, it ignores a last batch that is cut short.
func (c *client) decodeBatches(set []byte) []batch {
	c.Helper()
	var batches []batch
	for len(set) >= batchHeaderSize {
		size := lengthAt + 4 + int(binary.BigEndian.Uint32(set[lengthAt:]))
		if size > len(set) {
			break
		}
		var b kmsg.RecordBatch
		if err := b.ReadFrom(set[:size]); err != nil {
			c.Fatalf("decode a batch: %v", err)
		}
		if !bytes.Equal(batch(b).bytes(), set[:size]) {
			c.Errorf("the batch at offset %d has a wrong checksum", b.FirstOffset)
		}
		b.Length, b.CRC = 0, 0
		batches, set = append(batches, batch(b)), set[size:]
	}
	return batches
}

// recordsOf returns the records of an uncompressed batch.
func (c *client) recordsOf(b batch) (records []kmsg.Record) {
	c.Helper()
	for rest := b.Records; len(rest) > 0; {
		length, n := binary.Varint(rest)
		var r kmsg.Record
		require(c, "decode a record", r.ReadFrom(rest[:n+int(length)]), nil)
		records, rest = append(records, r), rest[n+int(length):]
	}
	return records
}

// decompressed undoes compressed.
func (c *client) decompressed(b batch) batch {
	c.Helper()
	plain, err := codecs[b.Attributes&codecBits].decompress(b.Records)
	if err != nil {
		c.Fatalf("decompress the batch at offset %d: %v", b.FirstOffset, err)
	}
	b.Attributes, b.Records = b.Attributes&^codecBits, plain
	return b
}

type codec struct {
	name       string // as in compression.type
	id         int16
	compress   func([]byte) []byte
	decompress func([]byte) ([]byte, error)
}

var (
	uncompressed = codec{"uncompressed", 0, bytes.Clone, func(b []byte) ([]byte, error) { return b, nil }}
	gzipCodec    = codec{"gzip", 1, streamed(gzip.NewWriter), func(b []byte) ([]byte, error) {
		r, err := gzip.NewReader(bytes.NewReader(b))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	}}
	snappyCodec = codec{"snappy", 2, func(b []byte) []byte { return snappy.Encode(nil, b) }, xerial.Decode}
	xerialCodec = codec{"xerial", 2, func(b []byte) []byte { return xerial.Encode(nil, b) }, xerial.Decode}
	lz4Codec    = codec{"lz4", 3, streamed(lz4.NewWriter), func(b []byte) ([]byte, error) {
		return io.ReadAll(lz4.NewReader(bytes.NewReader(b)))
	}}
	zstdCodec = codec{"zstd", 4, func(b []byte) []byte { return zstd.EncodeTo(nil, b) }, func(b []byte) ([]byte, error) {
		return zstd.DecodeTo(nil, b)
	}}

	// codecs is indexed by id.
	codecs = []codec{uncompressed, gzipCodec, snappyCodec, lz4Codec, zstdCodec}
	// encodings is every way in which producers send records.
	encodings = append(slices.Clone(codecs), xerialCodec)
)

func streamed[W io.WriteCloser](newWriter func(io.Writer) W) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := newWriter(&out)
		if err := errors.Join(second(w.Write(plain)), w.Close()); err != nil {
			panic(err)
		}
		return out.Bytes()
	}
}
