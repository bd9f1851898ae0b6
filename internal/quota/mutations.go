package quota

import (
	"time"

	"github.com/odradek-mq/odradek/internal/config"
)

// MutationLedger keeps count of the partitions that clients create and delete. The
// controller holds it, so these quotas are for the whole cluster.
type MutationLedger struct {
	window config.QuotaWindow
	ledger *ledger
}

// NewMutationLedger returns a ledger in which nobody has used anything.
func NewMutationLedger(window config.QuotaWindow) *MutationLedger {
	return &MutationLedger{window: window, ledger: newLedger()}
}

// Demand is what one request would change. It is sent between nodes.
type Demand struct {
	Client Client
	// Partitions has a count for each topic, in order.
	Partitions []int32
	// Strict says that the client understands a refusal. Any other is only slowed.
	Strict bool
}

// Grant is the answer to a Demand. It is sent between nodes.
type Grant struct {
	Topics   int // how many of the first may go ahead
	Throttle time.Duration
}

// Charge admits topics for as long as the client has no debt, so that one of any size
// gets its turn. As in Kafka, a strict client learns of a debt only by a refusal.
func (l *MutationLedger) Charge(table Table, d Demand) Grant {
	a := allowances(table, d.Client)[Mutations]
	if a.rate == 0 {
		return Grant{Topics: len(d.Partitions)}
	}
	var admitted int
	p := pace{rate: a.rate, burst: a.rate * float64(l.window.Samples) * l.window.Sample.Seconds()}
	throttle := l.ledger.with(a.account, p, func(b *bucket) time.Duration {
		for _, count := range d.Partitions {
			if d.Strict && b.debt() > 0 {
				return b.debt()
			}
			b.spend(float64(count))
			admitted++
		}
		if d.Strict {
			return 0
		}
		return b.debt()
	})
	return Grant{Topics: admitted, Throttle: throttle}
}
