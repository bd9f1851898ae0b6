package sim

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/test/history"
)

var seeds = flag.Uint64("seeds", 4, "how many random schedules to run")

const (
	// A run is rounds of faults, after each of which the cluster has to recover.
	rounds    = 2
	roundTime = 8 * time.Second

	partitions = 3
)

var (
	smallSegments = map[string]string{"internal.segment.bytes": "32768", "segment.ms": "1500"}
	compacted     = map[string]string{
		"cleanup.policy": "compact", "delete.retention.ms": "500", "min.cleanable.dirty.ratio": "0.01", "segment.ms": "1000",
	}
)

const eagerCleaner = "log.cleaner.backoff.ms=500"

func TestNoScheduleOfFaultsBreaksAPromise(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = min(count, 2)
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			// Any four seeds in a row have each minimum ISR with each durability, and any eight
			// have those with transactions and without.
			s := &schedule{minISR: 1 + int(seed%2), synced: seed/2%2 == 1, banking: bits.OnesCount64(seed%8)%2 == 0, rand: rand.New(rand.NewPCG(seed, 2))}
			simulate(t, s.draw(seed), s.run)
		})
	}
}

// schedule draws faults, and keeps them within what the settings promise to survive.
// No draw depends on what the cluster does, so a seed always gives the same ones.
type schedule struct {
	*load
	rand    *rand.Rand
	minISR  int  // the lowest that has been asked for
	synced  bool // durability is sync, and not auto
	banking bool // the workload has transactions, which double the cost of a run

	compacted bool
	scrubbed  bool          // segments are small, and checked every few seconds
	swapped   bool          // a voter
	hurried   bool          // faults follow each other before the cluster has dealt with them
	planned   time.Duration // the sum of the durations drawn
	// fresh: nothing has happened since the cluster was healthy. spent: a node has since
	// lost data that only other nodes can give back.
	fresh, spent bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *schedule) draw(seed uint64) plan {
	durability := "auto"
	if s.synced {
		durability = "sync"
	}
	s.scrubbed = s.rand.IntN(3) == 0
	return plan{
		seed:    seed,
		storage: pick(s.rand, oneDisk, oneDisk, twoDisks, threeDisks, metadataApart, twoDisksAndMetadata),
		layout:  pick(s.rand, threeCombined, threeCombined, threeJoined, withLearners, separate),
		latency: pick(s.rand, 200*time.Microsecond, 2*time.Millisecond, 20*time.Millisecond),
		settings: append(s.drawDiskSettings(),
			fmt.Sprint("min.insync.replicas=", s.minISR), "log.durability="+durability, eagerCleaner,
			"replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
			fmt.Sprint("leader.imbalance.check.interval.seconds=", pick(s.rand, 3, 300)),
		),
	}
}

func (s *schedule) run(c *cluster) {
	s.load = &load{cluster: c}
	s.hurried = s.rand.IntN(2) == 0
	crashes := []func(){s.killOne, s.killOne, s.killMany, s.powerCut, s.powerCut, s.stopOne, s.bounce, s.failOne, s.failOne}
	delays := []func(){s.isolateOne, s.splitAll, s.cutOneWay, s.stallOneWay, s.reset, s.slowOne, s.hangOne, s.hangOne}
	if s.rand.IntN(4) == 0 {
		s.heal()
		s.round(slices.Concat(crashes, delays)) // while the cluster forms
	}

	configs := map[string]string{}
	if s.scrubbed || s.rand.IntN(4) == 0 {
		maps.Copy(configs, smallSegments)
	}
	if s.compacted = s.rand.IntN(3) == 0; s.compacted {
		maps.Copy(configs, compacted)
	}
	// A consumer in a broker's rack reads from it, even where it follows.
	nearby := []kgo.Opt{kgo.Rack(pick(s.rand, "", "", rack(1))), kgo.RecheckPreferredReplicaInterval(time.Second)}
	s.load = c.startLoad(history.Options{Partitions: partitions, Replicas: 3, TopicConfigs: configs, Client: nearby, Bank: s.drawBank()})
	defer s.workload.Close()

	// No one node is needed, however it goes.
	if s.rand.IntN(3) == 0 {
		s.awaitHealth()
		s.fresh, s.spent = true, false
		pick(s.rand, s.killOne, func() { s.cutPower(s.anyNode()) }, s.stopOne, s.wipeOne, s.isolateOne)()
		s.awaitProgress()
	}

	changes := []func(){s.wipeOne, s.move, s.move, s.elect, s.deleteRecords, s.recreateOther, s.swapVoter, s.reconfigure}
	ofDisks := []func(){s.destroyOne, s.fillOne, s.fillOne, s.shift, s.shift, s.shift}
	for range rounds {
		s.awaitRecovery()
		s.fresh, s.spent = true, false
		s.rotOne()
		s.round(slices.Concat(crashes, delays, changes, ofDisks))
	}
	s.judge()
}

