package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	drainKey = "leadership.drained"
	// maxNamed is how many partitions one request to elect or to move names.
	maxNamed = 10_000
)

// Election is the outcome of one.
type Election struct {
	PartitionID
	// Error is empty if the partition has a new leader.
	Error string `json:"error,omitempty"`
}

// Elect makes the preferred replicas of some partitions lead or, if unclean, gives those that have no
// leader any replica that is up. It leaves out those that turn out to need nothing.
func (c *Client) Elect(ctx context.Context, partitions []PartitionID, unclean bool) ([]Election, error) {
	how, elections := kadm.ElectPreferredReplica, []Election{}
	if unclean {
		how = kadm.ElectLiveReplica
	}
	for some := range slices.Chunk(partitions, maxNamed) {
		var asked kadm.TopicsSet
		for _, id := range some {
			asked.Add(id.Topic, id.Index)
		}
		results, err := c.kadm.ElectLeaders(ctx, how, asked)
		if err != nil {
			return elections, err
		}
		for _, id := range some {
			switch result := results[id.Topic][id.Index]; {
			case result.Err == nil:
				elections = append(elections, Election{PartitionID: id})
			case IsDenied(result.Err):
				return elections, result.Err
			case !errors.Is(result.Err, kerr.ElectionNotNeeded):
				elections = append(elections, Election{id, refused(result.Err, result.ErrMessage).Error()})
			}
		}
	}
	return elections, nil
}

// Drain keeps leadership off a broker wherever another replica is in sync, until it is undone.
// It returns what the broker leads afterwards, as that sees it.
func (c *Client) Drain(ctx context.Context, node int32, undo bool) (led []PartitionID, _ error) {
	if err := c.needOdradek("keep leadership off a node"); err != nil {
		return nil, err
	}
	if _, err := c.LiveBrokers(ctx, node); err != nil {
		return nil, err
	}
	edits := Edits{drainKey: new("true")}
	if undo {
		edits[drainKey] = nil
	}
	if err := c.AlterSettings(ctx, OfNode(node), edits); err != nil {
		return nil, err
	}
	if undo {
		preferring, err := c.partitionsWhere(ctx, node, func(p Partition) bool { return p.Replicas[0] == node && p.Leader != node })
		if err == nil {
			_, err = c.Elect(ctx, preferring, false) // one that is not in sync yet gets its turn later
		}
		if err != nil {
			return nil, err
		}
	}
	return c.partitionsWhere(ctx, node, func(p Partition) bool { return p.Leader == node })
}

// Drained returns the brokers that are up and say that they are drained.
func (c *Client) Drained(ctx context.Context) (nodes []int32, _ error) {
	answers, err := askLive(ctx, c, AnyNode, c.isDrained)
	for _, answer := range answers {
		if answer.Value {
			nodes = append(nodes, answer.ID)
		}
	}
	return nodes, err
}

func (c *Client) isDrained(ctx context.Context, b Broker) (bool, error) {
	if !c.odradek {
		return false, nil
	}
	own, err := c.Settings(ctx, OfNode(b.ID), drainKey)
	return own.Value(drainKey) == "true", err
}

// partitionsWhere asks a broker once that knows of all that the controller has decided.
func (c *Client) partitionsWhere(ctx context.Context, node int32, match func(Partition) bool) ([]PartitionID, error) {
	to := c.kgo.Broker(int(node))
	if _, err := c.reassignments(ctx, to); err != nil { // which waits for just that
		return nil, err
	}
	topics, err := topicsKnownTo(ctx, to, nil)
	matching := []PartitionID{}
	for _, p := range withMoves(topics, nil) {
		if match(p) {
			matching = append(matching, p.PartitionID)
		}
	}
	return matching, err
}
