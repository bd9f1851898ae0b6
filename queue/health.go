package queue

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// samplesPerStall is how often progress is looked at within StallTimeout.
const samplesPerStall = 8

// stall measures how long something with work has stood still, by samples, so that no
// step has to read a clock.
type stall struct {
	steps, seen uint64
	since       time.Time // zero while there is no work
}

func (s *stall) sample(busy bool, now time.Time) time.Duration {
	if !busy {
		s.since = time.Time{}
		return 0
	}
	if s.since.IsZero() || s.steps != s.seen {
		s.since, s.seen = now, s.steps
	}
	return now.Sub(s.since)
}

// checkProgress says why the lane stands still, if it has for too long.
func (l *lane) checkProgress(now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	handling, committing := l.handling.sample(l.unresolved > 0, now), l.committing.sample(l.mark != l.committed, now)
	switch config := &l.consumer.config; {
	case committing > config.StallTimeout+config.CommitInterval:
		return errors.Join(fmt.Errorf("queue: partition %d of topic %q has not been committed for %v",
			l.id.index, l.topic.name, committing.Round(time.Millisecond)), l.commitErr)
	case handling > config.StallTimeout:
		return fmt.Errorf("queue: partition %d of topic %q has had a record unresolved for %v",
			l.id.index, l.topic.name, handling.Round(time.Millisecond))
	}
	return nil
}

// checkFetching returns the lane's last fetch error, if it has records up to end to fetch.
func (l *lane) checkFetching(end int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.paused || max(l.next.Offset, 0) >= end {
		return nil
	}
	return l.fetchErr
}

func (c *Consumer) watchProgress(ctx context.Context) {
	for pause(max(c.config.StallTimeout/samplesPerStall, time.Millisecond), ctx.Done(), nil) {
		for _, l := range c.allLanes() {
			_ = l.checkProgress(time.Now()) // only Healthy tells
		}
	}
}

// Healthy returns nil if the consumer runs and is in its group, its partitions' leaders can
// be reached, and no partition with work has stood still for StallTimeout. It takes 5 s at most.
func (c *Consumer) Healthy(ctx context.Context) error {
	if c.stopping.Err() != nil {
		return context.Cause(c.stopping)
	}
	if !isClosed(c.started) {
		return errors.New("queue: the consumer has not been run")
	}
	c.mu.Lock()
	errs := []error{c.groupErr}
	c.mu.Unlock()
	lanes := c.allLanes()
	partitions := make([]partition, len(lanes))
	for i, l := range lanes {
		partitions[i], errs = l.id, append(errs, l.checkProgress(time.Now()))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if err := c.client.ping(ctx); err != nil || len(lanes) == 0 {
		return err
	}
	ends, err := c.client.listOffsets(ctx, partitions, listLatest, !c.config.ReadUncommitted)
	if err != nil {
		return fmt.Errorf("queue: %w", err)
	}
	for _, l := range lanes {
		err = errors.Join(err, l.checkFetching(ends[l.id]))
	}
	return err
}
