package node

import "github.com/odradek-mq/odradek/internal/quota"

// openQuotas comes once n.member is set, and before anything is accepted.
func (n *Node) openQuotas() *quota.Manager {
	return quota.NewManager(n.quotaTable, n.fixed.Quotas.Window)
}

// quotaTable is called for every request, so it takes a lock only while the node starts.
func (n *Node) quotaTable() quota.Table {
	if image := n.member.Image(); image != nil {
		return image.Quotas()
	}
	return n.member.Known().Quotas()
}
