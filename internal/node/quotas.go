package node

import (
	"context"
	"net"
	"net/netip"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/server"
)

// openQuotas sets n.door. Neither it nor the result may be used before n.member is set.
func (n *Node) openQuotas() *quota.Manager {
	quotas := quota.NewManager(func() quota.Table { return n.quotaTable() }, n.fixed.Quotas.Window)
	n.door = server.NewDoor(quotas, server.Hosts{Quotas: n.quotaTable, Resolve: n.resolve, Logger: n.opts.Logger})
	return quotas
}

// quotaTable is called for every request, so it takes a lock only while the node starts.
func (n *Node) quotaTable() *metadata.Quotas {
	if image := n.member.Image(); image != nil {
		return image.Quotas()
	}
	return n.member.Known().Quotas()
}

func (n *Node) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if n.opts.Resolve != nil {
		return n.opts.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}
