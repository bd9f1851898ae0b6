package node

import (
	"errors"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/monitor"
)

// The methods in this file may also be called while the node starts, once Options.Attach has been.

// serving is what a node has once it serves clients.
type serving struct {
	sources   monitor.Sources
	listeners *listeners
}

var (
	errStarting = errors.New("the node is recovering its logs, or waiting for its cluster")
	errStopping = errors.New("the node is stopping")
)

func (n *Node) serves() (*serving, error) {
	switch s := n.serving.Load(); {
	case n.ending.Err() != nil:
		return nil, errStopping
	case s == nil:
		return nil, errStarting
	default:
		return s, nil
	}
}

// Sources returns the parts to be watched, or why the node does not serve.
func (n *Node) Sources() (*monitor.Sources, error) {
	s, err := n.serves()
	if err != nil {
		return nil, err
	}
	return &s.sources, nil
}

// Gate returns what secures a listener, which is nil if it is plaintext.
func (n *Node) Gate(listener string) *gate.Gate { return n.gates[listener] }

// Addresses returns the address that a listener for clients advertises, and one at which it is bound.
func (n *Node) Addresses(listener string) (advertised, bound string, _ error) {
	s, err := n.serves()
	if err != nil {
		return "", "", err
	}
	for _, socket := range s.listeners.sockets {
		if socket.Name == listener && bound == "" {
			bound = socket.Socket.Addr().String()
		}
	}
	endpoint, _ := (&metadata.Broker{Endpoints: s.listeners.clients}).Endpoint(listener)
	return endpoint.Address(), bound, nil
}

// RightsFollowHost reports whether any ACL of a principal names a host. With no principal, it
// answers for all. The node has to have served.
func (n *Node) RightsFollowHost(who auth.Principal) bool {
	if !n.fixed.Authorization.Enabled || n.policy().IsSuper(who) {
		return false
	}
	for a := range n.member.Image().ACLs().All() {
		if a.Host != "*" && (who == "" || a.Principal == who || a.Principal == auth.User("*")) {
			return true
		}
	}
	return false
}
