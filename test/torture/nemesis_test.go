//go:build torture && linux

package torture

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/test/history"
)

const (
	roundTime = 12 * time.Second
	// aimTime is how long a fault may be put off to learn who has a role.
	aimTime = 300 * time.Millisecond
)

// nemesis draws faults, and keeps them within what the settings promise to survive.
// No draw depends on what the cluster does, so a seed always gives the same ones.
type nemesis struct {
	*load
	rand *rand.Rand

	// wiped: since the cluster was last whole, a node has lost what only others can give back.
	wiped    bool
	requests sync.WaitGroup
}

// A fault strikes, and returns what undoes it, or nil.
type fault func() (undo func())

// A pace is the time between faults and the time that each lasts. Either is drawn below one of its scales.
type pace struct {
	name        string
	gaps, spans []time.Duration
}

var paces = []pace{
	// Faults come and go before the cluster has dealt with them.
	{"hurried", []time.Duration{20 * time.Millisecond, session / 10, session / 3}, []time.Duration{50 * time.Millisecond, session / 6, session / 2}},
	// A few are in force at most times, and some outlast a session.
	{"overlapping", []time.Duration{session / 30, session / 2, session}, []time.Duration{session / 10, session, 2 * session, 3 * session}},
	// The clients get work done under each, or between them.
	{"slow", []time.Duration{session, 2 * session}, []time.Duration{session, 2 * session, 3 * session}},
}

// step is something to do at a time in a round.
type step struct {
	at time.Duration
	do func()
}

// loseOneNode holds that no one node is needed, however it goes. It must come before any move,
// which may leave a partition with no replica to spare.
func (n *nemesis) loseOneNode() {
	victim := n.victim()
	lose := pick(n.rand, victim.kill, victim.stop, victim.freeze, victim.wipe, nil)
	undo := victim.revive
	if lose != nil {
		lose()
	} else {
		undo = n.sever(&cut{[]int32{victim.ID}, append(n.others(victim.ID), clients), true, everything, pick(n.rand, drop, reset)})
	}
	n.awaitFenced(victim)
	n.awaitProgress()
	undo()
	n.heal()
}

// round does without some kinds of fault, so that the others pile up. Then it heals all.
func (n *nemesis) round() {
	pace := pick(n.rand, paces...)
	faults := []fault{
		n.killOne, n.killOne, n.killSome, n.killAll, n.stopOne, n.bounce, n.freezeOne, n.freezeOne, n.freezeSome, n.wipeOne,
		n.isolateOne, n.split, n.bridge, n.cutPair, n.cutOneWay, n.closePort, n.cutClients,
		n.move, n.move, n.elect,
	}
	n.rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	faults = faults[:3+n.rand.IntN(len(faults)/2)]
	n.note("a round at %s pace", pace.name)
	if n.minISR == 1 && n.rand.IntN(3) == 0 {
		n.wipeFirst()
	}

	began := time.Now()
	var undos []step // in order of time
	undoUntil := func(at time.Duration) {
		for ; len(undos) > 0 && undos[0].at <= at; undos = undos[1:] {
			time.Sleep(time.Until(began.Add(min(undos[0].at, roundTime))))
			undos[0].do()
		}
	}
	for at := time.Duration(0); at < roundTime; at += n.below(pace.gaps) {
		undoUntil(at)
		time.Sleep(time.Until(began.Add(at)))
		n.watchNodes()
		if undo := pick(n.rand, faults...)(); undo != nil {
			undos = append(undos, step{at + n.below(pace.spans), undo})
			slices.SortStableFunc(undos, func(a, b step) int { return cmp.Compare(a.at, b.at) })
		}
	}
	undoUntil(roundTime + slices.Max(pace.spans))
	n.heal()
}

// heal brings back every node, once no cut is left. The cluster must then serve, and become whole, unaided.
func (n *nemesis) heal() {
	for _, node := range n.nodes {
		node.revive()
	}
	n.note("all is healed")
	n.awaitProgress()
	n.requests.Wait()
	n.awaitHealth()
	n.wiped = false
}

func (n *nemesis) below(scales []time.Duration) time.Duration {
	return time.Duration(n.rand.Int64N(int64(pick(n.rand, scales...))))
}

// victim returns any node or, more often, the controller, a leader or a coordinator.
func (n *nemesis) victim() *node {
	anyone := pick(n.rand, n.nodes...)
	topic, partition := n.anyPartition()
	switch n.rand.IntN(3) {
	case 0:
		return n.aim("the controller", controller, anyone)
	case 1:
		return n.aim(fmt.Sprintf("the leader of %s[%d]", topic, partition), leaderOf(topic, partition), anyone)
	}
	return anyone
}

// aim returns who has a role in the eyes of one node, or else anyone.
func (n *nemesis) aim(name string, who role, anyone *node) *node {
	i := slices.IndexFunc(n.nodes, (*node).answers)
	if i < 0 {
		return anyone
	}
	ctx, cancel := context.WithTimeout(n.t.Context(), aimTime)
	defer cancel()
	id, err := who(ctx, n.nodes[i])
	if err != nil || id <= 0 {
		return anyone
	}
	n.note("aim at %s, which is %d", name, id)
	return n.node(id)
}

// anyPartition includes those whose leaders are the coordinators.
func (n *nemesis) anyPartition() (topic string, partition int32) {
	topics := []string{plainTopic, history.Transfers, history.Balances, javaPlain, javaTransfers, "__consumer_offsets", "__transaction_state"}
	return pick(n.rand, topics...), n.rand.Int32N(partitions)
}

// others returns the ids of all nodes but some, in random order.
func (n *nemesis) others(but ...int32) (ids []int32) {
	for _, i := range n.rand.Perm(n.size) {
		if id := n.nodes[i].ID; !slices.Contains(but, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
