package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

// Layout returns the cluster as package plan takes it.
func (c *Cluster) Layout() (nodes []plan.Node, partitions []plan.Partition) {
	for _, n := range c.Nodes {
		node := plan.Node{ID: n.ID, Rack: n.Rack}
		switch {
		case !n.IsBroker:
			continue
		case !n.Up:
			node.Closed = "down"
		case n.Cordoned:
			node.Closed = "cordoned"
		}
		nodes = append(nodes, node)
	}
	for _, p := range c.Partitions {
		partitions = append(partitions, plan.Partition{Topic: p.Topic, Index: p.Index, Replicas: p.Target(), Bytes: c.Size(p)})
	}
	return nodes, partitions
}

// CheckMoves refuses those that could neither end nor be cancelled.
func (c *Cluster) CheckMoves(moves []plan.Move) error {
	leaderless := map[PartitionID]bool{}
	for _, p := range c.Partitions {
		leaderless[p.PartitionID] = p.Leader == NoLeader
	}
	var stuck []PartitionID
	for _, m := range moves {
		if leaderless[idOf(m)] {
			stuck = append(stuck, idOf(m))
		}
	}
	if len(stuck) > 0 {
		return fmt.Errorf(`there is no leader to copy from: %s
bring back a node that has them; or give their records up, by deleting the topic or with an empty node of that id and "odradek cluster elect --unclean"`, Some(stuck))
	}
	return nil
}

// MoveState is a move that is under way.
type MoveState struct {
	plan.Move
	Copied int64 `json:"copied_bytes"`
	// Blocker is why it cannot go on, or empty.
	Blocker string `json:"blocker,omitempty"`
}

// Moves returns those that are under way, in order.
func (c *Cluster) Moves() []MoveState {
	moves := []MoveState{}
	for _, p := range c.Partitions {
		if !p.Moving() {
			continue
		}
		size := c.Size(p)
		m := MoveState{Blocker: c.blocker(p), Move: plan.Move{
			Topic: p.Topic, Partition: p.Index, From: p.Original(), To: p.Target(), Bytes: size * int64(len(p.Adding)),
		}}
		for _, node := range p.Adding {
			m.Copied += c.sizes[replica{p.PartitionID, node}]
		}
		moves = append(moves, m)
	}
	return moves
}

// Moves returns those that are under way, in order.
func (c *Client) Moves(ctx context.Context) ([]MoveState, error) {
	cluster, err := c.lookAtMoves(ctx, nil)
	if err != nil {
		return nil, err
	}
	return cluster.Moves(), nil
}

// blocker names no partition, so that all which one cause holds up can be told together.
func (c *Cluster) blocker(p Partition) string {
	if p.Leader == NoLeader {
		return "there is no leader to copy from"
	}
	// A move ends without the replicas that stay, unless too few others are in sync.
	awaited := except(p.Adding, p.ISR)
	if len(awaited) == 0 {
		awaited = except(p.Target(), p.ISR)
	}
	for _, id := range awaited {
		switch node := c.Node(id); {
		case node == nil || !node.Up:
			return fmt.Sprintf("node %d is down", id)
		case slices.Contains(p.Offline, id):
			return fmt.Sprintf("the disk for it on node %d is offline", id)
		case slices.ContainsFunc(node.disks, func(d Disk) bool { return d.State == full }):
			return fmt.Sprintf("a disk of node %d is full", id)
		}
	}
	return ""
}

func idOf(m plan.Move) PartitionID { return PartitionID{m.Topic, m.Partition} }

// reassign gives each partition its target, or cancels its move if that is nil. It passes
// over a partition that is gone, or has no move to cancel.
func (c *Client) reassign(ctx context.Context, moves []plan.Move) error {
	for some := range slices.Chunk(moves, maxNamed) {
		req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		req.TimeoutMillis = c.timeoutMillis()
		places := map[string]int{}
		for _, m := range some {
			if _, ok := places[m.Topic]; !ok {
				places[m.Topic], req.Topics = len(req.Topics), append(req.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: m.Topic})
			}
			topic := &req.Topics[places[m.Topic]]
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: m.Partition, Replicas: m.To})
		}
		resp, err := req.RequestWith(ctx, c.kgo)
		if err != nil {
			return err
		}
		err = refusedWith(resp.ErrorCode, resp.ErrorMessage)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != kerr.UnknownTopicOrPartition.Code && p.ErrorCode != kerr.NoReassignmentInProgress.Code {
					err = cmp.Or(err, about(refusedWith(p.ErrorCode, p.ErrorMessage), "partition %v", PartitionID{t.Topic, p.Partition}))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) cancel(ctx context.Context, moves []plan.Move) error {
	moves = slices.Clone(moves)
	for i := range moves {
		moves[i].To = nil
	}
	return about(c.reassign(ctx, moves), "cancel the moves")
}

// Cancel takes partitions back to the replicas that they had, and removes the throttle.
func (c *Client) Cancel(ctx context.Context, moves []plan.Move) error {
	return errors.Join(c.cancel(ctx, moves), c.Unthrottle(ctx, nil))
}
