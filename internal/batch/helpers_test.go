package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	now  int64 = 1_700_000_000_000
	hour       = int64(time.Hour / time.Millisecond)
)

var allCodecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}

// defaultRules returns the rules of a topic with Kafka's default settings.
func defaultRules() *Rules {
	return &Rules{
		MaxBytes:           1<<20 + 12,
		TimestampBeforeMax: math.MaxInt64,
		TimestampAfterMax:  hour,
		GzipLevel:          -1,
		LZ4Level:           9,
		ZstdLevel:          3,
	}
}

// textRecords returns records whose values are JSON-like text of the given size.
func textRecords(count, size int) []Record {
	records := make([]Record, count)
	for i := range records {
		var value []byte
		for n := i; len(value) < size; n += count {
			value = fmt.Appendf(value, `{"id":%d,"user":"u%x","state":"active"}`, n, uint32(n)*2654435761)
		}
		records[i] = Record{Timestamp: now + int64(i/50), Value: value[:size]}
	}
	return records
}

// bodyOf returns the uncompressed encoding of records.
func bodyOf(records ...Record) []byte { return Build(Anonymous(None), records...)[HeaderSize:] }

// around returns a batch that claims count records and holds payload, unexamined.
func around(codec Codec, count int32, payload []byte) Batch {
	b := slices.Concat(Build(Anonymous(None), Record{Timestamp: now})[:HeaderSize], payload)
	return edited(b, func(b Batch) {
		b.setAttributes(byte(codec))
		b.putInt32(countAt, count)
		b.putInt32(lastOffsetDeltaAt, count-1)
	})
}

// packed is around for a body that still has to be compressed.
func packed(codec Codec, count int32, body []byte) Batch {
	payload, _ := compress(nil, body, codec, 0, math.MaxInt)
	return around(codec, count, payload)
}

// edited returns a changed copy of b with a length and checksum that match.
func edited(b Batch, edit func(Batch)) Batch {
	b = slices.Clone(b)
	edit(b)
	b.seal()
	return b
}

// varints encodes a run of integers, from which tests spell records by hand.
func varints(values ...int64) []byte {
	var b []byte
	for _, v := range values {
		b = binary.AppendVarint(b, v)
	}
	return b
}

func written(w io.WriteCloser, to *bytes.Buffer, data []byte) []byte {
	_, err := w.Write(data)
	must(err)
	must(w.Close())
	return to.Bytes()
}

func gzipMember(data []byte) []byte {
	var out bytes.Buffer
	return written(gzip.NewWriter(&out), &out, data)
}

func lz4Stream(data []byte, options ...lz4.Option) []byte {
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	must(w.Apply(options...))
	return written(w, &out, data)
}

// lz4ByHand returns a frame with the given descriptor and one compressed block.
func lz4ByHand(flags, sizeCode byte, block []byte) []byte {
	frame := binary.LittleEndian.AppendUint32(nil, lz4Magic)
	frame = append(frame, flags, sizeCode, byte(xxh32([]byte{flags, sizeCode})>>8))
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(block)))
	return append(append(frame, block...), 0, 0, 0, 0)
}

func zstdSized(data []byte) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithSingleSegment(true), zstd.WithEncoderConcurrency(1))
	must(err)
	return w.EncodeAll(data, nil)
}

// zstdUnsized returns a frame with no content size, as the Java client writes:
// data as it is, then a run of zeros, which takes 4 bytes for each 128 KiB.
func zstdUnsized(windowLog byte, data []byte, zeros int) []byte {
	const raw, run, maxBlock = 0, 1, 128 << 10
	frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3}
	block := func(kind, size int, content ...byte) {
		header := size<<3 | kind<<1
		frame = append(append(frame, byte(header), byte(header>>8), byte(header>>16)), content...)
	}
	for chunk := range slices.Chunk(data, maxBlock) {
		block(raw, len(chunk), chunk...)
	}
	for ; zeros > 0; zeros -= maxBlock {
		block(run, min(zeros, maxBlock), 0)
	}
	return append(frame, 1, 0, 0) // An empty last block.
}

// zeroValue returns a small, valid zstd batch of one record with size zeros for
// its value.
func zeroValue(size int) Batch {
	lead := varints(0, 0, 0, -1, int64(size))
	// The last zero is the count of headers.
	return around(Zstd, 1, zstdUnsized(21, append(varints(int64(len(lead)+size+1)), lead...), size+1))
}

func snappyBlock(data []byte) []byte { return s2.EncodeSnappy(nil, data) }

// decodeWithKmsg reads b as franz-go does, as a check on this package's reading.
func decodeWithKmsg(b Batch) (kmsg.RecordBatch, []kmsg.Record, error) {
	var header kmsg.RecordBatch
	if err := header.ReadFrom(b); err != nil {
		return header, nil, err
	}
	body, err := kgo.DefaultDecompressor().Decompress(header.Records, kgo.CompressionCodecType(b.Codec()))
	if err != nil {
		return header, nil, err
	}
	records, err := parseWithKmsg(body)
	return header, records, err
}

func parseWithKmsg(body []byte) ([]kmsg.Record, error) {
	var records []kmsg.Record
	for len(body) > 0 {
		length, n := binary.Varint(body)
		if n <= 0 || length < 0 || length > int64(len(body)-n) {
			return nil, fmt.Errorf("record %d has a bad length", len(records))
		}
		var r kmsg.Record
		if err := r.ReadFrom(body[:n+int(length)]); err != nil {
			return nil, fmt.Errorf("record %d: %w", len(records), err)
		}
		records, body = append(records, r), body[n+int(length):]
	}
	return records, nil
}
