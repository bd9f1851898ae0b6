package quota

import (
	"net/netip"
	"time"
)

// ConnectFrom charges for a new connection from an address that may make rate a second,
// unless it returns a time. The connection must then be held that long, and closed.
func (m *Manager) ConnectFrom(host netip.Addr, rate float64) time.Duration {
	owner := account{Connections, Entity{IP: Named(host.String())}}
	return min(m.ledger.with(owner, m.paceOf(rate), func(b *bucket) time.Duration { return b.reserve(1) }), m.window.Sample)
}

// Pacer spaces out the new connections of a listener or a node. Its zero value is
// ready, and it is not safe for concurrent use.
type Pacer struct{ bucket bucket }

// Connect charges p for a new connection, and returns how long that has to wait.
// As in Kafka, none waits for longer than one sample of the window.
func (m *Manager) Connect(p *Pacer, rate float64) time.Duration {
	b := &p.bucket
	b.advance(time.Now(), m.paceOf(rate))
	b.level = min(b.level+1, 2*b.burst+1)
	return min(b.debt(), m.window.Sample)
}
