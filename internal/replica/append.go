package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Appended is the outcome of an append. After an error, BaseOffset and
// LogAppendTime are -1, and so is LogStart where Kafka does not give it.
type Appended struct {
	BaseOffset    ids.Offset
	LogStart      ids.Offset
	LogAppendTime int64
	Commit        Commit
}

// Append validates a producer's batch, which has passed batch.CheckFraming, and
// writes it. It changes records in place and does not keep them. A duplicate
// gets the outcome of its original, and waits for the same commit.
func (p *Partition) Append(records []byte, acks int16, allowance *batch.Allowance) (Appended, error) {
	r, err := p.leading(ids.NoLeaderEpoch)
	if err != nil {
		return p.refused(err)
	}
	nowMs := p.now().UnixMilli()
	b, err := batch.Admit(records, &r.rules.batches, nowMs, allowance)
	if err != nil {
		return p.refused(err)
	}
	at, err := p.log.Append(b, r.epoch, r.rules.settings, nowMs)
	if err != nil {
		return p.refused(err)
	}

	a := Appended{BaseOffset: at.Base, LogStart: at.LogStart, LogAppendTime: ids.NoTimestamp}
	// Kafka gives a duplicate its original's timestamp whatever the topic's type.
	if r.rules.settings.LogAppendTime || at.Duplicate {
		a.LogAppendTime = at.MaxTimestamp
	}
	if acks != 0 {
		a.Commit = Commit{partition: p, epoch: r.epoch, offset: at.Next}
	}
	return a, nil
}

// refused returns the outcome of a failed append. The start of the log helps a
// producer to make sense of what was wrong with its records or its sequence.
func (p *Partition) refused(err error) (Appended, error) {
	a := Appended{BaseOffset: ids.NoOffset, LogStart: ids.NoOffset, LogAppendTime: ids.NoTimestamp}
	code, _ := errors.AsType[*kerr.Error](err)
	switch code {
	case kerr.NotLeaderForPartition, kerr.KafkaStorageError, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.CorruptMessage:
	default:
		a.LogStart = p.log.Start()
	}
	return a, err
}

// Commit is what a producer's acknowledgement waits for. The zero Commit is done.
type Commit struct {
	partition *Partition
	epoch     ids.LeaderEpoch
	offset    ids.Offset // that the watermark has to reach
}

// Done reports whether the batch is committed.
func (c Commit) Done() bool {
	done, _ := c.poll()
	return done
}

// poll returns an error once the batch can no longer be acknowledged. It reads
// the role after the watermark, because under a later leader the watermark may
// pass the offset with other records in the batch's place.
func (c Commit) poll() (done bool, err error) {
	if c.partition == nil {
		return true, nil
	}
	reached := c.partition.highWatermark().Offset >= c.offset
	if r := c.partition.role.Load(); !r.leads || r.epoch != c.epoch {
		return false, kerr.NotLeaderForPartition
	}
	if reached {
		return true, nil
	}
	return false, c.partition.log.Dir().Err()
}

// Wait waits until the batch is committed.
func (c Commit) Wait(ctx context.Context, deadline time.Time) error {
	if floor := time.Now().Add(minSyncWait); deadline.Before(floor) {
		deadline = floor
	}
	return c.WaitUntil(ctx, deadline)
}

// WaitUntil is Wait for a deadline that is not a producer's, and is taken as it is.
func (c Commit) WaitUntil(ctx context.Context, deadline time.Time) error {
	if done, err := c.poll(); done || err != nil {
		return err
	}
	wake := make(chan struct{}, 1)
	c.partition.Watch(wake)
	defer c.partition.Unwatch(wake)
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		if done, err := c.poll(); done || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-timeout.C:
			return kerr.RequestTimedOut
		case <-ctx.Done():
			return kerr.NotLeaderForPartition
		}
	}
}

// minSyncWait is the least that a produce waits for this node's own disk. In
// Kafka the request's time-out covers the followers only, so clients that expect
// none send one too short for a sync, even 0.
const minSyncWait = 10 * time.Second
