package txn

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/pattern"
	"github.com/odradek-mq/odradek/internal/ids"
)

// Description is the state of a transactional id.
type Description struct {
	ID        string
	Producer  ids.Producer
	State     State
	TimeoutMs int32
	StartMs   int64 // of the last transaction, or -1
	// Partitions are sorted, and must not be changed. Once the transaction is
	// decided, they are those that still lack a marker.
	Partitions []Partition
}

func (i identity) describe(id string) Description {
	return Description{ID: id, Producer: i.producer(), State: i.state, TimeoutMs: i.timeoutMs, StartMs: i.startMs}
}

// Describe serves one id of a DescribeTransactions.
func (s *Service) Describe(id string) *coordinator.Reply[Description] {
	if err := checkID(id); err != nil {
		return coordinator.Refused[Description](err)
	}
	return coordinator.Do(s.shards, id, func(m *machine, _ *coordinator.Op) (Description, error) {
		i := m.identity(id)
		if i == nil {
			return Description{}, kerr.TransactionalIDNotFound
		}
		described := i.describe(id)
		described.Partitions = m.partitions(id)
		return described, nil
	})
}

// Open returns how many transactions the loaded shards have that are not complete, and when the
// oldest began, or math.MaxInt64. It waits for no commit, so it is no answer for a client.
func (s *Service) Open() (count int, oldestMs int64) {
	oldestMs = math.MaxInt64
	s.shards.Tell(func(m *machine, _ *coordinator.Op) {
		for _, i := range m.identities.All() {
			if i.state.unfinished() {
				count, oldestMs = count+1, min(oldestMs, i.startMs)
			}
		}
	})
	return count, oldestMs
}

// Filter chooses among ids. A list or Pattern that is empty lets all pass.
type Filter struct {
	States    []string
	Producers []ids.ProducerID
	// LongerThanMs, unless it is negative, is how long ago the last transaction
	// must have begun. As in Kafka, an id that has had none passes.
	LongerThanMs int64
	Pattern      string // RE2, for the whole id
}

// List returns, in order and without partitions, the ids of this node that pass f,
// and those of its States that name none.
func (s *Service) List(ctx context.Context, f Filter) (listed []Description, unknownStates []string, err error) {
	var matcher *pattern.Pattern
	if f.Pattern != "" {
		if matcher, err = pattern.Compile(f.Pattern); err != nil {
			return nil, nil, err
		}
	}
	passes, unknownStates := f.compile()
	lists, err := coordinator.Gather(ctx, s.shards, func(m *machine, op *coordinator.Op) (listed []Description) {
		nowMs := op.Now().UnixMilli()
		for id, i := range m.identities.All() {
			if passes(i, nowMs) {
				listed = append(listed, i.describe(id))
			}
		}
		return listed
	})
	if err != nil {
		return nil, nil, err
	}
	listed = slices.Concat(lists...)
	if matcher != nil { // outside the shards, since a client chooses how slow this is
		listed = slices.DeleteFunc(listed, func(d Description) bool { return ctx.Err() != nil || !matcher.Matches(d.ID) })
	}
	slices.SortFunc(listed, func(a, b Description) int { return strings.Compare(a.ID, b.ID) })
	return listed, unknownStates, ctx.Err()
}

// compile returns the test for all but the Pattern.
func (f Filter) compile() (passes func(i *identity, nowMs int64) bool, unknownStates []string) {
	var states [len(stateNames)]bool
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.States))) {
		if state := slices.Index(stateNames[:], name); state >= 0 {
			states[state] = true
		} else {
			unknownStates = append(unknownStates, name)
		}
	}
	producers := slices.Sorted(slices.Values(f.Producers))
	return func(i *identity, nowMs int64) bool {
		_, asked := slices.BinarySearch(producers, i.producerID)
		return (asked || len(producers) == 0) && (states[i.state] || len(f.States) == 0) &&
			(f.LongerThanMs < 0 || nowMs-i.startMs > f.LongerThanMs)
	}, unknownStates
}
