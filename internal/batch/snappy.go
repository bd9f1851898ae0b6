package batch

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Snappy comes as one raw block, or in the framing of the Java library, xerial:
// a header, then blocks that each have their size in front.
const (
	xerialMagic = "\x82SNAPPY\x00"
	// xerialHeader adds the writer's version and the oldest that can read it.
	xerialHeader    = xerialMagic + "\x00\x00\x00\x01" + "\x00\x00\x00\x01"
	xerialBlockSize = 32 << 10

	// maxSnappyRatio rounds up the format's best: 64 bytes from 3.
	maxSnappyRatio = 22
)

func isXerial(src []byte) bool {
	return len(src) >= len(xerialHeader) && bytes.HasPrefix(src, []byte(xerialMagic))
}

// decodeSnappy appends to dst within its capacity.
func decodeSnappy(dst, src []byte) ([]byte, error) {
	if !isXerial(src) {
		return appendSnappyBlock(dst, src)
	}
	// The Java library takes a cut-off size for the end of the stream.
	for len(src) >= 4 {
		// Streams may be joined end to end.
		if isXerial(src) {
			src = src[len(xerialHeader):]
			continue
		}
		size := binary.BigEndian.Uint32(src)
		src = src[4:]
		if int64(size) > int64(len(src)) {
			return nil, io.ErrUnexpectedEOF
		}
		var err error
		if dst, err = appendSnappyBlock(dst, src[:size]); err != nil {
			return dst, err
		}
		src = src[size:]
	}
	return dst, nil
}

func appendSnappyBlock(dst, block []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return nil, err
	case size/maxSnappyRatio > len(block):
		return nil, snappy.ErrCorrupt
	case size > cap(dst)-len(dst):
		return dst, errNoRoom
	}
	// The faster Decode also takes the extensions of S2, which no client can read.
	if _, err := snappy.DecodeStrict(dst[len(dst):], block); err != nil {
		return nil, err
	}
	return dst[:len(dst)+size], nil
}

func statedSnappySize(src []byte) int64 {
	size, err := snappy.DecodedLen(src)
	if err != nil || isXerial(src) {
		return 0
	}
	return int64(size)
}

// snappyEncoder writes xerial framing, one whole stream for each Write.
type snappyEncoder struct {
	w     io.Writer
	block []byte
}

func newSnappyEncoder(int) encoder {
	return &snappyEncoder{block: make([]byte, 4+s2.MaxEncodedLen(xerialBlockSize))}
}

func (e *snappyEncoder) Reset(w io.Writer) { e.w = w }

func (e *snappyEncoder) Write(p []byte) (int, error) {
	if _, err := io.WriteString(e.w, xerialHeader); err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(p, xerialBlockSize) {
		size := len(s2.EncodeSnappy(e.block[4:], chunk))
		binary.BigEndian.PutUint32(e.block, uint32(size))
		if _, err := e.w.Write(e.block[:4+size]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (e *snappyEncoder) Close() error { return nil }
