package group

import (
	"context"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
)

// Listed is one group of a listing.
type Listed struct {
	ID string
	kind.Summary
}

// List returns, by id, the groups of this node that are in one of the states and
// of one of the types. Case does not matter, and an empty filter lets all pass.
func (s *Service) List(ctx context.Context, states, types []string) ([]Listed, error) {
	inState, ofType := make(filter), make(filter)
	for _, name := range states {
		inState.add(strings.TrimSpace(name)) // as Kafka does, and only for states
	}
	for _, name := range types {
		ofType.add(name)
	}
	lists, err := coordinator.Gather(ctx, s.shards, func(st *state, _ *coordinator.Op) []Listed {
		listed := make([]Listed, 0, st.groups.Len())
		for id, g := range st.groups.All() {
			listed = append(listed, Listed{ID: id, Summary: g.Summary()})
		}
		return listed
	})
	all := slices.DeleteFunc(slices.Concat(lists...), func(g Listed) bool { return !inState.passes(g.State) || !ofType.passes(g.Type) })
	slices.SortFunc(all, func(a, b Listed) int { return strings.Compare(a.ID, b.ID) })
	return all, err
}

// Rebalances returns the last few of a group that this coordinator has seen, oldest first.
func (s *Service) Rebalances(groupID string) *coordinator.Reply[[]kind.Rebalance] {
	return do(s, groupID, func(st *state, _ *coordinator.Op) ([]kind.Rebalance, error) {
		return st.env.Rebalances.Of(groupID), nil
	})
}

// Progress is how far a group has come.
type Progress struct {
	ID      string
	Members int
	Offsets []offsets.TopicOffsets
}

// Progress returns that of the groups which are loaded, in no order. It waits for no commit, so it
// is no answer for a client.
func (s *Service) Progress() (all []Progress) {
	s.shards.Tell(func(st *state, _ *coordinator.Op) {
		for id, g := range st.groups.All() {
			all = append(all, Progress{id, g.Len(), st.offsets.FetchAll(id)})
		}
	})
	return all
}

// filter is a set of names in lower case.
type filter map[string]bool

func (f filter) add(name string) { f[strings.ToLower(name)] = true }

func (f filter) passes(name string) bool { return len(f) == 0 || f[strings.ToLower(name)] }
