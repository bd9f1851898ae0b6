package offsets

import (
	"iter"
	"time"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

const (
	// sweepStepBytes is about the most that one operation of a sweep writes.
	sweepStepBytes = 256 << 10
	// itemBytes is charged for each tombstone and group besides its names, so that
	// a step takes at most 4,096 of them.
	itemBytes = 64
	// SweepPause is the time between two steps, in which requests have the shard.
	SweepPause = time.Millisecond
)

// Budget is what is left of one step of a sweep. A nil Budget has no limit.
type Budget struct{ bytes int }

// bury writes tombstones for the first of the keys, as many as b allows, and returns
// those. After an error it has written none, and b is as it was.
func (b *Budget) bury(op *coordinator.Op, keys iter.Seq[record.Key]) (buried []record.Key, err error) {
	var tombstones []coordinator.Record
	cost := 0
	for key := range keys {
		if b != nil && cost >= b.bytes {
			break
		}
		buried, tombstones = append(buried, key), append(tombstones, kind.Tombstone(key))
		cost += itemBytes + len(key.Group) + len(key.Name)
	}
	if err := op.WriteLoose(tombstones...); err != nil {
		return nil, err
	}
	if b != nil {
		b.bytes -= cost
	}
	return buried, nil
}

// Sweep visits some groups in as many operations as it takes to keep each short,
// and then calls finish. A group that uses up the budget is visited again. Between
// operations the sweep waits on timer, so it ends any other that has the same one.
func Sweep(op *coordinator.Op, timer coordinator.TimerKey, groups []string, visit func(*coordinator.Op, string, *Budget), finish func(*coordinator.Op)) {
	op.Cancel(timer)
	for budget := (&Budget{sweepStepBytes}); len(groups) > 0; groups = groups[1:] {
		if visit(op, groups[0], budget); budget.bytes <= 0 {
			op.After(timer, SweepPause, func(op *coordinator.Op) { Sweep(op, timer, groups, visit, finish) })
			return
		}
		budget.bytes -= itemBytes + len(groups[0])
	}
	finish(op)
}
