package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/pierrec/lz4/v4"
)

// The LZ4 frame is taken apart here, and only its blocks go to the library. The
// library's reader copies through buffers of up to 4 MiB, and takes frames that
// the Java client cannot read.
const (
	lz4Magic = 0x184d2204

	// The bits of the frame's flags.
	lz4Version1          = 0x40
	lz4IndependentBlocks = 0x20
	lz4BlockChecksums    = 0x10
	lz4ContentSize       = 0x08
	lz4ContentChecksum   = 0x04
	lz4Optional          = lz4BlockChecksums | lz4ContentSize | lz4ContentChecksum

	// lz4Stored marks the size of a block that is not compressed.
	lz4Stored = 1 << 31
	// lz4LastLiterals is how many bytes at its end a block must spell out.
	lz4LastLiterals = 5
)

// lz4Frame is the part of a frame that has not been read yet.
type lz4Frame struct {
	rest     []byte
	flags    byte
	maxBlock int
}

// decodeLZ4 appends to dst within its capacity. Like the Java client it reads
// one frame, ignores what follows, and leaves the content's size and checksum
// unchecked; the batch's own checksum covers them.
func decodeLZ4(dst, src []byte) ([]byte, error) {
	f := lz4Frame{rest: src}
	if err := f.readHeader(); err != nil {
		return nil, err
	}
	for {
		block, stored, err := f.readBlock()
		switch {
		case err != nil:
			return nil, err
		case len(block) == 0:
			return dst, nil
		case !stored:
			dst, err = appendLZ4Block(dst, block, f.maxBlock)
		case len(block) > cap(dst)-len(dst):
			err = errNoRoom
		default:
			dst = append(dst, block...)
		}
		if err != nil {
			return dst, err
		}
	}
}

func (f *lz4Frame) readHeader() error {
	if magic, ok := f.uint32(); !ok || magic != lz4Magic || len(f.rest) < 2 {
		return errors.New("it does not start with a frame header")
	}
	f.flags = f.rest[0]
	if f.flags&^lz4Optional != lz4Version1|lz4IndependentBlocks {
		return errors.New("the frame must be of version 1, with independent blocks and no dictionary")
	}
	sizeCode := f.rest[1]
	if sizeCode&^0x30 != 0x40 {
		return errors.New("the frame has no valid block size")
	}
	f.maxBlock = 1 << (8 + 2*(sizeCode>>4))

	size := 2
	if f.flags&lz4ContentSize != 0 {
		size += 8
	}
	if len(f.rest) <= size || f.rest[size] != byte(xxh32(f.rest[:size])>>8) {
		return errors.New("the frame header does not match its checksum")
	}
	f.rest = f.rest[size+1:]
	return nil
}

// readBlock returns the next block, or an empty one at the end of the frame.
func (f *lz4Frame) readBlock() (block []byte, stored bool, err error) {
	word, ok := f.uint32()
	size := int(word &^ lz4Stored)
	switch {
	case !ok, size > len(f.rest), size == 0 && f.flags&lz4ContentChecksum != 0 && len(f.rest) < 4:
		return nil, false, io.ErrUnexpectedEOF
	case size > f.maxBlock:
		return nil, false, errors.New("a block is larger than its frame allows")
	}
	block, f.rest = f.rest[:size], f.rest[size:]
	if size > 0 && f.flags&lz4BlockChecksums != 0 {
		if sum, ok := f.uint32(); !ok || sum != xxh32(block) {
			return nil, false, errors.New("a block does not match its checksum")
		}
	}
	return block, word&lz4Stored != 0, nil
}

func (f *lz4Frame) uint32() (uint32, bool) {
	if len(f.rest) < 4 {
		return 0, false
	}
	v := binary.LittleEndian.Uint32(f.rest)
	f.rest = f.rest[4:]
	return v, true
}

func appendLZ4Block(dst, block []byte, maxBlock int) ([]byte, error) {
	room := dst[len(dst):min(cap(dst), len(dst)+maxBlock)]
	n, err := lz4.UncompressBlock(block, room)
	switch {
	// The library has one error for bad input and for too little room.
	case err != nil && len(room) < maxBlock:
		return dst, errNoRoom
	case err != nil:
		return nil, err
	// The library lets a block end in a match; the reference decoder does not.
	case !bytes.HasSuffix(block, room[max(0, n-lz4LastLiterals):n]):
		return nil, errors.New("a block does not end in literals")
	}
	return dst[:len(dst)+n], nil
}

// lz4Effort follows Kafka, whose default of 9 picks the fast compressor, while
// any other level is one of the thorough compressor's.
func lz4Effort(level int) int {
	if level == 9 || level <= 0 {
		return int(lz4.CCompatFast)
	}
	return min(max(level, int(lz4.CCompatLevel2)), int(lz4.CCompatLevel12))
}

func newLZ4Encoder(effort int) encoder {
	w := lz4.NewWriter(nil)
	must(w.Apply(
		lz4.CompressionLevelOption(lz4.CompressionLevel(effort)),
		lz4.BlockSizeOption(lz4.Block64Kb),
		lz4.ChecksumOption(false)))
	return w
}
