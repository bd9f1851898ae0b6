package brokertest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
)

const noCommit = -1

// Committed returns the offset that a group has committed for a partition, or -1 if
// there is none. An offset in a transaction counts once the transaction has committed.
//
// No fault or cut link is in its way, but it waits for the group to have a coordinator.
func (c *Cluster) Committed(group, topic string, partition int32) int64 {
	c.t.Helper()
	var offset int64
	err := c.retry(func(ctx context.Context) (err error) {
		offset, err = c.committed(ctx, group, topic, partition)
		return err
	})
	if err != nil {
		c.report(fmt.Errorf("read the commit of group %q for %s-%d: %w", group, topic, partition, err))
		return noCommit
	}
	return offset
}

// WaitForCommit returns once Committed is at least offset. A group commits the offset
// after the last record that it has handled. After a minute, it ends the test.
func (c *Cluster) WaitForCommit(group, topic string, partition int32, offset int64) {
	c.t.Helper()
	err := c.retry(func(ctx context.Context) error {
		switch got, err := c.committed(ctx, group, topic, partition); {
		case err != nil || got >= offset:
			return err
		case got == noCommit:
			return errors.New("it has committed nothing")
		default:
			return fmt.Errorf("it has committed %d", got)
		}
	})
	if err != nil {
		c.t.Fatalf("brokertest: wait for group %q to commit offset %d of %s-%d: %v", group, offset, topic, partition, err)
	}
}

func (c *Cluster) committed(ctx context.Context, groupID, topic string, partition int32) (int64, error) {
	lives := c.running()
	if len(lives) == 0 {
		return noCommit, errAllDown
	}
	if !slices.ContainsFunc(lives, func(l *life) bool { return l.node.Image().Topic(group.Topic) != nil }) {
		return noCommit, nil // no group has been heard of yet
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Version, req.Group, req.RequireStable = 7, groupID, true
	req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{partition}}}

	found, err := first(ctx, lives, func(ctx context.Context, l *life) (commit, error) { return fetchOffset(ctx, l, req) })
	// An open transaction may stay open, so it is not waited for. One whose producer has
	// been told that it committed is, or the test would see the offset from before it.
	if err == nil && found.ErrorCode == kerr.UnstableOffsetCommit.Code && !committing(ctx, lives) {
		req.RequireStable = false
		found, err = fetchOffset(ctx, found.coordinator, req)
	}
	if err != nil {
		return noCommit, fmt.Errorf("no node answers for the group: %w", err)
	}
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}

type commit struct {
	kmsg.OffsetFetchResponseTopicPartition
	coordinator *life
}

func fetchOffset(ctx context.Context, l *life, req *kmsg.OffsetFetchRequest) (commit, error) {
	resp, err := ask[*kmsg.OffsetFetchResponse](ctx, l, req)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return commit{}, err
	}
	return commit{resp.Topics[0].Partitions[0], l}, nil
}

// committing reports whether some transaction has committed and not yet taken effect.
func committing(ctx context.Context, lives []*life) bool {
	req := kmsg.NewPtrListTransactionsRequest()
	req.StateFilters = []string{"PrepareCommit"}
	return slices.ContainsFunc(lives, func(l *life) bool {
		resp, err := ask[*kmsg.ListTransactionsResponse](ctx, l, req)
		return err == nil && len(resp.TransactionStates) > 0
	})
}
