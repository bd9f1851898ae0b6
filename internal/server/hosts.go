package server

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
)

// resolveTimeout is how long new connections wait for the host names in new limits.
const resolveTimeout = 5 * time.Second

// Hosts is where a Door learns of the limits on single addresses.
type Hosts struct {
	Quotas func() *metadata.Quotas
	// Resolve returns the addresses of a host name, or the one that it spells.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Logger  *slog.Logger
}

// hostRules has those limits by address. Names are looked up again whenever the
// settings or the quotas have changed.
type hostRules struct {
	Hosts

	mu     sync.Mutex
	limits *config.ConnectionLimits // and quotas, which the maps were made of
	quotas *metadata.Quotas
	open   map[netip.Addr]int
	rates  map[netip.Addr]float64
}

// of returns how many connections host may have, and how many a second it may make, or 0 for any.
func (h *hostRules) of(ctx context.Context, limits *config.ConnectionLimits, host netip.Addr) (open int, rate float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if quotas := h.Quotas(); quotas != h.quotas || limits != h.limits {
		h.limits, h.quotas = limits, quotas
		h.build(ctx)
	}
	open, ok := h.open[host]
	if !ok {
		open = limits.PerHost
	}
	if rate, ok = h.rates[host]; !ok {
		rate = h.quotas.Get(quota.Entity{IP: quota.Default})[quota.Connections]
	}
	return open, rate
}

func (h *hostRules) build(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	h.open, h.rates = map[netip.Addr]int{}, map[netip.Addr]float64{}
	for name, count := range h.limits.Overrides {
		for _, host := range h.addresses(ctx, name) {
			h.open[host] = count
		}
	}
	for record := range h.quotas.All() {
		if name, ok := record.Entity.IP.Text(); ok {
			for _, host := range h.addresses(ctx, name) {
				h.rates[host] = record.Limits[quota.Connections]
			}
		}
	}
}

func (h *hostRules) addresses(ctx context.Context, name string) []netip.Addr {
	hosts, err := h.Resolve(ctx, name)
	if err != nil {
		h.Logger.Warn("a limit on connections has no effect, since its host has no address", "host", name, "error", err)
	}
	for i, host := range hosts {
		hosts[i] = host.Unmap().WithZone("")
	}
	return hosts
}
