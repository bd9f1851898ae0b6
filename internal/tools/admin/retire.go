package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const cordonKey = "cordoned.log.dirs"

// Cordon keeps new replicas off a broker that is up. undo gives it the cordon that it had,
// and is not needed after an error.
func (c *Client) Cordon(ctx context.Context, node int32) (undo func() error, _ error) {
	settings, err := c.Settings(ctx, OfNode(node), cordonKey)
	if err != nil {
		return nil, err
	}
	before := Edits{cordonKey: nil}
	if len(settings) > 0 && settings[0].Source == "node" {
		before[cordonKey] = settings[0].Value
	}
	ctx = context.WithoutCancel(ctx)
	undo = func() error {
		return about(c.AlterSettings(ctx, OfNode(node), before), "node %d may still have %s=*, and take no new replicas", node, cordonKey)
	}
	err = about(c.AlterSettings(ctx, OfNode(node), Edits{cordonKey: new("*")}), "cordon node %d", node)
	if err != nil && isPassing(err) { // no refusal, so it may have taken effect
		err = errors.Join(err, undo())
	}
	return undo, err
}

// CheckRetirement says what would keep a node from being retired once its known replicas have moved.
func (c *Cluster) CheckRetirement(node Node) error {
	voters, up := c.voters()
	if node.Up {
		up--
	}
	switch {
	case slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.opaque }):
		return fmt.Errorf("there are topics that you may not describe, and they would be left on node %d; use a user who may describe all", node.ID)
	case node.Voter && voters > 1 && 2*up <= voters-1:
		return fmt.Errorf("the voters that are up would have no majority without node %d; first start or decommission those that are down", node.ID)
	}
	return nil
}

// Retire takes a node that has no replicas out of the quorum and off the list of brokers.
func (c *Client) Retire(ctx context.Context, node Node) error {
	if node.Replicas > 0 {
		return fmt.Errorf("node %d still has %d replicas", node.ID, node.Replicas)
	}
	if err := c.RemoveVoter(ctx, node.ID); err != nil {
		return err
	}
	if c.odradek { // where any node with that role may be given a vote
		resp, err := (&kmsg.UnregisterControllerRequest{ControllerID: node.ID}).RequestWith(ctx, c.kgo)
		if err == nil && resp.ErrorCode != kerr.ControllerIDNotRegistered.Code {
			err = refusedWith(resp.ErrorCode, resp.ErrorMessage)
		}
		if err != nil {
			return about(err, "unregister node %d as a controller", node.ID)
		}
	}
	if !node.IsBroker {
		return nil
	}
	resp, err := (&kmsg.UnregisterBrokerRequest{BrokerID: node.ID}).RequestWith(ctx, c.kgo)
	if err == nil && resp.ErrorCode != kerr.BrokerIDNotRegistered.Code {
		err = refusedWith(resp.ErrorCode, resp.ErrorMessage)
	}
	return about(err, "unregister node %d", node.ID)
}
