package kind

import "slices"

// keptRebalances is how many of a group's are remembered.
const keptRebalances = 10

// Rebalance is the start of one. Its texts are clipped.
type Rebalance struct {
	AtMillis int64
	// Epoch is the generation or group epoch that it leads to.
	Epoch, Members int32
	Cause          string
	// These are empty unless the cause is about a member. Reason is that member's own.
	Member, Host, Reason string
}

// Rebalances has the last few of each group, by its id, so they outlast a change of
// protocol. They are not in the log, and a new coordinator starts without any.
type Rebalances struct{ byGroup map[string][]Rebalance }

// Add remembers one, and forgets the oldest if there are too many.
func (r *Rebalances) Add(groupID string, rebalance Rebalance) {
	if r.byGroup == nil {
		r.byGroup = make(map[string][]Rebalance)
	}
	kept := r.byGroup[groupID]
	if len(kept) == keptRebalances {
		kept = slices.Delete(kept, 0, 1)
	}
	r.byGroup[groupID] = append(kept, rebalance)
}

// Of returns a copy of a group's, oldest first.
func (r *Rebalances) Of(groupID string) []Rebalance { return slices.Clone(r.byGroup[groupID]) }

// Forget is for a group that is deleted.
func (r *Rebalances) Forget(groupID string) { delete(r.byGroup, groupID) }
