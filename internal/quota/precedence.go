package quota

import (
	"strings"

	"github.com/odradek-mq/odradek/internal/auth"
)

// Table is the quotas that are set, at one moment. It never changes, and two that
// compare equal have the same contents.
type Table interface {
	// Get returns the limits that are set for exactly this Entity.
	Get(Entity) Limits
	// Empty reports whether none is set at all.
	Empty() bool
}

// Client is who makes a request.
type Client struct {
	Principal auth.Principal
	ID        string
}

// maxRate is a rate that nothing reaches. Higher ones, up to infinity, count as no
// limit, which keeps the arithmetic finite.
const maxRate = 1e18

// allowance is the quota of one Kind that applies to a client.
type allowance struct {
	account account
	rate    float64 // 0 for no limit
}

// allowances finds, for each Kind by itself, the most specific quota that covers c.
// Whoever is no user, such as the node's own program, has none.
func allowances(table Table, c Client) (found [numKinds]allowance) {
	name, isUser := strings.CutPrefix(string(c.Principal), "User:")
	if !isUser || table.Empty() {
		return found
	}
	user, id := Named(name), Named(c.ID)
	var settled [numKinds]bool
	for _, entity := range [...]Entity{
		{User: user, ClientID: id},
		{User: user, ClientID: Default},
		{User: user},
		{User: Default, ClientID: id},
		{User: Default, ClientID: Default},
		{User: Default},
		{ClientID: id},
		{ClientID: Default},
	} {
		if c.ID == "" && entity.ClientID != Absent {
			continue // as in Kafka, a default does not stand for a missing id
		}
		// Clients share an account if they agree in the parts that the entity has.
		var owner Entity
		if entity.User != Absent {
			owner.User = user
		}
		if entity.ClientID != Absent {
			owner.ClientID = id
		}
		for kind, rate := range table.Get(entity) {
			if rate == 0 || settled[kind] {
				continue
			}
			settled[kind] = true
			if rate <= maxRate {
				found[kind] = allowance{account{Kind(kind), owner}, rate}
			}
		}
	}
	return found
}
