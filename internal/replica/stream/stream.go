// Package stream is the format of what a follower and a leader say to each other:
// a Hello, then frames of Positions one way and frames of News the other. A Plea for
// records that are damaged has a stream of its own.
//
// It only encodes and decodes. It holds no state, and allocates nothing but room
// in the buffers that it is given. Numbers are big-endian.
package stream

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Hello opens a stream. The follower sends it.
type Hello struct {
	ClusterID string
	// Leader is whom the follower means to reach. An address may change hands.
	Leader   ids.NodeID
	Follower ids.NodeID
	Epoch    ids.BrokerEpoch // the follower's
	// MaxWait is how long a poll may go unanswered.
	MaxWait time.Duration
	// MaxBytes bounds an answer, unless its first batch alone is larger.
	MaxBytes int
}

// Key names a partition.
type Key struct {
	Topic ids.TopicID
	Index int32
}

// ErrMalformed is returned for a frame that this package cannot have written.
var ErrMalformed = errors.New("a frame of the replication stream is malformed")

func appendKey(b []byte, key Key) []byte { return append32(append(b, key.Topic[:]...), key.Index) }

func append32[T ~int32](b []byte, v T) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

func appendOffset(b []byte, v ids.Offset) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// cursor reads fields from bytes whose length the caller has checked.
type cursor []byte

func (c *cursor) take(n int) []byte {
	field := (*c)[:n:n]
	*c = (*c)[n:]
	return field
}

func (c *cursor) byte() byte             { return c.take(1)[0] }
func (c *cursor) int32() int32           { return int32(binary.BigEndian.Uint32(c.take(4))) }
func (c *cursor) epoch() ids.LeaderEpoch { return ids.LeaderEpoch(c.int32()) }
func (c *cursor) offset() ids.Offset     { return ids.Offset(binary.BigEndian.Uint64(c.take(8))) }
func (c *cursor) key() Key               { return Key{ids.TopicID(c.take(len(ids.TopicID{}))), c.int32()} }
