package wire

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
)

// topicIDsFrom is the version of both Produce and Fetch from which topics go by
// id and not by name.
const topicIDsFrom = 13

// UsesTopicIDs reports whether a version of Produce or Fetch has topic ids.
func UsesTopicIDs(version int16) bool { return version >= topicIDsFrom }

// Topic is a topic as a request refers to it: by name or by id, never both.
type Topic struct {
	Name string
	ID   ids.TopicID
}

// Leader tells a client whom to ask instead.
type Leader struct {
	ID    ids.NodeID
	Epoch ids.LeaderEpoch
}

// Endpoint is the address of a Leader.
type Endpoint struct {
	ID   ids.NodeID
	Host string
	Port int32
	Rack *string
}

// encoder writes one response frame.
type encoder struct {
	b        []byte
	start    int // of the frame, in b
	flexible bool
}

// beginFrame starts a frame at the end of b.
func beginFrame(b []byte, correlationID int32, flexible bool) encoder {
	e := encoder{b: b, start: len(b), flexible: flexible}
	e.int32(0)
	e.int32(correlationID)
	e.tagCount(0)
	return e
}

// endFrame fills in the size, which counts the bytes to be spliced in.
func (e *encoder) endFrame(spliced int) []byte {
	binary.BigEndian.PutUint32(e.b[e.start:], uint32(len(e.b)-e.start-SizeLen+spliced))
	return e.b
}

func (e *encoder) int16(v int16) { e.b = kbin.AppendInt16(e.b, v) }
func (e *encoder) int32(v int32) { e.b = kbin.AppendInt32(e.b, v) }
func (e *encoder) int64(v int64) { e.b = kbin.AppendInt64(e.b, v) }
func (e *encoder) uvarint(v int) { e.b = kbin.AppendUvarint(e.b, uint32(v)) }

// length writes the length of an array or of bytes: -1 for null.
func (e *encoder) length(n int) {
	if e.flexible {
		e.uvarint(n + 1)
	} else {
		e.int32(int32(n))
	}
}

// nullableString cuts a string that is too long for the protocol. kbin would leave
// it out, and the client would misread the rest of the frame.
func (e *encoder) nullableString(s *string) {
	if s != nil && len(*s) > math.MaxInt16 {
		s = new((*s)[:math.MaxInt16])
	}
	if e.flexible {
		e.b = kbin.AppendCompactNullableString(e.b, s)
	} else {
		e.b = kbin.AppendNullableString(e.b, s)
	}
}

func (e *encoder) topic(t Topic, version int16) {
	if UsesTopicIDs(version) {
		e.b = kbin.AppendUuid(e.b, t.ID)
	} else {
		e.nullableString(&t.Name)
	}
}

// tagCount ends a structure, or starts its n tagged fields.
func (e *encoder) tagCount(n int) {
	if e.flexible {
		e.uvarint(n)
	}
}

// leaderField writes l as the tagged field with the given tag.
func (e *encoder) leaderField(tag int, l Leader) {
	e.uvarint(tag)
	e.uvarint(4 + 4 + 1)
	e.int32(int32(l.ID))
	e.int32(int32(l.Epoch))
	e.tagCount(0)
}

// endpointsField ends a response, whose only tagged field lists endpoints.
func (e *encoder) endpointsField(endpoints []Endpoint) {
	if len(endpoints) == 0 {
		e.tagCount(0)
		return
	}
	field := encoder{flexible: true}
	field.length(len(endpoints))
	for _, endpoint := range endpoints {
		field.int32(int32(endpoint.ID))
		field.nullableString(&endpoint.Host)
		field.int32(endpoint.Port)
		field.nullableString(endpoint.Rack)
		field.tagCount(0)
	}
	e.tagCount(1)
	e.uvarint(0)
	e.uvarint(len(field.b))
	e.b = append(e.b, field.b...)
}

// byTopic writes n partitions as an array of topics, one for each run of
// neighbours with the same topic, so that their order is kept.
func (e *encoder) byTopic(version int16, n int, topicOf func(int) Topic, partition func(int)) {
	topics := min(n, 1)
	for i := 1; i < n; i++ {
		if topicOf(i) != topicOf(i-1) {
			topics++
		}
	}
	e.length(topics)
	for i := 0; i < n; {
		topic, end := topicOf(i), i+1
		for end < n && topicOf(end) == topic {
			end++
		}
		e.topic(topic, version)
		e.length(end - i)
		for ; i < end; i++ {
			partition(i)
		}
		e.tagCount(0)
	}
}
