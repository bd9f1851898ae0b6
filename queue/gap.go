package queue

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// gap is a break in a partition, which a lane comes to after the records before it.
type gap struct {
	// from is where the records that were fetched end.
	from kgo.EpochOffset
	// to is where the broker's go on, or nowhere if it has said only that from is out of range.
	to kgo.EpochOffset
}

// truncated takes note that the client has gone back to where a new leader's log ends.
func (l *lane) truncated(loss *kgo.ErrDataLoss) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = kgo.EpochOffset{Epoch: loss.ResetToEpoch, Offset: loss.ResetTo}
	l.enqueue(chunk{gap: &gap{from: kgo.EpochOffset{Epoch: loss.ConsumedToEpoch, Offset: loss.ConsumedTo}, to: l.next}}, 1)
}

// outOfRange takes note that the broker does not have the lane's next offset.
func (l *lane) outOfRange() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.adrift {
		l.adrift = true
		l.enqueue(chunk{gap: &gap{from: l.next, to: nowhere}}, 1)
	}
}

// cross reports whether the lane goes on behind a gap.
func (l *lane) cross(g *gap) bool {
	to := g.to
	if to == nowhere {
		var ok bool
		if to, ok = l.nearest(g.from); !ok {
			return false
		}
	}
	// A partition that was to begin with its oldest record has lost none before it.
	if from := g.from.Offset; from > 0 || from == 0 && to.Offset > 0 {
		loss := l.loss(from, to.Offset, ErrDeleted)
		if to.Offset <= from {
			// Of a log that was cut and has grown again, only the last offset is known to be lost.
			loss = l.loss(min(to.Offset, from-1), from, ErrTruncated)
		}
		if !l.consumer.config.ContinueAfterLoss {
			l.topic.lost(loss)
			l.fail(loss)
			return false
		}
		l.reportLoss(loss)
	}

	l.mu.Lock()
	l.mark = to
	l.unresolved--
	l.mu.Unlock()
	if g.to == nowhere {
		l.consumer.poller.between(func() { l.resumeAt(to) })
	}
	return true
}

// nearest returns the place in the partition that is closest to one. It keeps asking
// until the lane is halted.
func (l *lane) nearest(place kgo.EpochOffset) (kgo.EpochOffset, bool) {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	go func() {
		select {
		case <-l.halted:
			cancel()
		case <-ctx.Done():
		}
	}()
	client, only := l.consumer.client, []partition{l.id}
	for failures := 1; ; failures++ {
		starts, startErr := client.listOffsets(ctx, only, listEarliest, false)
		ends, endErr := client.listOffsets(ctx, only, listLatest, false)
		err := cmp.Or(startErr, endErr)
		if err == nil {
			return kgo.EpochOffset{Epoch: -1, Offset: min(max(place.Offset, starts[l.id]), ends[l.id])}, true
		}
		if ctx.Err() != nil {
			return nowhere, false
		}
		l.consumer.telemetry.report(l.topic, "cannot fetch; trying again", fmt.Errorf("queue: an offset is out of range, and %w", err))
		pause(listRetry.pauseAfter(failures), ctx.Done(), nil)
	}
}

// resumeAt is a chore of the poller's.
func (l *lane) resumeAt(place kgo.EpochOffset) {
	if l.isEnded() {
		return
	}
	l.mu.Lock()
	l.next, l.adrift = place, false
	l.regulate()
	l.mu.Unlock()
	l.consumer.poller.seek(l, place)
}

func (l *lane) loss(from, to int64, reason error) *LossError {
	return &LossError{Topic: l.topic.name, Partition: l.id.index, From: from, To: to, Reason: reason}
}

func (l *lane) reportLoss(loss *LossError) {
	l.topic.lost(loss)
	l.consumer.telemetry.report(l.topic, "records are lost", loss)
}
