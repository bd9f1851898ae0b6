package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// cancelPatience is how long a handler is waited for once its context has ended.
	cancelPatience = 500 * time.Millisecond
	// lastCommitTimeout bounds the commit with which partitions are given up.
	lastCommitTimeout = 5 * time.Second
)

// assigned opens lanes. It does so between two polls, or else records that were polled
// before a partition was last taken away could reach its new lane, ahead of earlier ones.
func (c *Consumer) assigned(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	if ctx.Err() != nil {
		return
	}
	<-c.started
	opened := make(chan struct{})
	c.poller.between(func() {
		defer close(opened)
		for topic, indexes := range partitions {
			for _, index := range indexes {
				c.open(partition{topic, index})
			}
		}
		c.setGroupErr(nil)
	})
	select {
	case <-opened:
	case <-c.stopping.Done():
	}
}

func (c *Consumer) open(p partition) {
	if c.lane(p) != nil {
		return
	}
	l := newLane(c, p)
	l.topic.logger.Info("a partition was assigned", "partition", p.index)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[p] = l
	c.divideBuffer()
	go l.work()
}

// divideBuffer is called with c.mu held.
func (c *Consumer) divideBuffer() {
	c.share.Store(int64(max(c.config.Fetch.MaxBufferedBytes/max(len(c.lanes), 1), 1)))
}

func (c *Consumer) setGroupErr(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groupErr = err
}

// groupWatcher hears of the group's errors in order with its assignments. A poll may bring
// one after the consumer has joined again.
type groupWatcher struct{ consumer *Consumer }

// OnGroupManageError is franz-go's hook for the end of a membership.
func (w groupWatcher) OnGroupManageError(err error) {
	w.consumer.setGroupErr(fmt.Errorf("queue: group %q: %w", w.consumer.config.Group, err))
}

func (c *Consumer) revoked(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	_ = c.release(c.lanesOf(partitions), c.config.RevokeGrace) // it has reported
}

// lost commits nothing, since the partitions may be another's by now.
func (c *Consumer) lost(context.Context, *kgo.Client, map[string][]int32) {
	lanes := c.allLanes()
	for _, l := range lanes {
		l.cancel()
	}
	c.drop(lanes)
}

func (c *Consumer) lanesOf(partitions map[string][]int32) (lanes []*lane) {
	for topic, indexes := range partitions {
		for _, index := range indexes {
			if l := c.lane(partition{topic, index}); l != nil {
				lanes = append(lanes, l)
			}
		}
	}
	return lanes
}

// release gives lanes up in good order. It reports what went wrong, and returns that too.
func (c *Consumer) release(lanes []*lane, grace time.Duration) error {
	if len(lanes) == 0 {
		return nil
	}
	for _, l := range lanes {
		l.halt()
	}
	var timeoutErr, commitErr error
	if busy := awaitLanes(c.handling, lanes, grace); busy != nil {
		timeoutErr = fmt.Errorf("%w, as in partition %d of topic %q", ErrTimeout, busy.id.index, busy.topic.name)
		c.telemetry.report(busy.topic, "cancelling handlers", timeoutErr)
		for _, l := range lanes {
			l.cancel()
		}
		awaitLanes(context.Background(), lanes, cancelPatience)
	}
	if c.config.Delivery != AtMostOnce {
		if commitErr = c.committer.commitLast(lanes); commitErr != nil {
			c.telemetry.report(nil, "records that were handled will be delivered again", commitErr)
		}
	}
	c.drop(lanes)
	return errors.Join(timeoutErr, commitErr)
}

// awaitLanes returns nil once the goroutines of lanes have ended, or else one that has not.
func awaitLanes(ctx context.Context, lanes []*lane, limit time.Duration) *lane {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, l := range lanes {
		select {
		case <-l.exited:
		case <-ctx.Done():
			if !isClosed(l.exited) {
				return l
			}
		}
	}
	return nil
}

// drop ends lanes. Nothing that a handler of theirs still does has any effect.
func (c *Consumer) drop(lanes []*lane) {
	for _, l := range lanes {
		l.end()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range lanes {
		if c.lanes[l.id] == l {
			delete(c.lanes, l.id)
		}
	}
	c.divideBuffer()
}
