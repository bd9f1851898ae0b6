package isr

import (
	"fmt"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// leader is node 1 of the replicas 1 to 3, in an epoch that began at offset 10.
// Its followers are connected, and its watermark is at 5.
type leader struct {
	Tracker
	state          metadata.Partition
	sync           bool
	brokers        map[ids.NodeID]*metadata.Broker
	end, watermark ids.Offset
}

type step func(*leader)

func run(minISR int32, members []ids.NodeID, steps ...step) *leader {
	l := &leader{
		Tracker: New(1, 10), end: 10, watermark: 5,
		state:   metadata.Partition{Replicas: []metadata.Replica{{Node: 1}, {Node: 2}, {Node: 3}}, ISR: members, MinISR: minISR},
		brokers: map[ids.NodeID]*metadata.Broker{2: {Epoch: 1}, 3: {Epoch: 1}},
	}
	l.update()
	l.Connect(2, 1)
	l.Connect(3, 1)
	for _, s := range steps {
		s(l)
		l.watermark = max(l.watermark, l.Committed(l.end))
		l.Propose(l.watermark, l.end)
	}
	return l
}

func (l *leader) update() {
	l.Update(l.state, l.sync, func(id ids.NodeID) *metadata.Broker { return l.brokers[id] })
}

// proposal spells the proposed followers as node@epoch.
func (l *leader) proposal() string {
	if _, pending := l.Pending(); !pending {
		return ""
	}
	var followers []string
	for node, epoch := range l.Proposed() {
		followers = append(followers, fmt.Sprintf("%d@%d", node, epoch))
	}
	if l.Vouches() {
		followers = append(followers, "synced")
	}
	return fmt.Sprint(followers)
}

func nodes(list ...ids.NodeID) []ids.NodeID { return list }

func writes(end ids.Offset) step { return func(l *leader) { l.end = end } }

func reports(node ids.NodeID, p Progress) step { return func(l *leader) { l.Report(node, p, l.end) } }

func has(node ids.NodeID, end ids.Offset) step { return reports(node, Progress{Stored: end, End: end}) }

func synced(node ids.NodeID, stored ids.Offset) step {
	return reports(node, Progress{Stored: stored, End: 10, Synced: true})
}

func ticks(n int) step {
	return func(l *leader) {
		for range n {
			l.Tick(l.end)
		}
	}
}

func decided(members ...ids.NodeID) step {
	return func(l *leader) {
		l.state.ISR = members
		l.state.PartitionEpoch++
		l.update()
	}
}

func thirdIs(b metadata.Broker) step {
	return func(l *leader) {
		l.brokers[3] = &b
		l.update()
	}
}

func connects(node ids.NodeID, epoch ids.BrokerEpoch) step {
	return func(l *leader) { l.Connect(node, epoch) }
}

func leaves(node ids.NodeID) step { return func(l *leader) { l.Disconnect(node) } }

func syncRule(l *leader) {
	l.sync = true
	l.update()
}

func lowering(l *leader) {
	l.state.Lowering = true
	syncRule(l)
}

func TestTheWatermarkAndTheProposalFollowFromWhatHappened(t *testing.T) {
	all, two := nodes(1, 2, 3), nodes(1, 2)
	fenced := metadata.Broker{Epoch: 1, Fenced: true}
	// Node 3 stays at offset 10 for longer than it may, and node 2 has everything.
	lags := []step{has(3, 10), writes(20), has(2, 20), ticks(TicksPerLag + 2)}
	then := func(first []step, more ...step) []step { return slices.Concat(first, more) }

	for _, c := range []struct {
		name      string
		minISR    int32
		isr       []ids.NodeID
		steps     []step
		watermark ids.Offset
		proposal  string
	}{
		{"a member that has not reported holds it", 2, all, []step{has(2, 10)}, 5, ""},
		{"the slowest member decides", 2, all, []step{writes(20), has(2, 20), has(3, 15)}, 15, ""},
		{"what a member stored counts after it hangs up", 2, all, []step{has(3, 10), leaves(3), has(2, 10)}, 10, ""},
		{"what an earlier run stored does not", 2, all, []step{has(3, 10), connects(3, 2), has(2, 10)}, 5, ""},
		{"it stands still below the minimum", 3, two, []step{has(2, 10)}, 5, ""},
		{"a leader alone commits at a minimum of 1", 1, nodes(1), []step{writes(20)}, 20, ""},

		{"only syncs count under the sync rule", 1, all, []step{syncRule, synced(2, 10), has(3, 10)}, 5, ""},
		{"a sync is waited for", 1, all, []step{syncRule, synced(2, 10), synced(3, 7)}, 7, ""},
		{"earlier reports do not pass for syncs", 2, all, []step{has(3, 10), syncRule, synced(2, 10)}, 5, ""},

		{"a lower minimum waits for every member's sync", 2, all, []step{has(3, 10), lowering, synced(2, 10)}, 5, ""},
		{"of all that an earlier leader may have committed", 2, two, []step{lowering, synced(2, 9)}, 9, ""},
		{"and is then asked for", 2, all, []step{lowering, synced(2, 10), synced(3, 10)}, 10, "[2@1 3@1 synced]"},
		{"without one that a move removes", 2, all, []step{
			func(l *leader) { l.state.Move = &metadata.Move{Removing: nodes(3)} }, lowering, synced(2, 10),
		}, 5, "[2@1 synced]"},
		{"below the old minimum too", 2, nodes(1), []step{lowering}, 5, "[synced]"},

		{"lag within the limit is borne", 2, all, []step{has(3, 10), writes(20), has(2, 20), ticks(TicksPerLag + 1)}, 10, ""},
		{"a member that is to go is still waited for", 2, all, lags, 10, "[2@1]"},
		{"until it has gone", 2, all, then(lags, decided(1, 2)), 20, ""},
		{"and no longer counts", 3, all, then(lags, has(3, 15)), 10, "[2@1]"},
		{"it does not return by standing at the watermark", 3, all, then(lags, decided(1, 2)), 10, ""},
		{"but by catching up", 3, all, then(lags, decided(1, 2), has(3, 20)), 10, "[2@1 3@1]"},
		{"an idle member does not lag", 2, all, []step{has(2, 10), has(3, 10), ticks(100)}, 10, ""},
		{"one that never came does", 2, all, []step{has(2, 10), ticks(TicksPerLag + 1)}, 5, "[2@1]"},
		{"one that is steadily behind does not", 1, two, []step{
			writes(20), ticks(3), writes(30), has(2, 20), ticks(3), writes(40), has(2, 30), ticks(3),
		}, 30, ""},
		{"a failed disk is not waited out", 2, all, []step{has(2, 10), func(l *leader) { l.Fail(3) }}, 5, "[2@1]"},

		{"the watermark is not enough to join", 2, two, []step{writes(20), has(3, 9)}, 5, ""},
		{"nor is the start of the epoch", 2, two, []step{writes(20), has(2, 20), has(3, 15)}, 20, ""},
		{"a proposed follower is waited for", 2, two, []step{has(3, 10), leaves(3), writes(20), has(2, 20)}, 10, "[2@1 3@1]"},
		{"but is not counted", 2, nodes(1), []step{has(3, 10)}, 5, "[3@1]"},
		{"until it has joined", 2, nodes(1), []step{has(3, 10), decided(1, 3)}, 10, ""},
		{"a refusal ends the wait", 2, two, []step{has(3, 10), writes(20), has(2, 20), thirdIs(fenced), decided(1, 2)}, 20, ""},
		{"a proposal keeps the run that it was made for", 2, two, []step{
			has(3, 10), thirdIs(metadata.Broker{Epoch: 2}), connects(3, 2),
		}, 5, "[2@1 3@1]"},
		{"a fenced follower is not proposed", 2, two, []step{thirdIs(fenced), has(3, 10)}, 5, ""},
		{"nor is a run that has been replaced", 2, two, []step{thirdIs(metadata.Broker{Epoch: 2}), has(3, 10)}, 5, ""},
		{"an unfencing is enough", 2, two, []step{thirdIs(fenced), has(3, 10), thirdIs(metadata.Broker{Epoch: 1})}, 5, "[2@1 3@1]"},

		{"a follower that keeps pace is waited for", 1, nodes(1), []step{writes(20), has(3, 0), writes(30), has(3, 20), writes(40)}, 30, ""},
		{"and so catches up", 1, nodes(1), []step{writes(20), has(3, 0), writes(30), has(3, 20), writes(40), has(3, 30)}, 30, "[3@1]"},
		{"but not for long", 1, nodes(1), []step{writes(20), has(3, 0), writes(30), has(3, 20), writes(40), ticks(2)}, 40, ""},
		{"nor while it copies and does not store", 1, nodes(1), []step{
			has(3, 9), writes(20), ticks(1), reports(3, Progress{Stored: 9, End: 20}), writes(30),
		}, 30, ""},
		{"one that is far behind is not", 1, nodes(1), []step{writes(20), has(3, 0), writes(30), has(3, 15), writes(40)}, 40, ""},
	} {
		if l := run(c.minISR, c.isr, c.steps...); l.watermark != c.watermark || l.proposal() != c.proposal {
			t.Errorf("%s: the watermark is %d and the proposal %q, want %d and %q", c.name, l.watermark, l.proposal(), c.watermark, c.proposal)
		}
	}
}

func TestEveryAssignedReplicaHoldsTombstonesAndEveryLiveOneADeletion(t *testing.T) {
	second, third := reports(2, Progress{Start: 4, Durable: 10, Stored: 10, End: 10}), reports(3, Progress{Start: 2, Durable: 7, Stored: 9, End: 9})
	fenced := thirdIs(metadata.Broker{Epoch: 1, Fenced: true})
	for i, c := range []struct {
		steps             []step
		everywhere, start ids.Offset
	}{
		{[]step{second}, 0, ids.NoOffset},
		{[]step{second, fenced}, 0, 4},
		{[]step{second, third}, 7, 2},
		{[]step{second, third, fenced}, 7, 4},
	} {
		l := run(2, nodes(1, 2), c.steps...)
		if everywhere, start := l.Everywhere(l.watermark), l.LowestStart(); everywhere != c.everywhere || start != c.start {
			t.Errorf("case %d: all have up to %d, and start at %d", i, everywhere, start)
		}
	}
}

func TestAConsumerIsSentToTheFurthestMemberThatHasItsOffset(t *testing.T) {
	for i, c := range []struct {
		isr    []ids.NodeID
		steps  []step
		offset ids.Offset
		want   ids.NodeID
	}{
		{nodes(1, 2, 3), []step{has(2, 9), has(3, 8)}, 0, 2},
		{nodes(1, 2, 3), []step{has(2, 9), has(3, 9)}, 9, 3},
		{nodes(1, 2, 3), []step{has(2, 9), has(3, 9)}, 10, ids.NoNode},
		{nodes(1, 2, 3), []step{has(2, 8), reports(3, Progress{Start: 1, End: 9})}, 0, 2},
		{nodes(1, 2), []step{has(2, 8), has(3, 9)}, 0, 2},
		{nodes(1, 2, 3), nil, 0, ids.NoNode},
	} {
		if got := run(2, c.isr, c.steps...).Reader(c.offset, func(ids.NodeID) bool { return true }); got != c.want {
			t.Errorf("case %d: got node %d, want %d", i, got, c.want)
		}
	}
}
