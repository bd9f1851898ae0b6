package group

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/classic"
	"github.com/odradek-mq/odradek/internal/coordinator/group/consumer"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// newFleet has the topics "a", with so many partitions, and "b", with three.
func newFleet(t *testing.T, partitions int32, settings ...string) *fleet {
	f := &fleet{shardRig: newShardRig(t, &metadata.Image{}, settings...), fatalf: t.Fatalf}
	var records []metadata.Record
	for name, size := range map[string]int32{"a": partitions, "b": 3} {
		id := ids.TopicID{name[0]}
		records = append(records, metadata.TopicRecord{ID: id, Name: name})
		for index := range size {
			records = append(records, metadata.PartitionRecord{Topic: id, Index: index})
		}
	}
	f.change(records...)
	return f
}

// step has a client take its next step, and demands that no partition has two owners.
func (f *fleet) step(c *fleetClient) {
	c.step()
	for _, other := range f.clients {
		for p := range c.owns {
			if other != c && other.owns[p] {
				f.fatalf("%v is consumed by both %q and %q", p, c.id, other.id)
			}
		}
	}
}

// tick lets a second pass, in which every client does enough to stay a member.
func (f *fleet) tick() {
	for range 2 {
		f.FinishJobs()
		for _, c := range f.clients {
			f.step(c)
		}
	}
	f.Advance(time.Second)
}

// reload replaces the shard, which loses the replies that it has not sent.
func (f *fleet) reload(log []coordinator.Record) {
	f.shardRig = f.reloaded(log)
	for _, c := range f.clients {
		if c.recovery != nil && !c.ready() {
			c.loseReply()
		}
	}
}

// settle waits until the group is stable, has only the running clients, and they
// consume all that they subscribe to.
func (f *fleet) settle() {
	const patience = 200 // seconds, which outlasts every time-out
	for range patience {
		if f.tick(); f.isSettled() {
			return
		}
	}
	f.fatalf("the group has not settled: %+v", f.stored())
}

func (f *fleet) isSettled() bool {
	g, ok := f.state.group(fleetGroup).(interface{ Len() int })
	if !ok || len(f.clients) == 0 {
		return len(f.clients) == 0
	}
	missing := map[string]int{}
	for _, c := range f.clients {
		for _, topic := range c.topics {
			missing[topic] = int(f.state.env.Image.Topic(topic).NumPartitions())
		}
	}
	for _, c := range f.clients {
		if c.dialect != modern && (c.recovery != nil || f.heartbeat(c) != nil) {
			return false
		}
		for p := range c.assigned {
			missing[p.topic]--
		}
	}
	for _, n := range missing {
		if n != 0 {
			return false
		}
	}
	return g.Len() == len(f.clients) && f.state.group(fleetGroup).Summary().State == "Stable"
}

// stored returns what a reload must keep of the group, a line for each member.
func (r *shardRig) stored() string {
	var lines []string
	add := func(parts ...any) {
		line, err := json.Marshal(parts)
		if err != nil {
			r.t.Fatal(err)
		}
		lines = append(lines, strings.NewReplacer("[]", "null", `""`, "null").Replace(string(line)))
	}
	switch g := r.state.group(fleetGroup).(type) {
	case *consumer.Group:
		add("epochs", g.Epoch(), g.TargetEpoch())
		for id, m := range g.Members() {
			add(id, m.Profile(), fmt.Sprint(m.Current(), m.Target()))
		}
	case *classic.Group:
		add("generation", g.Generation(), g.State())
		for _, m := range g.Members() {
			add(m.ID, m.InstanceID, m.Client, m.Assignment)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// checkReplay demands that the log, whole or compacted, gives the live state. Of a
// classic group that is rebalancing, the log has only the kind.
func (f *fleet) checkReplay(compacted []coordinator.Record) {
	whole := f.reloaded(f.Log)
	if diff := cmp.Diff(whole.stored(), f.reloaded(compacted).stored()); diff != "" {
		f.fatalf("compaction changed the group: %s", diff)
	}
	if g, ok := f.state.group(fleetGroup).(*classic.Group); ok && g.State() != classic.Stable {
		if _, ok := whole.state.group(fleetGroup).(*classic.Group); !ok {
			f.fatalf("a classic group was reloaded as %+v", whole.stored())
		}
	} else if diff := cmp.Diff(f.stored(), whole.stored()); diff != "" {
		f.fatalf("replay changed the group: %s", diff)
	}
}

func TestAMixedFleetNeverSharesAPartitionAndSettles(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		const offloaded = 510 // enough partitions for the assignor to run outside the shard
		f := newFleet(t, rapid.SampledFrom([]int32{4, 1, 2, 3, 5, 6, 7, 8, 9, offloaded}).Draw(rt, "partitions"),
			"group.consumer.assignment.interval.ms="+rapid.SampledFrom([]string{"0", "1000"}).Draw(rt, "interval"),
			"group.consumer.migration.policy="+rapid.SampledFrom([]string{"bidirectional", "bidirectional", "upgrade"}).Draw(rt, "policy"))
		f.fatalf = rt.Fatalf
		subscriptions := [][]string{{"a"}, {"a", "b"}, {"a"}, {"b"}, {"a", "b"}}
		slots := make([]*fleetClient, len(subscriptions))
		compacted := func() []coordinator.Record {
			return coordinator.Compacted(f.Log, rapid.IntRange(0, len(f.Log)).Draw(rt, "cleaned"), rapid.Bool().Draw(rt, "tombstones"))
		}

		// The classic protocol itself loses a partition for which the leader is waiting
		// if its static owner restarts, until something else starts a rebalance.
		mayHaveLostPartitions := false
		for range rapid.IntRange(10, 150).Draw(rt, "events") {
			slot := rapid.IntRange(0, len(slots)-1).Draw(rt, "slot")
			switch c, event := slots[slot], rapid.IntRange(0, 19).Draw(rt, "event"); {
			case c == nil && event%2 == 0:
				instanceID := ""
				if slot%2 == 1 {
					instanceID = fmt.Sprint("instance-", slot)
				}
				slots[slot] = f.start(dialect(rapid.IntRange(0, 2).Draw(rt, "dialect")), instanceID, subscriptions[slot]...)
			case c == nil, event == 10:
				f.tick()
			case event < 10:
				for range 1 + event/3 {
					f.step(c)
				}
			case event < 15:
				mayHaveLostPartitions = mayHaveLostPartitions || c.dialect == cooperative && c.instanceID != nil
				if slots[slot] = nil; event == 14 {
					f.crash(c)
				} else {
					f.stop(c)
				}
			case event == 15:
				c.loseReply()
			case event == 16:
				f.FinishJobs()
			case event == 17:
				f.checkReplay(compacted())
			default:
				f.reload(compacted())
			}
		}
		if mayHaveLostPartitions {
			f.tick()
			f.tick()
			if g, ok := f.state.group(fleetGroup).(*classic.Group); ok && g.State() == classic.Stable {
				f.Run(func(op *coordinator.Op) { g.Rebalance(op, "the test") })
			}
		}
		f.settle()
		f.checkReplay(compacted())

		_, isConsumerGroup := f.state.group(fleetGroup).(*consumer.Group)
		needsOne := slices.ContainsFunc(f.clients, func(c *fleetClient) bool { return c.dialect == modern })
		if len(f.clients) > 0 && f.state.env.Settings.Groups.Consumer.Downgrade && isConsumerGroup != needsOne {
			rt.Fatalf("the group is of the wrong kind for its members: %+v", f.stored())
		}
	})
}
