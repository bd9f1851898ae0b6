package stream

import "github.com/odradek-mq/odradek/internal/ids"

// Position is where a follower stands in one partition. It holds until the next.
type Position struct {
	Key
	// Epoch is the leader epoch that the follower is in.
	Epoch ids.LeaderEpoch
	// Forget withdraws the partition from the stream, and Failed says that the
	// follower can do nothing on its disk. With either, the rest is zero.
	Forget, Failed bool
	// Starved says that it has no room for records, and can only delete them.
	Starved bool

	// 0 <= Start <= End, and Durable <= Stored <= End. What lies before Durable
	// would survive a power cut.
	Start, Durable, Stored, End ids.Offset
	// Synced says that Stored is by the sync rule.
	Synced bool
	// EmptyButOpen says that all records are deleted, and yet a transaction is open.
	EmptyButOpen bool
	// Damaged says that the batch which the leader sent for End failed its checks.
	Damaged bool
	// LastEpoch is that of the last record, or none if the log is empty.
	LastEpoch ids.LeaderEpoch
	// MaxBytes is how much it wants at a time. A throttle may bring it to 0.
	MaxBytes int32
}

const (
	positionSize = 65

	pollBit = 1 << 0 // of a frame

	forgetBit  = 1 << 0 // of a position
	failedBit  = 1 << 1
	syncedBit  = 1 << 2
	openBit    = 1 << 3
	damagedBit = 1 << 4
	starvedBit = 1 << 5
)

// BeginPositions begins the body of a follower's frame. A poll asks for exactly
// one frame of news, and the next may be sent once that has come.
func BeginPositions(b []byte, poll bool) []byte { return append(b, flag(poll, pollBit)) }

// AppendTo adds the position to the body of a frame.
func (p *Position) AppendTo(b []byte) []byte {
	b = append32(appendKey(b, p.Key), p.Epoch)
	b = append(b, flag(p.Forget, forgetBit)|flag(p.Failed, failedBit)|flag(p.Synced, syncedBit)|
		flag(p.EmptyButOpen, openBit)|flag(p.Damaged, damagedBit)|flag(p.Starved, starvedBit))
	b = appendOffset(appendOffset(appendOffset(appendOffset(b, p.Start), p.Durable), p.Stored), p.End)
	return append32(append32(b, p.LastEpoch), p.MaxBytes)
}

// OpenPositions returns what follows the head of a follower's frame.
func OpenPositions(body []byte) (positions []byte, poll bool, err error) {
	if len(body) == 0 || body[0]&^pollBit != 0 {
		return nil, false, ErrMalformed
	}
	return body[1:], body[0] == pollBit, nil
}

// Decode reads the first of some positions, and returns the others.
func (p *Position) Decode(positions []byte) (rest []byte, err error) {
	if len(positions) < positionSize {
		return nil, ErrMalformed
	}
	c := cursor(positions)
	p.Key, p.Epoch = c.key(), c.epoch()
	flags := c.byte()
	p.Forget, p.Failed, p.Starved = flags&forgetBit != 0, flags&failedBit != 0, flags&starvedBit != 0
	p.Synced, p.EmptyButOpen, p.Damaged = flags&syncedBit != 0, flags&openBit != 0, flags&damagedBit != 0
	p.Start, p.Durable, p.Stored, p.End = c.offset(), c.offset(), c.offset(), c.offset()
	p.LastEpoch, p.MaxBytes = c.epoch(), c.int32()
	ordered := 0 <= p.Start && p.Start <= p.End && p.Durable <= p.Stored && p.Stored <= p.End
	if flags&^(forgetBit|failedBit|syncedBit|openBit|damagedBit|starvedBit) != 0 || !ordered || p.MaxBytes < 0 {
		return nil, ErrMalformed
	}
	return c, nil
}
