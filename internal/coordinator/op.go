package coordinator

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Record is one entry of a coordinator's log. A nil Value is a tombstone.
type Record struct {
	Key, Value []byte

	// These are set in replay, and ignored in writing.
	Role     Role
	Producer ids.ProducerID // unless Role is Plain
}

// Op is one operation's access to everything outside its state machine. It is
// valid until the operation returns, and nothing that it was asked for takes
// effect before then, but for Stage and Mark.
//
// Writing a record does not change the state: the operation does that itself,
// once the write is accepted, and so that replaying the record would do the same.
type Op struct {
	now    time.Time // the wall clock
	tick   time.Time // the clock of the timers
	timers *timers
	index  int32
	epoch  ids.LeaderEpoch
	direct directLog

	maxBatchBytes int
	refusal       error // why no write is accepted

	records []Record
	units   []unit // they divide records; the last may still grow
	replies []*delivery
	jobs    []Job
	effects []Effect
}

// unit is a run of records that has to reach the log in one batch.
type unit struct {
	count, bytes int
}

// Job is work that is too slow for a shard. It runs outside, so it must not touch
// the state, and returns the operation that takes its result back in.
type Job func() func(*Op)

// Effect is something that a shard does to the world. Like a Job it runs outside,
// and returns the operation that takes its result back in. ctx is done when the
// state is dropped; the state that is loaded next has to ask for the effect again,
// so doing it twice must do no harm.
type Effect func(ctx context.Context) func(*Op)

// Partition returns which of its topic's partitions the shard keeps its state in.
func (op *Op) Partition() int32 { return op.index }

// Epoch returns the coordinator epoch, by which others can tell the effects of a
// shard from those of one that it has replaced.
func (op *Op) Epoch() ids.LeaderEpoch { return op.epoch }

// Now returns the wall-clock time at which the operation began.
func (op *Op) Now() time.Time { return op.now }

// MaxBatchBytes returns the size beyond which Write refuses a batch.
func (op *Op) MaxBatchBytes() int { return op.maxBatchBytes }

// Write adds records to the operation's batch, which reaches the log whole or
// not at all. It keeps their bytes.
//
// After an error none of them is added, and the state has to stay as it was. The
// error is fit for a client: the batch would be too large, or the log takes
// nothing at present. An operation with no client should set a timer to try again.
func (op *Op) Write(records ...Record) error {
	if len(records) == 0 || op.refusal != nil {
		return op.refusalOf(records)
	}
	if len(op.units) == 0 {
		op.units = append(op.units, unit{})
	}
	open := &op.units[len(op.units)-1]
	grown := open.withAll(records)
	if !op.fits(grown) {
		return op.tooLarge(grown)
	}
	*open = grown
	op.records = append(op.records, records...)
	return nil
}

// WriteLoose is Write for any number of records that need not be atomic, such as
// the tombstones of a sweep. They take as many batches as they need, so a crash
// may leave any prefix of them in the log. A later Write begins a new batch.
func (op *Op) WriteLoose(records ...Record) error {
	if len(records) == 0 || op.refusal != nil {
		return op.refusalOf(records)
	}
	for _, r := range records {
		if alone := (unit{}).with(r); !op.fits(alone) {
			return op.tooLarge(alone)
		}
	}
	var open unit
	for _, r := range records {
		if !op.fits(open.with(r)) {
			op.units, open = append(op.units, open), unit{}
		}
		open = open.with(r)
	}
	op.units = append(op.units, open, unit{})
	op.records = append(op.records, records...)
	return nil
}

// Seal ends the operation's batch, for one that serves several requests. What it
// writes next is judged, and reaches the log, as if by another operation.
func (op *Op) Seal() { op.units = append(op.units, unit{}) }

// Go has job run once the operation has ended. If the shard is unloaded
// meanwhile, its result is dropped along with the state that asked for it.
func (op *Op) Go(job Job) { op.jobs = append(op.jobs, job) }

// Then has effect run once all that the shard has written so far is committed,
// however long that takes.
func (op *Op) Then(effect Effect) { op.effects = append(op.effects, effect) }

func (op *Op) refusalOf(records []Record) error {
	if len(records) == 0 {
		return nil
	}
	return op.refusal
}

func (op *Op) fits(u unit) bool { return batch.HeaderSize+u.bytes <= op.maxBatchBytes }

// tooLarge has the code that Kafka gives, since clients misread the fitting ones.
func (op *Op) tooLarge(u unit) error {
	return reject.With(kerr.UnknownServerError,
		"the change takes %d bytes in the coordinator's log, whose max.message.bytes is %d", batch.HeaderSize+u.bytes, op.maxBatchBytes)
}

// reset readies op for another operation. Its lists are kept unless they are large.
func (op *Op) reset() {
	op.records, op.units = emptied(op.records), emptied(op.units)
	op.replies, op.jobs, op.effects = emptied(op.replies), emptied(op.jobs), emptied(op.effects)
}

// maxKeptEntries is the longest list that is worth reusing.
const maxKeptEntries = 256

func emptied[T any](list []T) []T {
	if cap(list) > maxKeptEntries {
		return nil
	}
	clear(list)
	return list[:0]
}

// with returns u with one more record, sized as in a batch that u begins.
func (u unit) with(r Record) unit {
	const fixed = 3 // the attributes, a timestamp delta of 0 and a count of no headers
	size := fixed + varintSize(u.count) + varintSize(len(r.Key)) + len(r.Key) + varintSize(len(r.Value)) + len(r.Value)
	return unit{count: u.count + 1, bytes: u.bytes + varintSize(size) + size}
}

func (u unit) withAll(records []Record) unit {
	for _, r := range records {
		u = u.with(r)
	}
	return u
}

func varintSize(n int) int {
	var buf [binary.MaxVarintLen64]byte
	return binary.PutVarint(buf[:], int64(n))
}
