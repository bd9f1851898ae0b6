package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// Leader returns the node that leads a partition. If that one is down or cut off from
// the controller, it waits for the next. After a failure, it returns -1.
func (c *Cluster) Leader(topic string, partition int32) int {
	c.t.Helper()
	leader, err := c.awaitLeader(topic, partition)
	if err != nil {
		c.report(fmt.Errorf("find the leader of %s-%d: %w", topic, partition, err))
		return -1
	}
	return leader.index
}

// MoveLeader makes a node the preferred leader of a partition, and returns once it leads
// and every running node that is not cut off knows. If it has no replica, it takes
// over that of the least preferred node.
func (c *Cluster) MoveLeader(topic string, partition int32, node int) {
	c.t.Helper()
	if !c.has(node) {
		return
	}
	if err := c.retry(func(ctx context.Context) error { return c.moveLeader(ctx, topic, partition, node) }); err != nil {
		c.report(fmt.Errorf("make node %d the leader of %s-%d: %w", node, topic, partition, err))
	}
}

func (c *Cluster) awaitLeader(topic string, index int32) (leader *life, err error) {
	err = c.retry(func(ctx context.Context) error {
		p, lives, err := c.agreedPartition(ctx, topic, index)
		if err != nil {
			return err
		}
		if leader = withID(lives, p.Leader); leader == nil {
			return errors.New("it has no leader that is running and reaches the controller")
		}
		return nil
	})
	return leader, err
}

// agreedPartition returns a partition on whose leader the nodes that are in touch agree, and those nodes.
func (c *Cluster) agreedPartition(ctx context.Context, name string, index int32) (agreed metadata.Partition, lives []*life, err error) {
	if lives, err = c.inTouch(ctx); err != nil {
		return agreed, nil, err
	}
	for i, l := range lives {
		topic := l.node.Image().Topic(name)
		if topic == nil {
			return agreed, nil, final{errors.New("there is no such topic")}
		}
		p, ok := topic.Partition(index)
		if !ok {
			return agreed, nil, final{fmt.Errorf("the topic has partitions 0 to %d", topic.NumPartitions()-1)}
		}
		if i > 0 && p.LeaderEpoch != agreed.LeaderEpoch {
			return agreed, nil, errors.New("its leader is changing")
		}
		agreed = p
	}
	return agreed, lives, nil
}

// moveLeader takes the next step, and succeeds when none is left.
func (c *Cluster) moveLeader(ctx context.Context, topic string, index int32, node int) error {
	target := c.hosts[node].life.Load()
	if target == nil {
		return final{errDown}
	}
	p, lives, err := c.agreedPartition(ctx, topic, index)
	if err != nil {
		return err
	}
	switch id := target.node.ID(); {
	case !slices.Contains(lives, target):
		return errors.New("the node is cut off from the controller")
	case p.Move != nil:
		return errors.New("the partition's replicas are being moved")
	case p.Replicas[0].Node != id:
		return cmp.Or(prefer(ctx, target, topic, index, p.Replicas), errors.New("the node is not yet its first replica"))
	case p.Leader != id:
		return cmp.Or(elect(ctx, target, topic, index), errors.New("the node is not yet elected"))
	}
	return nil
}

// prefer puts a node at the head of the replicas, and keeps their number.
func prefer(ctx context.Context, l *life, topic string, index int32, replicas []metadata.Replica) error {
	order := []int32{int32(l.node.ID())}
	for _, replica := range replicas {
		if replica.Node != l.node.ID() && len(order) < len(replicas) {
			order = append(order, int32(replica.Node))
		}
	}
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: index, Replicas: order}},
	}}
	resp, err := ask[*kmsg.AlterPartitionAssignmentsResponse](ctx, l, req)
	if err != nil {
		return err
	}
	outcome := resp.Topics[0].Partitions[0]
	return errorOf(outcome.ErrorCode, outcome.ErrorMessage)
}

func elect(ctx context.Context, l *life, topic string, index int32) error {
	req := kmsg.NewPtrElectLeadersRequest()
	req.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{index}}}
	resp, err := ask[*kmsg.ElectLeadersResponse](ctx, l, req)
	if err != nil {
		return err
	}
	outcome := resp.Topics[0].Partitions[0]
	return errorOf(outcome.ErrorCode, outcome.ErrorMessage)
}
