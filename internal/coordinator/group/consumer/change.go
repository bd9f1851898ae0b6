package consumer

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// Change is a transaction on a group. Each step alters the group at once, so that
// the next sees its result, and notes the record that says the same. commit writes
// those as one batch, or else puts the group back as it was. A Change ends with
// commit or abort, within the operation that began it.
//
// A member's request takes these steps, in order: admit, update, refresh, retarget
// and reconcile.
type Change struct {
	g  *Group
	op *coordinator.Op

	records   []coordinator.Record
	undo      []func()
	committed []func()
	cause     cause // why the group epoch has yet to rise, if it has to
}

// Begin starts a Change.
func (g *Group) Begin(op *coordinator.Op) *Change { return &Change{g: g, op: op} }

// Group returns the group that is being changed.
func (c *Change) Group() *Group { return c.g }

// Write adds records that are not the group's own, such as the tombstones of the
// one that it replaces.
func (c *Change) Write(records ...coordinator.Record) { c.records = append(c.records, records...) }

// OnCommit has effect run, after those before it, if the Change is committed.
func (c *Change) OnCommit(effect func()) { c.committed = append(c.committed, effect) }

// commit ends the Change. Its error is for the client, and means that nothing changed.
func (c *Change) commit() error { return c.commitWith(c.op.Write) }

func (c *Change) commitWith(write func(...coordinator.Record) error) error {
	if err := write(c.records...); err != nil {
		c.abort()
		return err
	}
	if len(c.records) > 0 {
		c.g.revision++
	}
	for _, effect := range c.committed {
		effect()
	}
	return nil
}

// abort ends the Change and takes back its steps.
func (c *Change) abort() {
	for _, undo := range slices.Backward(c.undo) {
		undo()
	}
}

// put gives the group a whole member, and starts no rebalance.
func (c *Change) put(id string, profile record.Member, current Current, target Partitions) *Member {
	m := c.g.memberOrNew(id)
	c.setProfile(m, &profile)
	c.setTarget(m, &target)
	c.setCurrent(m, &current)
	return m
}

// startAt makes epoch that of a new group and of the target that put has given it.
func (c *Change) startAt(epoch int32) {
	c.setEpoch(epoch)
	c.setTargetEpoch(record.TargetEpoch{Epoch: epoch})
}

// drop takes a member out, in the order that Kafka's replay insists on.
func (c *Change) drop(m *Member) {
	c.setCurrent(m, nil)
	c.setTarget(m, nil)
	c.setProfile(m, nil)
	c.OnCommit(func() { c.g.cancelDeadlines(c.op, m) })
}

func (c *Change) setProfile(m *Member, profile *record.Member) {
	old := m.profile
	c.g.setProfile(m, profile)
	c.note(recordOf(c.g.key(record.KindMember, m.ID), profile), func() { c.g.setProfile(m, old) })
}

func (c *Change) setCurrent(m *Member, current *Current) {
	old := m.current
	c.g.setCurrent(m, current)
	c.note(recordOf(c.g.key(record.KindCurrentAssignment, m.ID), storedCurrent(current)), func() { c.g.setCurrent(m, old) })
}

func (c *Change) setTarget(m *Member, target *Partitions) {
	old := m.target
	c.g.setTarget(m, target)
	c.note(recordOf(c.g.key(record.KindTargetAssignment, m.ID), storedTarget(target)), func() { c.g.setTarget(m, old) })
}

func (c *Change) setMatches(pattern string, matches *record.Regex) {
	old := c.g.matches(pattern)
	c.g.setMatches(pattern, matches)
	c.note(recordOf(c.g.key(record.KindRegex, pattern), matches), func() { c.g.setMatches(pattern, old) })
}

// setEpoch also notes the subscribed topics as they are.
func (c *Change) setEpoch(epoch int32) {
	g := c.g
	old, wasStored := g.epoch, g.epochStored
	g.epoch, g.epochStored = record.GroupEpoch{Epoch: epoch, MetadataHash: g.topics.hash(g.env.Image)}, true
	c.note(kind.Record(g.key(record.KindGroupEpoch, ""), &g.epoch), func() { g.epoch, g.epochStored = old, wasStored })
}

func (c *Change) setTargetEpoch(target record.TargetEpoch) {
	g, old := c.g, c.g.target
	g.target = target
	c.note(kind.Record(g.key(record.KindTargetEpoch, ""), &g.target), func() { g.target = old })
}

func (c *Change) note(r coordinator.Record, undo func()) {
	c.records, c.undo = append(c.records, r), append(c.undo, undo)
}
