package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/test/history"
)

const (
	// A run is rounds of faults, after each of which the cluster has to recover.
	rounds    = 2
	roundTime = 8 * time.Second

	partitions = 3
)

// schedule draws faults, and keeps them within what the settings promise to survive.
// No draw depends on what the cluster does, so a seed always gives the same ones. Only
// killLeaders looks at the cluster, to find its victims.
type schedule struct {
	*load
	rand    *rand.Rand
	minISR  int  // the lowest that has been asked for
	synced  bool // every record is, by the settings or for want of other replicas
	banking bool // the workload has transactions, which double the cost of a run

	buffered  bool // no record is synced for its acknowledgement, whatever the minimum ISR
	compacted bool
	expiring  bool          // retention follows close behind the consumer
	scrubbed  bool          // segments are small, and checked every few seconds
	swapped   bool          // a voter
	hurried   bool          // faults follow each other before the cluster has dealt with them
	planned   time.Duration // the sum of the durations drawn
	// fresh: nothing has happened since the cluster was healthy. spent: a node has since
	// lost data that only other nodes can give back.
	fresh, spent bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *schedule) run(c *cluster) {
	s.load = &load{cluster: c}
	s.hurried = s.rand.IntN(2) == 0
	crashes := []func(){s.killOne, s.killOne, s.killMany, s.powerCut, s.powerCut, s.blackout, s.blackout, s.stopOne, s.bounce, s.failOne, s.failOne}
	delays := []func(){
		s.isolateOne, s.splitAll, s.bridge, s.cutOneWay, s.stallOneWay, s.reset, s.loseReplies,
		s.slowOne, s.hangOne, s.hangOne, s.freezeOne, s.jumpClock, s.jumpClock,
	}
	if s.rand.IntN(4) == 0 {
		s.heal()
		s.round(slices.Concat(crashes, delays)) // while the cluster forms
	}
	s.load = c.startLoad(s.drawWorkload())
	defer s.workload.Close()

	// No one node is needed, however it goes.
	if s.brokers > 1 && s.rand.IntN(3) == 0 {
		s.awaitHealth()
		s.fresh, s.spent = true, false
		pick(s.rand, s.killOne, func() { s.cutPower(s.anyNode()) }, s.stopOne, s.wipeOne, s.isolateOne)()
		s.awaitProgress()
	}

	changes := []func(){s.deleteRecords, s.reconfigure, s.forceSnapshot, s.fillOne, s.fillOne, s.shift, s.shift, s.shift}
	if s.brokers > 1 {
		changes = append(changes, s.wipeOne, s.destroyOne, s.killLeaders, s.killLeaders, s.move, s.move, s.elect, s.swapVoter)
	}
	for range rounds {
		s.awaitRecovery()
		s.fresh, s.spent = true, false
		s.rotOne()
		s.round(slices.Concat(crashes, delays, changes))
	}
	s.judge()
}

// round does without some kinds of fault, so that the others pile up.
func (s *schedule) round(faults []func()) {
	faults = slices.DeleteFunc(faults, func(func()) bool { return s.rand.IntN(2) == 0 })
	faults = append(faults, s.startOne, s.startOne, s.startOne, s.healNetwork, s.mendOne, s.heal)
	for end := s.planned + roundTime; s.planned < end; {
		time.Sleep(s.duration())
		pick(s.rand, faults...)()
		s.fresh = false
	}
}

// duration is on the scale of a round trip, a heartbeat, an election or a session.
func (s *schedule) duration() time.Duration {
	scale := pick(s.rand, 10*time.Millisecond, 300*time.Millisecond, 1500*time.Millisecond, 2*session)
	if s.hurried && s.rand.IntN(20) > 0 {
		scale = pick(s.rand, 10*time.Millisecond, 100*time.Millisecond, 500*time.Millisecond)
	}
	d := time.Duration(s.rand.Int64N(int64(scale)))
	s.planned += d
	return d
}

func (s *schedule) anyNode() int32   { return pick(s.rand, s.others()...) }
func (s *schedule) anyBroker() int32 { return 1 + s.rand.Int32N(s.brokers) }

func (s *schedule) anyPartition() (name string, partition int32) {
	if s.banking && s.rand.IntN(2) == 0 {
		return pick(s.rand, history.Transfers, history.Balances, txn.Topic, group.Topic), s.rand.Int32N(internalPartitions)
	}
	return topic, s.rand.Int32N(partitions)
}

// someNodes returns at least one node.
func (s *schedule) someNodes() []int32 {
	ids := s.others()
	s.rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:1+s.rand.IntN(len(ids))]
}

// anyPair returns a node and another host, in either order.
func (s *schedule) anyPair() (int32, int32) {
	a := s.anyNode()
	b := pick(s.rand, append(s.others(a), clients)...)
	if s.rand.IntN(2) == 0 {
		return b, a
	}
	return a, b
}
