package consumer

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

func (g *Group) key(k record.Kind, name string) record.Key {
	return record.Key{Kind: k, Group: g.id, Name: name}
}

// value is a pointer to the value of a record.
type value[V any] interface {
	*V
	Append([]byte) []byte
	Decode([]byte) error
}

// recordOf encodes v, or a tombstone for nil.
func recordOf[V any, P value[V]](key record.Key, v P) coordinator.Record {
	if v == nil {
		return kind.Tombstone(key)
	}
	return kind.Record(key, v)
}

// replayAs hands set the value that b encodes, or nil for a tombstone.
func replayAs[V any, P value[V]](b []byte, set func(P)) error {
	var v P
	if b != nil {
		v = new(V)
		if err := v.Decode(b); err != nil {
			return err
		}
	}
	set(v)
	return nil
}

// Replay applies one record of the group, but for the tombstone of its epoch, which
// ends it. Records of different keys may come in any order.
func (g *Group) Replay(key record.Key, b []byte) error {
	switch key.Kind {
	case record.KindGroupEpoch:
		return replayAs(b, func(v *record.GroupEpoch) { g.epoch, g.epochStored = *v, true })
	case record.KindTargetEpoch:
		return replayAs(b, func(v *record.TargetEpoch) {
			if v == nil {
				v = &record.TargetEpoch{Epoch: firstEpoch}
			}
			g.target = *v
		})
	case record.KindMember:
		return replayAs(b, func(v *record.Member) {
			if v != nil {
				v.Topics = distinct(v.Topics)
			}
			g.setProfile(g.memberOrNew(key.Name), v)
		})
	case record.KindCurrentAssignment:
		return replayAs(b, func(v *record.CurrentAssignment) { g.setCurrent(g.memberOrNew(key.Name), loadedCurrent(v)) })
	case record.KindTargetAssignment:
		return replayAs(b, func(v *record.TargetAssignment) { g.setTarget(g.memberOrNew(key.Name), loadedTarget(v)) })
	case record.KindRegex:
		return replayAs(b, func(v *record.Regex) {
			if v != nil {
				v.Topics = distinct(v.Topics)
			}
			g.setMatches(key.Name, v)
		})
	default:
		return nil
	}
}

// Resume implements kind.Group. Every member gets its time-outs afresh.
func (g *Group) Resume(op *coordinator.Op) {
	for _, m := range g.members.All() {
		g.renewSession(op, m)
		g.watchRevocation(op, m)
	}
	for _, r := range g.regexes.All() {
		g.scan.owesRebalance = g.scan.owesRebalance || r.matches == nil
	}
}

// Tombstones implements kind.Group, in the order that Kafka's replay insists on.
func (g *Group) Tombstones() []coordinator.Record {
	var records []coordinator.Record
	bury := func(k record.Kind, names ...string) {
		for _, name := range names {
			records = append(records, kind.Tombstone(g.key(k, name)))
		}
	}
	members := sortedKeys(&g.members)
	bury(record.KindCurrentAssignment, members...)
	bury(record.KindTargetAssignment, members...)
	bury(record.KindTargetEpoch, "")
	bury(record.KindMember, members...)
	bury(record.KindRegex, sortedKeys(&g.regexes)...)
	bury(record.KindGroupEpoch, "")
	return records
}

func sortedKeys[V any](m *coordinator.Map[string, V]) []string {
	keys := make([]string, 0, m.Len())
	for key := range m.All() {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func storedCurrent(c *Current) *record.CurrentAssignment {
	if c == nil {
		return nil
	}
	return &record.CurrentAssignment{
		Epoch: c.Epoch, PreviousEpoch: c.PreviousEpoch, State: c.State,
		Assigned: c.Assigned.stored(), Revoking: c.Revoking.stored(),
	}
}

func loadedCurrent(v *record.CurrentAssignment) *Current {
	if v == nil {
		return nil
	}
	since := max(v.Epoch, 0)
	return &Current{
		Epoch: v.Epoch, PreviousEpoch: v.PreviousEpoch, State: v.State,
		Assigned: fromStored(v.Assigned, since), Revoking: fromStored(v.Revoking, since),
	}
}

func storedTarget(target *Partitions) *record.TargetAssignment {
	if target == nil {
		return nil
	}
	return &record.TargetAssignment{Topics: target.stored()}
}

func loadedTarget(v *record.TargetAssignment) *Partitions {
	if v == nil {
		return nil
	}
	return new(fromStored(v.Topics, 0))
}
