package txn

import (
	"context"
	"errors"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// What cannot be done now is tried again after a pause that doubles between these.
const firstPause, longestPause = 2 * time.Millisecond, 500 * time.Millisecond

// stallWarning is how long a decided transaction may stay incomplete before that is
// logged. A failover takes less.
const stallWarning = 30 * time.Second

func longer(pause time.Duration) time.Duration { return min(max(2*pause, firstPause), longestPause) }

// dueTimer is for whatever a transaction waits for next: its time-out while it is
// ongoing, and another attempt after that.
func dueTimer(id string) coordinator.TimerKey { return timer("due", id) }

// shortestTimeout is for producers that ask for less than their transactions take. They
// get by on Kafka, which looks for time-outs only once in AbortInterval.
const shortestTimeout = time.Second

func (m *machine) scheduleTimeout(op *coordinator.Op, id string) {
	i := m.identity(id)
	timeoutMs := max(int64(i.timeoutMs), min(shortestTimeout, m.settings.AbortInterval).Milliseconds())
	// The start may be on the clock of another node, which is ahead.
	leftMs := timeoutMs - max(op.Now().UnixMilli()-i.startMs, 0)
	m.timeOutAfter(op, id, time.Duration(max(leftMs, 0))*time.Millisecond)
}

func (m *machine) timeOutAfter(op *coordinator.Op, id string, d time.Duration) {
	op.After(dueTimer(id), d, func(op *coordinator.Op) { m.timeOut(op, id, ids.NoProducerID) })
}

func (m *machine) timeOut(op *coordinator.Op, id string, fresh ids.ProducerID) {
	switch err := m.fence(op, id, fresh); {
	case err == nil:
		m.logger.Info("aborted a transaction that timed out", "transactional_id", quietlog.Clip(id), "timeout_ms", m.identity(id).timeoutMs)
	case errors.Is(err, errNeedsProducerID):
		m.timeOutWithProducerID(op, id)
	default:
		m.timeOutAfter(op, id, longestPause)
	}
}

func (m *machine) timeOutWithProducerID(op *coordinator.Op, id string) {
	t, _ := m.transactions.Get(id)
	op.Then(func(ctx context.Context) func(*coordinator.Op) {
		fresh, err := m.newProducerID(ctx)
		return func(op *coordinator.Op) {
			switch current, _ := m.transactions.Get(id); {
			case current != t || m.identity(id).state != Ongoing: // it has ended meanwhile
			case err != nil:
				m.timeOutAfter(op, id, longestPause)
			default:
				m.timeOut(op, id, fresh)
			}
		}
	})
}

// fence aborts an ongoing transaction, and shuts its producer out.
func (m *machine) fence(op *coordinator.Op, id string, fresh ids.ProducerID) error {
	next, err := m.identity(id).fence(m.v2(), fresh, op.Now().UnixMilli())
	if err != nil {
		return err
	}
	return m.prepare(op, id, next)
}

// prepare records a decision. From then on the transaction completes without its producer.
func (m *machine) prepare(op *coordinator.Op, id string, decided identity) error {
	if err := m.save(op, id, decided, m.partitions(id)); err != nil {
		return err
	}
	op.Cancel(dueTimer(id))
	m.mark(op, id, 0)
	return nil
}

// takeOver completes what an earlier coordinator decided, and records the decision
// again first. The earlier one may hold a completion that this log never got. Were it
// to lead again with that, it would write no marker that fences this one's, which
// could then end the producer's next transaction.
func (m *machine) takeOver(op *coordinator.Op, id string, pause time.Duration) {
	op.Seal()
	if m.prepare(op, id, *m.identity(id)) != nil {
		pause = longer(pause)
		op.After(dueTimer(id), pause, func(op *coordinator.Op) { m.takeOver(op, id, pause) })
	}
}

// mark writes the markers that are outstanding, once the decision is committed, and
// completes the transaction. pause is the one that came before this attempt.
func (m *machine) mark(op *coordinator.Op, id string, pause time.Duration) {
	i, partitions := m.identity(id), m.partitions(id)
	ending := producer.Ending{
		Producer: i.producer(), V2: i.v2,
		Marker: batch.Marker{Commit: i.state.commits(), CoordinatorEpoch: int32(op.Epoch())},
	}
	op.Then(func(ctx context.Context) func(*coordinator.Op) {
		left, err := m.writeMarkers(ctx, ending, partitions)
		return func(op *coordinator.Op) { m.marked(op, id, left, err, pause) }
	})
}

func (m *machine) marked(op *coordinator.Op, id string, left []Partition, reason error, pause time.Duration) {
	i := m.identity(id)
	t, _ := m.transactions.Get(id)
	if t.partitions = partitionSet(nil).with(left); len(left) == 0 {
		if reason = m.save(op, id, i.completed(op.Now().UnixMilli()), nil); reason == nil {
			t.release(op, id)
			return
		}
	}
	if waited := op.Now().Sub(time.UnixMilli(i.updatedMs)); waited > stallWarning && !t.warned {
		t.warned = true
		m.logger.Warn("a transaction is decided but cannot be completed; trying again",
			"transactional_id", quietlog.Clip(id), "partitions_left", len(left), "reason", reason)
	}
	pause = longer(pause)
	op.After(dueTimer(id), pause, func(op *coordinator.Op) { m.mark(op, id, pause) })
}
