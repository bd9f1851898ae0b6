// Package records reads and writes a topic's records for a person or a script, and has
// the JSON in which any record can be written down.
//
// It touches only the cluster of the client that it is given. Each call has connections
// of its own, and no goroutine outlives it.
package records

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// AnyPartition is the Partition of a record that is to go where its key sends it.
const AnyPartition = -1

// MaxTimestamp is the last that kgo can write, since it counts nanoseconds.
const MaxTimestamp = math.MaxInt64 / int64(time.Millisecond)

// JSON is a record as it is written down.
type JSON struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp *int64 `json:"timestamp"` // in milliseconds
	pair
	Headers []pair `json:"headers"`
}

// pair has each of its two parts in one field: a string if it is UTF-8, null if there is
// none, and otherwise base64.
type pair struct {
	Key         json.RawMessage `json:"key,omitempty"`
	KeyBase64   *string         `json:"key_base64,omitempty"`
	Value       json.RawMessage `json:"value,omitempty"`
	ValueBase64 *string         `json:"value_base64,omitempty"`
}

// ToJSON loses nothing of a record's key, value, headers and time.
func ToJSON(r *kgo.Record) JSON {
	j := JSON{
		Topic: r.Topic, Partition: &r.Partition, Offset: r.Offset, Timestamp: new(r.Timestamp.UnixMilli()),
		pair: pairOf(r.Key, r.Value), Headers: make([]pair, len(r.Headers)),
	}
	for i, h := range r.Headers {
		j.Headers[i] = pairOf([]byte(h.Key), h.Value)
	}
	return j
}

func pairOf(key, value []byte) (p pair) {
	p.Key, p.KeyBase64 = encode(key)
	p.Value, p.ValueBase64 = encode(value)
	return p
}

func encode(data []byte) (text json.RawMessage, coded *string) {
	switch {
	case data == nil:
		return json.RawMessage("null"), nil
	case !utf8.Valid(data):
		return nil, new(base64.StdEncoding.EncodeToString(data))
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(data)) // a string cannot fail
	return quoted.Bytes(), nil
}

// FromJSON is the inverse of ToJSON, but for the topic and the offset. Only the value is required.
// A key or value that is JSON other than a string or null stands for its own text.
func FromJSON(line []byte) (*kgo.Record, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("it is not UTF-8; other bytes go in key_base64 or value_base64")
	}
	var j JSON
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&j); err != nil {
		// Wrapped, an unexpected EOF would pass for a broker that hung up.
		return nil, errors.New(`want a record on each line, such as {"key":"k","value":"v"}: ` + err.Error())
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows the record; want one on each line")
	}
	return j.record()
}

func (j JSON) record() (r *kgo.Record, err error) {
	r = &kgo.Record{Partition: AnyPartition}
	if r.Key, r.Value, err = j.bytes(); err != nil {
		return nil, err
	}
	if j.Partition != nil {
		r.Partition = *j.Partition
	}
	if j.Timestamp != nil {
		if *j.Timestamp < -1 || *j.Timestamp > MaxTimestamp {
			return nil, fmt.Errorf("its timestamp is %d; want milliseconds since 1970, up to the year 2262", *j.Timestamp)
		}
		r.Timestamp = time.UnixMilli(*j.Timestamp)
	}
	for i, h := range j.Headers {
		key, value, err := h.bytes()
		if err == nil && key == nil {
			err = errors.New("it has no key")
		}
		if err != nil {
			return nil, fmt.Errorf("header %d: %w", i+1, err)
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	return r, nil
}

func (p pair) bytes() (key, value []byte, err error) {
	if p.Value == nil && p.ValueBase64 == nil {
		return nil, nil, errors.New(`it has no value; if none is meant, write "value":null`)
	}
	if key, err = decode("key", p.Key, p.KeyBase64); err == nil {
		value, err = decode("value", p.Value, p.ValueBase64)
	}
	return key, value, err
}

func decode(name string, text json.RawMessage, coded *string) ([]byte, error) {
	switch {
	case coded != nil && text != nil:
		return nil, fmt.Errorf("it has both %s and %[1]s_base64", name)
	case coded != nil:
		data, err := base64.StdEncoding.DecodeString(*coded)
		if err != nil {
			return nil, fmt.Errorf("%s_base64: %w", name, err)
		}
		return data, nil
	case text == nil, string(text) == "null":
		return nil, nil
	case text[0] != '"':
		return text, nil
	}
	var s string
	err := json.Unmarshal(text, &s)
	return append([]byte{}, s...), err
}
