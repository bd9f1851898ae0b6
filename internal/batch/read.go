package batch

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Record is one record of a batch. A nil key or value is Kafka's null, which
// differs from an empty one.
type Record struct {
	Offset    ids.Offset
	Timestamp int64
	Key       []byte
	Value     []byte
	Headers   []RecordHeader
}

// RecordHeader is one of a record's headers.
type RecordHeader struct {
	Key   string
	Value []byte
}

// Records returns the records of a whole batch. They share no memory with it.
func (b Batch) Records() ([]Record, error) {
	var records []Record
	err := b.read(func(r rawRecord, body []byte) bool {
		record := Record{Offset: b.offset(&r), Timestamp: b.timestamp(&r)}
		record.setFields(bytes.Clone(body[r.fieldsAt:r.end]))
		records = append(records, record)
		return true
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// Each lends the records of a whole batch to visit, until that fails.
func (b Batch) Each(visit func(Record) error) error {
	var failure error
	err := b.read(func(r rawRecord, body []byte) bool {
		record := Record{Offset: b.offset(&r), Timestamp: b.timestamp(&r)}
		record.setFields(body[r.fieldsAt:r.end])
		failure = visit(record)
		return failure == nil
	})
	return cmp.Or(failure, err)
}

// FirstAtOrAfter returns the offset and timestamp of the first record of a whole
// batch whose timestamp is at least timestamp and whose offset is at least from.
func (b Batch) FirstAtOrAfter(timestamp int64, from ids.Offset) (offset ids.Offset, ts int64, found bool, err error) {
	if b.MaxTimestamp() >= timestamp && b.LastOffset() >= from {
		err = b.read(func(r rawRecord, _ []byte) bool {
			offset, ts = b.offset(&r), b.timestamp(&r)
			found = ts >= timestamp && offset >= from
			return !found
		})
	}
	if !found {
		return ids.NoOffset, ids.NoTimestamp, false, err
	}
	return offset, ts, true, nil
}

// read is walk for a stored batch, compressed or not. The body is only lent.
func (b Batch) read(visit func(r rawRecord, body []byte) bool) error {
	body, s, err := b.unpack(anyLength, new(Allowance))
	if err == nil {
		defer s.release()
		err = b.walk(body, func(r rawRecord) bool { return visit(r, body) })
	}
	if err != nil {
		return fmt.Errorf("read the batch at offset %d: %w", b.BaseOffset(), err)
	}
	return nil
}

func (b Batch) offset(r *rawRecord) ids.Offset { return b.BaseOffset() + ids.Offset(r.offsetDelta) }

// setFields takes apart a key, value and headers that parse has checked.
func (r *Record) setFields(fields []byte) {
	var i int
	r.Key, i = nullable(fields, i)
	r.Value, i = nullable(fields, i)
	count, i := varint(fields, i)
	for range count {
		var key, value []byte
		key, i = nullable(fields, i)
		value, i = nullable(fields, i)
		r.Headers = append(r.Headers, RecordHeader{Key: string(key), Value: value})
	}
}

func nullable(b []byte, i int) ([]byte, int) {
	length, i := varint(b, i)
	if length < 0 {
		return nil, i
	}
	end := skip(i, length)
	return b[i:end:end], end
}
