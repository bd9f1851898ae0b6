package quota

import (
	"math"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
)

// Manager keeps count of what the clients of one node use.
type Manager struct {
	table  func() Table
	window config.QuotaWindow
	ledger *ledger
}

// NewManager returns a Manager that follows the quotas which table returns.
func NewManager(table func() Table, window config.QuotaWindow) *Manager {
	return &Manager{table: table, window: window, ledger: newLedger()}
}

// paceOf lends the burst that Kafka allows a client which has been quiet: its
// window's worth, less the sample that has just begun.
func (m *Manager) paceOf(rate float64) pace {
	return pace{rate: rate, burst: rate * float64(max(m.window.Samples-1, 1)) * m.window.Sample.Seconds(), lent: true}
}

// Meter charges one connection's requests to the accounts of its client. The nil
// Meter limits nothing. Each method that charges returns how long the client must
// hold back.
type Meter struct {
	manager    *Manager
	table      Table
	client     Client
	allowances [numKinds]allowance
}

// Meter returns the Meter for c under the quotas in force, or nil if none is set. That
// is last, the result of the connection's previous call, unless something has changed.
// A Meter never changes, so a reply may keep it.
func (m *Manager) Meter(last *Meter, c Client) *Meter {
	if m == nil {
		return nil
	}
	switch table := m.table(); {
	case table.Empty():
		return nil
	case last != nil && last.table == table && last.client == c:
		return last
	default:
		return &Meter{manager: m, table: table, client: c, allowances: allowances(table, c)}
	}
}

// Limits reports whether the client has a quota of this kind.
func (m *Meter) Limits(kind Kind) bool { return m != nil && m.allowances[kind].rate > 0 }

func (m *Meter) charge(kind Kind, use func(*bucket) time.Duration) time.Duration {
	if !m.Limits(kind) {
		return 0
	}
	a := &m.allowances[kind]
	return m.manager.ledger.with(a.account, m.manager.paceOf(a.rate), use)
}

// Produced charges for a Produce request of that size.
func (m *Meter) Produced(bytes int) time.Duration {
	return m.charge(ProducedBytes, func(b *bucket) time.Duration { return b.spend(float64(bytes)) })
}

// Fetch charges for a reply of that size, unless it returns a time. The reply must
// then be withheld.
func (m *Meter) Fetch(bytes int) time.Duration {
	return m.charge(FetchedBytes, func(b *bucket) time.Duration { return b.reserve(float64(bytes)) })
}

// MaxFetch returns the size of the largest reply that the client need not save up for.
func (m *Meter) MaxFetch() int {
	if !m.Limits(FetchedBytes) {
		return math.MaxInt32
	}
	return int(min(m.manager.paceOf(m.allowances[FetchedBytes].rate).burst, math.MaxInt32))
}

// Worked charges for the time spent on a request. The result is at most one sample
// of the window, so that one slow request cannot cost a member its place in a group.
func (m *Meter) Worked(spent time.Duration) time.Duration {
	return m.charge(RequestTime, func(b *bucket) time.Duration {
		// A client that is held back by less than it owes could pile up debt without end.
		b.level = min(b.level+100*spent.Seconds(), 2*b.burst)
		return min(b.debt(), m.manager.window.Sample)
	})
}
