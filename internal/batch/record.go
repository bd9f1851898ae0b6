package batch

import (
	"errors"
	"math"
)

// minRecordLength is the least that can follow a record's length: a byte each
// for attributes, timestamp, offset, key length, value length and header count.
const minRecordLength = 6

// anyLength is a limit on a record's length that limits nothing.
const anyLength = math.MaxInt32

// The ways in which the records of a batch can fail to parse.
var (
	errTooFewRecords  = errors.New("the data ends before the stated number of records does")
	errTooManyRecords = errors.New("data is left after the stated number of records")
	errLengthVarint   = errors.New("a record's length is not a valid varint")
	errRecordLayout   = errors.New("a record's fields do not add up to its length")
	errRecordTooLarge = errors.New("a record unpacks to more than the topic's max.decompressed.message.bytes")
)

// rawRecord is a record whose layout has been checked but not taken apart.
type rawRecord struct {
	timestampDelta int64
	offsetDelta    int32
	length         int32
	hasKey         bool
	// The key, value and headers lie at [fieldsAt:end] of the parsed bytes.
	fieldsAt, end int
}

// parse reads the record that starts at body[at:]. It runs for every record
// that is produced, so it only hops from one length to the next.
func (r *rawRecord) parse(body []byte, at int) error {
	length, i := varint(body, at)
	switch {
	case i == failed && len(body)-at >= maxVarintSize:
		return errLengthVarint
	case i == failed || int(length) > len(body)-i:
		return errTooFewRecords
	case length < minRecordLength:
		return errRecordLayout
	}
	r.length, r.end = length, i+int(length)
	body = body[:r.end]

	r.timestampDelta, i = varlong(body, i+1)
	r.offsetDelta, i = varint(body, i)
	r.fieldsAt = i
	length, i = varint(body, i)
	r.hasKey = length >= 0
	length, i = varint(body, skip(i, length))
	headers, i := varint(body, skip(i, length))
	for ; headers > 0 && i != failed; headers-- {
		if length, i = varint(body, i); length < 0 {
			return errRecordLayout
		}
		length, i = varint(body, skip(i, length))
		i = skip(i, length)
	}
	if headers != 0 || i != r.end {
		return errRecordLayout
	}
	return nil
}

// timestamp returns r's timestamp as a consumer of b sees it.
func (b Batch) timestamp(r *rawRecord) int64 {
	if b.LogAppendTime() {
		return b.MaxTimestamp()
	}
	return b.baseTimestamp() + r.timestampDelta
}

// walk calls visit for each record in body, the uncompressed records of b, until
// it returns false.
func (b Batch) walk(body []byte, visit func(r rawRecord) bool) error {
	var r rawRecord
	for range b.Count() {
		if err := r.parse(body, r.end); err != nil {
			return err
		}
		if !visit(r) {
			return nil
		}
	}
	if r.end != len(body) {
		return errTooManyRecords
	}
	return nil
}

// leastSize returns a lower bound on the size of count records that start with
// prefix, or an error if no valid ones can. It lets most compression bombs be
// refused from their first megabyte.
func leastSize(prefix []byte, count, maxRecord int32) (int64, error) {
	var at int64
	for ; count > 0 && at+maxVarintSize <= int64(len(prefix)); count-- {
		length, i := varint(prefix, int(at))
		switch {
		case length < minRecordLength:
			return 0, errRecordLayout
		case length > maxRecord:
			return 0, errRecordTooLarge
		}
		at = int64(i) + int64(length)
	}
	if count == 0 && at < int64(len(prefix)) {
		return 0, errTooManyRecords
	}
	return at + int64(count)*(1+minRecordLength), nil
}

const (
	maxVarintSize = 5

	// failed is the position after a read that failed. Reading there, or past
	// the end, gives 0 and fails again, so a run of reads needs a single check.
	failed = -1
)

// varint returns the 32-bit zigzag integer at b[i:], and the position after it.
// It and varlong are kept small enough to be inlined.
func varint(b []byte, i int) (int32, int) {
	var u uint64
	for shift := uint(0); shift < 32 && uint(i) < uint(len(b)); shift += 7 {
		c := b[i]
		i++
		u |= uint64(c&0x7f) << shift
		if c < 0x80 {
			if u > math.MaxUint32 {
				break
			}
			return int32(u>>1) ^ -int32(u&1), i
		}
	}
	return 0, failed
}

// varlong is varint for 64 bits.
func varlong(b []byte, i int) (int64, int) {
	var u uint64
	for shift := uint(0); shift < 64 && uint(i) < uint(len(b)); shift += 7 {
		c := b[i]
		i++
		u |= uint64(c&0x7f) << shift
		if c < 0x80 {
			if shift == 63 && c > 1 {
				break
			}
			return int64(u>>1) ^ -int64(u&1), i
		}
	}
	return 0, failed
}

// skip returns the position after a field at i. Any negative length is null.
func skip(i int, length int32) int { return i + int(max(length, 0)) }
