package stream

import (
	"encoding/binary"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Verdict is what a leader makes of a position.
type Verdict byte

const (
	// Continue says that the follower's log is a prefix of the leader's.
	Continue Verdict = iota
	// Truncate says that it is not. News.Agreed bounds where they part.
	Truncate
	// Restart says that the follower has to begin again at the leader's start.
	Restart
)

// Status is what a leader keeps its followers informed of.
type Status struct {
	Start, Watermark ids.Offset
	// Everywhere is the offset that every assigned replica has synced up to.
	Everywhere ids.Offset
	// Purged is the offset below which the leader's log may lack tombstones and markers.
	Purged ids.Offset
	// Sync says that only what is synced counts as stored.
	Sync bool
}

// News is a leader's answer to the latest position in one partition.
type News struct {
	Key
	Epoch ids.LeaderEpoch // the position's
	Status
	Verdict Verdict
	// Agreed is the leader's largest epoch that is not above the follower's
	// last, and where that ends.
	Agreed struct {
		Epoch ids.LeaderEpoch
		End   ids.Offset
	}
}

const (
	// NewsSize is the size of News without its records.
	NewsSize = 74
	// EmptyFrameSize is the size of a leader's frame with no news.
	EmptyFrameSize = 4

	syncBit = 1 << 0
)

// BeginNews begins a leader's frame, with room for its size.
func BeginNews(b []byte) []byte { return append32(b, int32(0)) }

// EndNews completes a frame that has spliced bytes of records besides its own.
func EndNews(frame []byte, spliced int) {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-EmptyFrameSize+spliced))
}

// AppendTo adds the news to a frame. Its records, of the given size, go next.
// They are batches as the log has them, of which the last may be cut off.
func (n *News) AppendTo(b []byte, records int) []byte {
	b = append32(appendKey(b, n.Key), n.Epoch)
	b = append(b, byte(n.Verdict), flag(n.Sync, syncBit))
	b = appendOffset(appendOffset(appendOffset(appendOffset(b, n.Start), n.Watermark), n.Everywhere), n.Purged)
	b = appendOffset(append32(b, n.Agreed.Epoch), n.Agreed.End)
	return append32(b, int32(records))
}

// Decode reads the first news in the body of a frame. What it returns is part of body.
func (n *News) Decode(body []byte) (records, rest []byte, err error) {
	if len(body) < NewsSize {
		return nil, nil, ErrMalformed
	}
	c := cursor(body)
	n.Key, n.Epoch, n.Verdict = c.key(), c.epoch(), Verdict(c.byte())
	flags := c.byte()
	n.Sync = flags == syncBit
	n.Start, n.Watermark, n.Everywhere, n.Purged = c.offset(), c.offset(), c.offset(), c.offset()
	n.Agreed.Epoch, n.Agreed.End = c.epoch(), c.offset()
	size := int(c.int32())
	if n.Verdict > Restart || flags&^syncBit != 0 || n.Start < 0 || n.Agreed.End < 0 || size < 0 || size > len(c) {
		return nil, nil, ErrMalformed
	}
	records = c.take(size)
	return records, c, nil
}