func (s *schedule) drawBank() *history.BankOptions {
	if !s.banking {
		return nil
	}
	return &history.BankOptions{
		Seed: s.seed,
		// The shorter one runs out in the middle of a failover, and the longer one after it.
		Timeout:          pick(s.rand, 2*time.Second, 2*session),
		Racks:            []string{"", rack(2)},
		TransfersConfigs: pick(s.rand, nil, smallSegments),
		BalancesConfigs:  pick(s.rand, nil, compacted, compacted),
	}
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

func (s *schedule) startOne() {
	down := slices.DeleteFunc(s.others(), func(id int32) bool { return s.machine(id).life != nil })
	if len(down) > 0 {
		s.start(pick(s.rand, down...))
	}
}

// strike crashes a node, half of the time in the middle of its work on the disk: of
// its recovery, if it was down.
func (s *schedule) strike(id int32, crash func(...int32)) {
	if s.rand.IntN(2) == 0 {
		crash(id)
		return
	}
	if s.machine(id).life == nil {
		s.start(id)
	}
	s.atDiskOp(id, 1+s.rand.Int64N(40), crash)
}

func (s *schedule) killOne()  { s.strike(s.anyNode(), s.kill) }
func (s *schedule) killMany() { s.kill(s.someNodes()...) }

// bounce restarts a node faster than its session runs out.
func (s *schedule) bounce() {
	id := s.anyNode()
	s.kill(id)
	s.start(id)
}

func (s *schedule) stopOne() {
	if id := s.anyNode(); s.machine(id).life != nil {
		s.stop(id)
	}
}

func (s *schedule) powerCut() {
	switch {
	case s.synced && s.rand.IntN(2) == 0:
		s.cutPower(s.someNodes()...)
	case s.synced:
		s.strike(s.anyNode(), s.cutPower)
	case !s.spent:
		s.spent = true
		s.strike(s.anyNode(), s.cutPower)
	}
}

// affordLoss waits, if it has to, until the cluster can do without all that one node has.
func (s *schedule) affordLoss() {
	// At a minimum ISR of 1, any earlier fault may have left a node with the only copy.
	if s.spent || (s.minISR == 1 && !s.fresh) {
		s.awaitRecovery()
	}
	s.spent = true
}

func (s *schedule) wipeOne() {
	s.affordLoss()
	id := s.anyNode()
	s.wipe(id)
	// A later fault may leave it as the only one in sync, for as long as the controller counts on the wiped node.
	if s.minISR == 1 && id <= s.brokers {
		asked := s.others(id)[0]
		s.await("it is fenced", session+electionTime, func() error { return s.checkBrokers(asked, s.brokers-1) })
	}
}

func (s *schedule) isolateOne() { s.isolate(s.anyNode()) }

func (s *schedule) splitAll() {
	side := s.someNodes()
	s.split(side, append(s.others(side...), pick(s.rand, nil, []int32{clients})...))
}

func (s *schedule) cutOneWay() { s.cut(s.anyPair()) }

func (s *schedule) stallOneWay() { s.stall(s.anyPair()) }

func (s *schedule) reset() {
	a, b := s.anyPair()
	s.note("reset the connections %d <-> %d", a, b)
	s.network.Reset(host(a), host(b))
}

func (s *schedule) slowOne() { s.slowDisk(s.anyNode(), s.duration()/4) }

// move reassigns a partition to two or more brokers, or cancels its move.
func (s *schedule) move() {
	var replicas []int32
	if s.rand.IntN(5) > 0 {
		for _, i := range s.rand.Perm(int(s.brokers))[:min(2+s.rand.Int32N(3), s.brokers)] {
			replicas = append(replicas, int32(i)+1)
		}
	}
	asked := s.anyBroker()
	name, partition := s.anyPartition()
	s.meanwhile(fmt.Sprintf("ask %d to move %s[%d] to %v", asked, name, partition, replicas), func() error {
		return s.reassign(asked, name, partition, replicas)
	})
}

func (s *schedule) elect() {
	asked := s.anyBroker()
	s.meanwhile(fmt.Sprintf("ask %d for preferred leaders", asked), func() error { return s.electAll(asked, preferred) })
}

// reconfigure changes when the topic's records count as committed, which under auto
// turns the sync rule on and off.
func (s *schedule) reconfigure() {
	asked, minISR := s.anyBroker(), 1+s.rand.IntN(3)
	if s.spent {
		minISR = max(minISR, 2) // or else a wiped node could be left as the only one to count on
	}
	s.minISR = min(s.minISR, minISR) // The request may take effect at any time.
	s.meanwhile(fmt.Sprintf("ask %d for a minimum ISR of %d", asked, minISR), func() error {
		return s.configure(asked, "min.insync.replicas", fmt.Sprint(minISR))
	})
}

func (s *schedule) recreateOther() {
	asked := s.anyBroker()
	s.meanwhile(fmt.Sprintf("ask %d to recreate a topic", asked), func() error { return s.recreate(asked, "other") })
}

// swapVoter gives a learner the vote of another node.
func (s *schedule) swapVoter() {
	asked, learner, voter := s.anyBroker(), s.rand.Int(), s.rand.Int()
	if s.layout != withLearners || s.swapped {
		return
	}
	s.swapped = true // once, so that enough nodes are left that may vote
	s.meanwhile(fmt.Sprintf("ask %d to swap a voter", asked), func() error {
		q, err := s.quorum(asked)
		if err != nil || len(q.Observers) == 0 {
			return err
		}
		if err := s.addVoter(asked, q.Observers[learner%len(q.Observers)]); err != nil {
			return err
		}
		return s.removeVoter(asked, q.CurrentVoters[voter%len(q.CurrentVoters)])
	})
}

func (s *schedule) deleteRecords() {
	if s.compacted {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.note("delete records")
	s.note("deleted records: %v", s.workload.DeleteRecords(ctx))
}

// meanwhile makes a request that the faults may well fail.
func (s *schedule) meanwhile(what string, request func() error) {
	s.note("%s", what)
	s.running.Go(func() { s.note("answer to %q: %v", what, request()) })
}
