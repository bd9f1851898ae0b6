//go:build torture && linux

package torture

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// awaitHealth waits until the cluster can again do without all that any one node has.
func (c *cluster) awaitHealth() {
	c.t.Helper()
	c.await("the cluster is whole", patience, func(ctx context.Context) error {
		// Only a node itself is sure to know what its restart has changed.
		for _, n := range c.nodes {
			if err := c.checkView(ctx, n); err != nil {
				return fmt.Errorf("at node %v: %w", n, err)
			}
		}
		return c.checkQuorum(ctx)
	})
}

func (c *cluster) checkView(ctx context.Context, n *node) error {
	m, err := n.Metadata(ctx)
	if err != nil {
		return err
	}
	if len(m.Brokers) != c.size {
		return fmt.Errorf("the brokers are %+v", m.Brokers)
	}
	for _, t := range m.Topics {
		for _, p := range t.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) {
				return fmt.Errorf("%s[%d] has leader %d at epoch %d, replicas %v and in sync %v", *t.Topic, p.Partition, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR)
			}
		}
	}
	return nil
}

// checkQuorum holds that every voter has the whole log, and that the log has no move in it.
func (c *cluster) checkQuorum(ctx context.Context) error {
	q, err := c.nodes[0].Quorum(ctx)
	if err != nil {
		return fmt.Errorf("describe the quorum: %w", err)
	}
	behind := func(voter kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
		return voter.LogEndOffset < q.HighWatermark
	}
	if len(q.CurrentVoters) != c.voters() || slices.ContainsFunc(q.CurrentVoters, behind) {
		return fmt.Errorf("the quorum is at %d with voters %+v", q.HighWatermark, q.CurrentVoters)
	}
	resp, err := c.nodes[0].Ask(ctx, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err != nil {
		return fmt.Errorf("list the moves: %w", err)
	}
	moves := resp.(*kmsg.ListPartitionReassignmentsResponse)
	if len(moves.Topics) > 0 {
		err = fmt.Errorf("partitions are still moving: %+v", moves.Topics)
	}
	return cmp.Or(err, kerr.ErrorForCode(moves.ErrorCode))
}

// awaitFenced waits until the others have given up on a node.
func (c *cluster) awaitFenced(gone *node) {
	c.t.Helper()
	witness := c.nodes[int(gone.ID)%c.size]
	c.await(fmt.Sprintf("%v is fenced", gone), progressTime, func(ctx context.Context) error {
		m, err := witness.Metadata(ctx)
		if err == nil && slices.ContainsFunc(m.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == gone.ID }) {
			return fmt.Errorf("node %v lists it", witness)
		}
		return err
	})
}

// A role asks a node who has it. The answer is negative if nobody does.
type role func(context.Context, *node) (int32, error)

func controller(ctx context.Context, asked *node) (int32, error) {
	q, err := asked.Quorum(ctx)
	return q.LeaderID, err
}

func leaderOf(topic string, partition int32) role {
	return func(ctx context.Context, asked *node) (int32, error) {
		m, err := asked.Metadata(ctx)
		if err != nil {
			return -1, err
		}
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				if *t.Topic == topic && p.Partition == partition {
					return p.Leader, nil
				}
			}
		}
		return -1, nil
	}
}
