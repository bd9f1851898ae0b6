package batch

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"sync"
)

// Codec is a way to compress a batch's records.
type Codec int8

// The codecs, by their numbers in a batch's attributes.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// String returns the name that producers' settings give the codec.
func (c Codec) String() string {
	names := [...]string{"none", "gzip", "snappy", "lz4", "zstd"}
	if c < None || c > Zstd {
		return "codec " + strconv.Itoa(int(c))
	}
	return names[c]
}

var (
	errUnpacksTooLarge = fmt.Errorf("it unpacks to more than the limit of %d bytes: send smaller batches", MaxUnpackedBytes)

	// errNoRoom is a decoder's way to ask for a larger buffer. It comes with as
	// much as the decoder had unpacked.
	errNoRoom = errors.New("the buffer is too small")
)

// codecError says that compressed data is not what its codec writes.
type codecError struct {
	codec Codec
	cause error
}

func (e *codecError) Error() string {
	return fmt.Sprintf("its %v data is invalid: %v", e.codec, e.cause)
}

// unpack returns b's records uncompressed. They last until s is released. A
// record longer than maxRecord is no reason to try a larger buffer.
func (b Batch) unpack(maxRecord int32, allowance *Allowance) (body []byte, s *scratch, err error) {
	packed := b[HeaderSize:]
	if b.Codec() == None {
		return packed, nil, nil
	}
	if err := allowance.check(); err != nil {
		return nil, nil, err
	}
	size, wasted := int64(len(packed)), int64(0)
	if size <= ordinaryBytes {
		if body, s, size, err = b.tryUnpack(size, maxRecord, allowance.Done, &wasted); size == 0 {
			allowance.spent.Add(wasted + int64(len(body)))
			return body, s, err
		}
	}

	// The first attempt is charged only now, or those of many batches at once could leave none its turn.
	if allowance.Turn != nil {
		allowance.Turn.Lock()
		defer allowance.Turn.Unlock()
	}
	for err = allowance.check(); err == nil && size > 0; {
		body, s, size, err = b.tryUnpack(size, maxRecord, allowance.Done, &wasted)
	}
	allowance.spent.Add(wasted + int64(len(body)))
	return body, s, err
}

// tryUnpack unpacks b into a buffer of at least size bytes. If that is too small it returns
// only the size to try next, which is otherwise 0. An attempt that fails adds to wasted.
func (b Batch) tryUnpack(size int64, maxRecord int32, done <-chan struct{}, wasted *int64) (body []byte, s *scratch, next int64, err error) {
	if s, err = acquire(size, done); err != nil {
		return nil, nil, 0, err
	}
	codec, packed := b.Codec(), b[HeaderSize:]
	if body, err = s.decode(codec, packed); err == nil {
		return body, s, 0, nil
	}
	defer s.release()
	// A decoder that fails does not say how far it got.
	*wasted += int64(len(s.buf))
	if !errors.Is(err, errNoRoom) {
		return nil, nil, 0, &codecError{codec: codec, cause: err}
	}
	if next, err = leastSize(body, b.Count(), maxRecord); err != nil {
		return nil, nil, 0, err
	}
	return nil, nil, max(next, statedSize(codec, packed), int64(len(s.buf))+1), nil
}

// decode unpacks src into s.buf. Each decoder takes what the Java client's takes,
// since that is what decides in Kafka, and what must read the batch later.
func (s *scratch) decode(codec Codec, src []byte) ([]byte, error) {
	switch codec {
	case Gzip:
		return s.decodeGzip(src)
	case Snappy:
		return decodeSnappy(s.buf[:0], src)
	case LZ4:
		return decodeLZ4(s.buf[:0], src)
	case Zstd:
		return s.decodeZstd(src)
	default:
		return nil, errors.New("there is no such codec")
	}
}

// statedSize returns the size that src claims to unpack to at least, or 0.
func statedSize(codec Codec, src []byte) int64 {
	switch codec {
	case Snappy:
		return statedSnappySize(src)
	case Zstd:
		return statedZstdSize(src)
	default:
		return 0
	}
}

// encoder is a compressing stream that can be used again.
type encoder interface {
	io.WriteCloser
	Reset(w io.Writer)
}

// maxEffort is the highest of the small numbers that the codecs' levels map to.
const maxEffort = 12

var (
	// encoders holds idle encoders by codec and effort.
	encoders [Zstd + 1][maxEffort + 1]sync.Pool
	// encoding bounds the encoders in use. Each holds megabytes, and more of
	// them than there are processors would finish no sooner.
	encoding = make(chan struct{}, runtime.GOMAXPROCS(0))
)

// compress appends src to dst, compressed at one of Kafka's levels, where 0 is
// the codec's default. It gives up as soon as the result would exceed limit.
func compress(dst, src []byte, codec Codec, level, limit int) (out []byte, fits bool) {
	var effort int
	var newEncoder func(effort int) encoder
	w := &limitedBuffer{bytes: dst, limit: limit}
	switch codec {
	case None:
		_, err := w.Write(src)
		return w.bytes, err == nil
	case Gzip:
		effort, newEncoder = gzipEffort(level), newGzipEncoder
	case Snappy:
		newEncoder = newSnappyEncoder
	case LZ4:
		effort, newEncoder = lz4Effort(level), newLZ4Encoder
	case Zstd:
		effort, newEncoder = zstdEffort(level), newZstdEncoder
	}

	encoding <- struct{}{}
	defer func() { <-encoding }()
	pool := &encoders[codec][effort]
	e, ok := pool.Get().(encoder)
	if !ok {
		e = newEncoder(effort)
	}
	e.Reset(w)
	// An encoder fails only when its destination does.
	if _, err := e.Write(src); err != nil || e.Close() != nil {
		return nil, false
	}
	out, w.bytes = w.bytes, nil // The idle encoder still points at w.
	pool.Put(e)
	return out, true
}

// limitedBuffer refuses to grow past its limit.
type limitedBuffer struct {
	bytes []byte
	limit int
}

func (w *limitedBuffer) Write(p []byte) (int, error) {
	if len(p) > w.limit-len(w.bytes) {
		return 0, errNoRoom
	}
	w.bytes = append(w.bytes, p...)
	return len(p), nil
}

// must panics if a codec's library refuses options that this package chose.
func must(err error) {
	if err != nil {
		panic("batch: bad codec options: " + err.Error())
	}
}
