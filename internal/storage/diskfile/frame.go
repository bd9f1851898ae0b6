package diskfile

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A log is a header, in the envelope of a whole file, and then one frame for
// each Append:
//
//	header: magic [4] | version [2] | salt [8] | sealed size [8] | checksum [4]
//	frame:  body size [4] | body checksum [4] | mark [4] | body
//	body:   (record size [uvarint] | record)...
//
// The sealed size is that of the file when Rewrite made it. Those bytes were
// synced before the file had its name, so no crash can have torn them.
//
// The mark is the checksum of the salt, the frame's position and the two fields
// before it. The salt is random, so neither a record's contents nor the stale
// blocks of an earlier file can pass for the start of a frame.
const (
	logHeaderSize   = prefixSize + 16 + checksumSize
	frameHeaderSize = 12
	maxFrameBody    = math.MaxUint32
)

// salt frames the records of one file.
type salt uint64

func (s salt) mark(position int64, fields []byte) uint32 {
	var b [24]byte
	binary.BigEndian.PutUint64(b[0:], uint64(s))
	binary.BigEndian.PutUint64(b[8:], uint64(position))
	copy(b[16:], fields)
	return checksum(b[:])
}

// frame returns records as the frame to write at position.
func (s salt) frame(position int64, records [][]byte) ([]byte, error) {
	size := frameHeaderSize
	for _, record := range records {
		size += binary.MaxVarintLen32 + len(record)
	}
	if int64(size) > maxFrameBody {
		return nil, fmt.Errorf("%d bytes of records are too many for one write", size)
	}
	frame := make([]byte, frameHeaderSize, size)
	for _, record := range records {
		frame = binary.AppendUvarint(frame, uint64(len(record)))
		frame = append(frame, record...)
	}
	body := frame[frameHeaderSize:]
	binary.BigEndian.PutUint32(frame[0:], uint32(len(body)))
	binary.BigEndian.PutUint32(frame[4:], checksum(body))
	binary.BigEndian.PutUint32(frame[8:], s.mark(position, frame[:8]))
	return frame, nil
}

// frameEnd returns where the frame at position claims to end, if one starts there.
func (s salt) frameEnd(data []byte, position int64) (end int64, ok bool) {
	h := data[position:]
	if len(h) < frameHeaderSize || binary.BigEndian.Uint32(h[8:]) != s.mark(position, h[:8]) {
		return 0, false
	}
	return position + frameHeaderSize + int64(binary.BigEndian.Uint32(h)), true
}

// body returns the body of the frame at position, if it is whole and sound.
func (s salt) body(data []byte, position int64) ([]byte, bool) {
	end, ok := s.frameEnd(data, position)
	if !ok || end > int64(len(data)) {
		return nil, false
	}
	body := data[position+frameHeaderSize : end]
	return body, binary.BigEndian.Uint32(data[position+4:]) == checksum(body)
}

// isLast reports whether the unsound frame at position is the last that was
// begun. A later one proves that this one had been synced, so was not torn.
func (s salt) isLast(data []byte, position int64) bool {
	if end, ok := s.frameEnd(data, position); ok {
		return end >= int64(len(data))
	}
	for later := position + frameHeaderSize; later < int64(len(data)); later++ {
		if _, ok := s.frameEnd(data, later); ok {
			return false
		}
	}
	return true
}

// nextRecord splits the first record off a frame's body.
func nextRecord(body []byte) (record, rest []byte, ok bool) {
	size, n := binary.Uvarint(body)
	if n <= 0 || size > uint64(len(body)-n) {
		return nil, nil, false
	}
	body = body[n:]
	return body[:size:size], body[size:], true
}
