package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// minJoinRetry spaces the attempts to end a rebalance that nobody has joined,
// whatever time-out the members have asked for.
const minJoinRetry = time.Second

// initialDelay holds back the first rebalance while members keep coming, so that
// a fleet that starts together does not rebalance once for each.
type initialDelay struct {
	left time.Duration // of the first member's rebalance time-out
	grew bool          // a member has come during the present wait
}

// Rebalance has all members join again, for a reason that the log will show.
func (g *Group) Rebalance(op *coordinator.Op, reason string) { g.rebalance(op, cause{what: reason}) }

// rebalance follows every change of the members. It starts a rebalance unless
// one is being prepared, and moves that on if nobody is missing.
func (g *Group) rebalance(op *coordinator.Op, why cause) {
	switch g.state {
	case Preparing:
	case Empty:
		g.prepare(op, why)
		if wait := g.settings().InitialRebalanceDelay; wait > 0 {
			g.delay = &initialDelay{left: g.rebalanceTimeout()}
			g.delayJoin(op, wait)
		} else {
			g.endJoin(op) // as after a delay, pending members are not waited for
		}
	default:
		g.prepare(op, why)
		op.After(g.timer(joinTimer, ""), g.rebalanceTimeout(), g.endJoin)
	}
	g.endJoinIfAllCame(op)
}

func (g *Group) prepare(op *coordinator.Op, why cause) {
	g.noteRebalance(op, why)
	if g.state == Completing {
		g.abandonSync(op, kerr.RebalanceInProgress)
	}
	for _, m := range g.members.All() {
		g.settleSync(op, m)
	}
	op.Cancel(g.timer(storeTimer, ""))
	g.enter(op, Preparing)
}

func (g *Group) delayJoin(op *coordinator.Op, wait time.Duration) {
	g.delay.left -= wait
	g.delay.grew = false
	op.After(g.timer(joinTimer, ""), wait, func(op *coordinator.Op) {
		if g.delay.grew && g.delay.left > 0 {
			g.delayJoin(op, min(g.settings().InitialRebalanceDelay, g.delay.left))
		} else {
			g.endJoin(op)
		}
	})
}

func (g *Group) endJoinIfAllCame(op *coordinator.Op) {
	if g.state == Preparing && g.delay == nil && g.joined == g.members.Len() && g.pending.Len() == 0 {
		g.endJoin(op)
	}
}

// endJoin begins the next generation with those who have joined. A static member
// that has not keeps its place, for as long as its session lasts.
func (g *Group) endJoin(op *coordinator.Op) {
	op.Cancel(g.timer(joinTimer, ""))
	g.delay = nil
	members := g.dropAbsent(op)
	if len(members) == 0 {
		g.generation++
		g.protocol, g.topics = "", g.subscribedTopics()
		g.enter(op, Empty)
		g.storeEmpty(op)
		return
	}
	if g.leader == nil || g.leader.join == nil {
		oldest := slices.IndexFunc(members, func(m *member) bool { return m.join != nil })
		if oldest < 0 {
			op.After(g.timer(joinTimer, ""), max(g.rebalanceTimeout(), minJoinRetry), g.endJoin)
			return
		}
		g.leader = members[oldest]
	}
	g.generation++
	g.protocol = g.chooseProtocol(members)
	g.topics = g.subscribedTopics()
	g.enter(op, Completing)
	for _, m := range members {
		g.answerJoin(op, m, g.joinResponse(m))
		g.renewSession(op, m)
		m.newcomer, m.owesSync = false, true
	}
	g.unsynced = len(members)
	op.After(g.timer(syncTimer, ""), g.rebalanceTimeout(), g.expireSync)
}

// dropAbsent removes the dynamic members that have not joined, and returns the rest by age.
func (g *Group) dropAbsent(op *coordinator.Op) []*member {
	var kept, absent []*member
	for _, m := range g.byAge() {
		if m.join == nil && m.InstanceID == nil {
			g.drop(op, m, kerr.UnknownMemberID)
			absent = append(absent, m)
		} else {
			kept = append(kept, m)
		}
	}
	if len(absent) > 0 {
		g.logAbsent(absent)
	}
	return kept
}

// rebalanceTimeout is the longest that any member has asked for.
func (g *Group) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members.All() {
		longest = max(longest, m.RebalanceTimeout)
	}
	return longest
}
