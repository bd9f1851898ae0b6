package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// minSyncWait is the least that a produce waits for this node's own disk. In
// Kafka the request's time-out covers the followers only, so clients that expect
// none send one too short for a sync, even 0.
const minSyncWait = 10 * time.Second

// ErrLost ends the wait for a batch that will never be committed, though the leader stays.
var ErrLost = reject.With(kerr.KafkaStorageError, "the batch was damaged on the leader's disk before any follower had it")

// Commit is what a producer's acknowledgement waits for. The zero Commit is done.
type Commit struct {
	partition *Partition
	offset    ids.Offset // that the watermark has to reach
	epoch     ids.LeaderEpoch
	local     bool // it is enough that this node has stored it
}

// Done reports whether the batch may be acknowledged.
func (c Commit) Done() bool {
	done, _ := c.poll()
	return done
}

// poll returns an error once the batch can no longer be acknowledged: after this
// node has followed another, the watermark may pass the offset with other records
// in the batch's place.
func (c Commit) poll() (done bool, err error) {
	p := c.partition
	if p == nil {
		return true, nil
	}
	p.mu.Lock()
	r, reached := p.role.Load(), p.watermark >= c.offset || c.local && p.stored.Offset >= c.offset
	doubtful := 0 < c.offset && c.offset <= ids.Offset(p.lostBefore.Load())
	p.mu.Unlock()
	if !r.leads || r.since > c.epoch {
		return false, kerr.NotLeaderForPartition
	}
	if doubtful && p.log.InHole(c.offset-1) {
		return false, ErrLost
	}
	if reached {
		return true, nil
	}
	return false, p.log.Dir().Err()
}

// Wait waits until the batch may be acknowledged. The deadline is a producer's,
// which bounds the wait for followers but leaves this node's disk minSyncWait.
func (c Commit) Wait(ctx context.Context, deadline time.Time) error {
	floor := time.Now().Add(minSyncWait)
	if c.partition == nil || deadline.After(floor) {
		return c.WaitUntil(ctx, deadline)
	}
	if c.local || !c.partition.role.Load().replicated() {
		return c.WaitUntil(ctx, floor)
	}
	err := c.WaitUntil(ctx, deadline)
	if errors.Is(err, kerr.RequestTimedOut) {
		own := c
		own.local = true
		if err = own.WaitUntil(ctx, floor); err == nil {
			err = c.WaitUntil(ctx, deadline)
		}
	}
	return err
}

// WaitUntil is Wait for a deadline that is not a producer's, and is taken as it is.
func (c Commit) WaitUntil(ctx context.Context, deadline time.Time) error {
	if c.partition == nil {
		return nil
	}
	upTo := onChange
	if c.local {
		upTo = onStored
	}
	return c.partition.await(ctx, deadline, upTo, c.poll)
}
