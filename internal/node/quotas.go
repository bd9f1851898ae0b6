package node

import "github.com/odradek-mq/odradek/internal/quota"

// openQuotas comes once n.member is set, and before anything is accepted.
func (n *Node) openQuotas() *quota.Manager { return new(quota.Manager) }
