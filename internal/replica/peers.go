package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
)

// ServePeer answers another replica's call, and returns when its stream ends.
func (m *Manager) ServePeer(ctx context.Context, call *peer.Call) {
	switch call.Purpose {
	case peer.Repair:
		m.donate(call)
	case peer.Ends:
		m.tellEnds(call)
	default:
		m.serveFollower(ctx, call)
	}
}

// vetCallee checks that a caller has reached the node that it meant to.
func (m *Manager) vetCallee(image *metadata.Image, cluster string, node ids.NodeID) error {
	if image == nil {
		return errors.New("it is still starting")
	}
	if cluster != image.ClusterID || node != m.opts.NodeID {
		return fmt.Errorf("this is node %d of cluster %s, not node %d of cluster %q; check advertised.listeners",
			m.opts.NodeID, image.ClusterID, node, cluster)
	}
	return nil
}

// dial opens a stream to another broker, as peer.Dial does.
func (m *Manager) dial(ctx context.Context, node ids.NodeID, purpose peer.Purpose, hello, welcome any) (*peer.Conn, error) {
	address, err := m.image.Load().BrokerAddress(node, m.opts.Settings.InterBrokerListener)
	if err != nil {
		return nil, err
	}
	return peer.Dial(ctx, m.opts.Dial, address, purpose, hello, welcome)
}
