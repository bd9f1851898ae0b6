package batch

import (
	"errors"
	"math"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxZstdWindow is the most that the reference decoder, which most clients
	// use, takes by default. It costs no memory here: the output is the window.
	maxZstdWindow = 1 << 27
	// zstdWindow is what the batches written here make their readers allocate.
	zstdWindow = 1 << 20
)

func (s *scratch) decodeZstd(src []byte) ([]byte, error) {
	if s.zstd == nil {
		var err error
		s.zstd, err = zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxZstdWindow),
			zstd.WithDecodeAllCapLimit(true))
		must(err)
	}
	dst, err := s.zstd.DecodeAll(src, s.buf[:0])
	// A frame without a window of its own has its whole content for one.
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || err != nil && statedZstdSize(src) > maxZstdWindow {
		return dst, errNoRoom
	}
	return dst, err
}

func statedZstdSize(src []byte) int64 {
	var h zstd.Header
	if h.Decode(src) != nil {
		return 0
	}
	return int64(min(h.FrameContentSize, math.MaxInt64))
}

// zstdEffort picks the nearest of the library's four levels.
func zstdEffort(level int) int {
	if level == 0 {
		return int(zstd.SpeedDefault)
	}
	return int(zstd.EncoderLevelFromZstd(level))
}

func newZstdEncoder(effort int) encoder {
	w, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.EncoderLevel(effort)),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(zstdWindow),
		zstd.WithEncoderCRC(false))
	must(err)
	return w
}
