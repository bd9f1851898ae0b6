package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/peer"
)

// servePeer hands a stream that another node asks for to the part that it is meant for.
func (n *Node) servePeer(ctx context.Context, listener string, caller auth.Caller, call *peer.Call) {
	if err := n.admitPeer(listener, caller, call.Purpose); err != nil {
		call.Refuse(err)
		return
	}
	switch broker := n.broker.Load(); {
	case call.Purpose == peer.Quorum:
		n.member.Serve(ctx, call)
	case !slices.Contains([]peer.Purpose{peer.Replication, peer.Repair, peer.Transactions, peer.Ends}, call.Purpose):
		call.Refuse(fmt.Errorf("its release has no stream for %.40q", call.Purpose))
	case broker == nil:
		call.Refuse(errors.New("it has not registered as a broker"))
	case call.Purpose == peer.Transactions:
		broker.transactions.ServePeer(ctx, call)
	default:
		broker.replicas.ServePeer(ctx, call)
	}
}

// admitPeer keeps streams to the listeners that are meant for them, so that a listener
// for clients is no way around their gates.
func (n *Node) admitPeer(listener string, caller auth.Caller, purpose peer.Purpose) error {
	switch only := n.fixed.QuorumListener(); {
	case !n.fixed.IsForNodes(listener):
		return fmt.Errorf("%s is its listener for clients: give the address of the one for nodes", listener)
	case purpose == peer.Quorum && only != "" && listener != only:
		return fmt.Errorf("%s is not for the quorum: give the address of listener %s on a controller", listener, only)
	case purpose != peer.Quorum && listener != n.fixed.InterBrokerListener:
		return fmt.Errorf("%s is not its inter.broker.listener.name, which must be the same on all brokers", listener)
	}
	return n.authorizeNode(caller)
}
