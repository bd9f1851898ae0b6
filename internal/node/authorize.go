package node

import (
	"fmt"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/acl"
)

func (n *Node) policy() *acl.Policy {
	settings := n.fixed.Authorization
	policy := &acl.Policy{SuperUsers: map[auth.Principal]bool{}, OpenByDefault: settings.OpenByDefault}
	for _, principal := range settings.SuperUsers {
		policy.SuperUsers[auth.Principal(principal)] = true
	}
	return policy
}

// authorizer returns what judges clients' requests.
func (n *Node) authorizer() auth.Authorizer {
	if !n.fixed.Authorization.Enabled {
		return nil
	}
	policy := n.policy()
	return func(who auth.Caller, op auth.Operation, resource auth.Resource) bool {
		return policy.Allows(n.member.Image().ACLs(), who, op, resource)
	}
}

// authorizeNode returns an error unless caller may open a stream as another node. It is
// also asked before this one has joined, when all it has is n.member.Known.
func (n *Node) authorizeNode(caller auth.Caller) error {
	if !n.fixed.Authorization.Enabled {
		return nil
	}
	switch policy, known := n.policy(), n.member.Known(); {
	case policy.IsSuper(caller.Principal):
	case known.ClusterID == "":
		return fmt.Errorf("it has no ACLs yet, and %.200q is not among its super.users: add the nodes' principal there", caller.Principal)
	case !policy.Allows(known.ACLs(), caller, auth.ClusterAction, auth.TheCluster()):
		return fmt.Errorf("%.200q may not act as a node: add it to super.users, or allow it ClusterAction on the cluster", caller.Principal)
	}
	return nil
}
