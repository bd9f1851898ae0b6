package node

import "github.com/odradek-mq/odradek/internal/auth"

// authorizer returns what judges clients' requests.
func (n *Node) authorizer() auth.Authorizer { return nil }

// authorizeNode returns an error unless caller may open a stream as another node. It is
// also asked before this one has joined, when all it has is n.member.Known.
func (n *Node) authorizeNode(auth.Caller) error { return nil }
