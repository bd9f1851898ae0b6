package queue

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// nowhere is the place in a partition that is not known yet.
var nowhere = kgo.EpochOffset{Epoch: -1, Offset: -1}

// lane is one partition, from its assignment until it is given up. If the partition
// comes back it gets another.
type lane struct {
	consumer *Consumer
	id       partition
	topic    *topicTelemetry
	topicID  atomic.Pointer[topicID] // nil until a fetch has given it

	ctx    context.Context // of its handlers
	cancel context.CancelFunc
	// halted is closed, and halting set, when it is to begin no more work.
	halted  chan struct{}
	halting atomic.Bool
	wake    chan struct{} // it has something new, or is halted
	exited  chan struct{} // closed when its goroutine has ended
	traced  atomic.Bool

	mu    sync.Mutex
	ended bool

	// The buffer.
	chunks  []chunk
	size    int64           // of the records that are not handled, and the outputs that are not committed
	next    kgo.EpochOffset // the place that follows the last record fetched
	latest  int64           // the partition's high watermark at that time
	paused  bool
	resumed bool // and sent nothing since
	adrift  bool // next is out of range, and nothing is fetched until that is settled

	// The fetches that have failed since the last record.
	fetchErr      error
	fetchFailures int

	// The progress. Every record before mark is resolved or, under AtMostOnce, claimed.
	mark, committed kgo.EpochOffset
	outputs         []*kgo.Record // of the records between the two, under ExactlyOnce
	commitErr       error
	owed            map[int64]struct{} // the offsets that are claimed and not resolved
	withdrawn       bool               // nothing more is to be committed
	unresolved      int                // records and gaps
	handling        stall
	committing      stall
}

func newLane(c *Consumer, id partition) *lane {
	l := &lane{
		consumer: c, id: id, topic: c.telemetry.topic(c.config.unqualify(id.topic)),
		halted: make(chan struct{}), wake: make(chan struct{}, 1), exited: make(chan struct{}),
		next: nowhere, mark: nowhere, committed: nowhere,
	}
	l.ctx, l.cancel = context.WithCancel(c.handling)
	return l
}

func (l *lane) halt() {
	if !l.halting.Swap(true) {
		close(l.halted)
		signal(l.wake)
	}
}

// fail ends the consumer for a reason of this lane's.
func (l *lane) fail(err error) {
	l.halt()
	l.consumer.fail(l.topic, err)
}

// end may be repeated.
func (l *lane) end() {
	l.halt()
	l.cancel()
	l.mu.Lock()
	if l.ended {
		l.mu.Unlock()
		return
	}
	l.setPaused(false) // a pause would outlast the assignment
	losses := l.unhandled()
	l.ended, l.chunks, l.outputs = true, nil, nil
	l.mu.Unlock()

	l.topic.logger.Info("a partition was given up", "partition", l.id.index)
	for _, loss := range losses {
		l.reportLoss(loss)
	}
}

func (l *lane) isEnded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// beginAt takes note of where the first fetch begins, and of whether that is committed.
func (l *lane) beginAt(place kgo.EpochOffset, committed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next, l.mark = place, place; committed {
		l.committed = place
	}
}

// finish takes note that the first n records which were unresolved no longer are.
func (l *lane) finish(n int, last *kgo.Record, outputs []*kgo.Record) {
	l.mu.Lock()
	l.unresolved -= n
	l.handling.steps++
	if l.consumer.config.Delivery != AtMostOnce && !l.ended {
		l.mark = after(last)
		if len(outputs) > 0 {
			l.outputs, l.size = append(l.outputs, outputs...), l.size+sizeOf(outputs)
		}
	}
	l.mu.Unlock()
}

// progress is what there is to commit of a lane.
type progress struct {
	lane    *lane
	mark    kgo.EpochOffset
	outputs []*kgo.Record
}

func (l *lane) uncommitted() (progress, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return progress{l, l.mark, l.outputs}, !l.ended && !l.withdrawn && (l.mark != l.committed || len(l.outputs) > 0)
}

// settle takes note of the outcome of a commit.
func (p progress) settle(err error) {
	l := p.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.commitErr = err; err != nil || l.ended {
		return
	}
	l.committed, l.outputs = p.mark, append([]*kgo.Record(nil), l.outputs[len(p.outputs):]...)
	l.committing.steps++
	l.size -= sizeOf(p.outputs)
	l.regulate()
}
