package journal

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
)

// A journal file is a header and then frames. Each begins at a block boundary,
// so that a write never touches a block that holds something committed.
//
// The header is a checksum (4 bytes), the magic (4), the format version (4), the
// lap (8) and the salt (8). A frame is a checksum (4), the length of its entries
// (4), the lap and salt again, and the entries.
const (
	blockSize       = 4096
	magic           = "ODJN"
	version         = 1
	headerSize      = 28
	frameHeaderSize = 24
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header begins one use of a file.
type header struct {
	lap uint64
	// salt is random. It tells this lap's frames from those of earlier laps,
	// and from anything that a client put in a record to look like one.
	salt uint64
}

func (h header) put(b []byte) {
	binary.BigEndian.PutUint64(b, h.lap)
	binary.BigEndian.PutUint64(b[8:], h.salt)
}

func headerAt(b []byte) header {
	return header{lap: binary.BigEndian.Uint64(b), salt: binary.BigEndian.Uint64(b[8:])}
}

func (h header) encode() []byte {
	b := make([]byte, blockSize)
	copy(b[4:], magic)
	binary.BigEndian.PutUint32(b[8:], version)
	h.put(b[12:])
	binary.BigEndian.PutUint32(b, crc32.Checksum(b[4:headerSize], castagnoli))
	return b
}

// decodeHeader returns the header of a file, or the copy in its first frame if
// the header is damaged. It is not ok for a file that has neither.
func decodeHeader(path string, b []byte) (h header, ok bool, err error) {
	if len(b) < blockSize+frameHeaderSize {
		return h, false, nil
	}
	if string(b[4:8]) != magic || binary.BigEndian.Uint32(b) != crc32.Checksum(b[4:headerSize], castagnoli) {
		h = headerAt(b[blockSize+8:])
		_, ok = decodeFrame(b[blockSize:], h)
		return h, ok, nil
	}
	if found := binary.BigEndian.Uint32(b[8:]); found > version {
		return h, false, &diskfile.NewerError{Path: path, Version: uint16(min(found, math.MaxUint16)), Supported: version}
	}
	return headerAt(b[12:]), true, nil
}

// Frame collects entries that become durable together. The zero Frame is empty.
type Frame struct {
	buf []byte // room for the frame's header, then the entries
}

// Len returns the size of the entries.
func (f *Frame) Len() int { return max(len(f.buf)-frameHeaderSize, 0) }

// Reset empties the frame and keeps its memory.
func (f *Frame) Reset() { f.buf = f.buf[:0] }

// Add adds a copy of a batch that has its offsets.
//
// An entry is the topic's name (a 2-byte length and the text), its id (16), the
// partition (4), and the batch (a 4-byte length and the bytes).
func (f *Frame) Add(id ids.Partition, b batch.Batch) {
	if len(f.buf) == 0 {
		f.buf = append(f.buf, make([]byte, frameHeaderSize)...)
	}
	f.buf = kbin.AppendString(f.buf, id.Topic)
	f.buf = kbin.AppendUuid(f.buf, id.TopicID)
	f.buf = kbin.AppendInt32(f.buf, id.Index)
	f.buf = kbin.AppendBytes(f.buf, b)
}

// Forget cancels every earlier entry of a partition. It is an entry with no batch.
func (f *Frame) Forget(id ids.Partition) { f.Add(id, nil) }

// seal returns the frame as whole blocks.
func (f *Frame) seal(h header) []byte {
	binary.BigEndian.PutUint32(f.buf[4:], uint32(f.Len()))
	h.put(f.buf[8:])
	binary.BigEndian.PutUint32(f.buf, crc32.Checksum(f.buf[4:], castagnoli))
	n := len(f.buf)
	sealed := append(f.buf, make([]byte, roundUp(n)-n)...) //nolint:gocritic // f.buf is cut back below
	f.buf = sealed[:n]
	return sealed
}

func roundUp(n int) int { return (n + blockSize - 1) &^ (blockSize - 1) }

// decodeFrame returns the entries of the frame at the head of b, if there is one.
func decodeFrame(b []byte, h header) (entries []byte, ok bool) {
	if len(b) < frameHeaderSize || headerAt(b[8:]) != h {
		return nil, false
	}
	end := frameHeaderSize + int64(binary.BigEndian.Uint32(b[4:]))
	if end > int64(len(b)) || binary.BigEndian.Uint32(b) != crc32.Checksum(b[4:end], castagnoli) {
		return nil, false
	}
	return b[frameHeaderSize:end], true
}

// decodeEntries calls each for every entry; b is empty for a Forget.
func decodeEntries(entries []byte, each func(id ids.Partition, b batch.Batch)) error {
	for r := (kbin.Reader{Src: entries}); len(r.Src) > 0; {
		id := ids.Partition{Topic: r.String(), TopicID: r.Uuid(), Index: r.Int32()}
		b := batch.Batch(r.Bytes())
		if err := r.Complete(); err != nil {
			return err
		}
		if len(b) > 0 {
			if err := b.Verify(); err != nil {
				return err
			}
		}
		each(id, b)
	}
	return nil
}
