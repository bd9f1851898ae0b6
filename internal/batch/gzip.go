package batch

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b\x08"

// decodeGzip reads one member after another, and ignores whatever else follows.
func (s *scratch) decodeGzip(src []byte) ([]byte, error) {
	s.gzipInput.Reset(src)
	defer s.gzipInput.Reset(nil)
	dst := s.buf[:0]
	for {
		if err := s.gzip.Reset(&s.gzipInput); err != nil {
			return nil, err
		}
		s.gzip.Multistream(false)
		var err error
		if dst, err = s.appendGzipMember(dst); err != nil {
			return dst, err
		}
		if rest := src[len(src)-s.gzipInput.Len():]; !bytes.HasPrefix(rest, []byte(gzipMagic)) {
			return dst, nil
		}
	}
}

func (s *scratch) appendGzipMember(dst []byte) ([]byte, error) {
	for len(dst) < cap(dst) {
		n, err := s.gzip.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		if errors.Is(err, io.EOF) {
			return dst, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, errNoRoom
}

// gzipEffort is the level itself, but for Kafka's -1, which is zlib's 6.
func gzipEffort(level int) int {
	if level < gzip.BestSpeed {
		return 6
	}
	return min(level, gzip.BestCompression)
}

func newGzipEncoder(effort int) encoder {
	w, err := gzip.NewWriterLevel(nil, effort)
	must(err)
	return w
}
