package sim

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/history"
)

var seeds = flag.Uint64("seeds", 8, "how many random schedules to run")

const (
	// A run is rounds of faults, after each of which the cluster has to recover.
	rounds         = 2
	faultsPerRound = 10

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
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			// Any four seeds in a row have each minimum ISR with each durability.
			s := &schedule{minISR: 1 + int(seed%2), synced: seed/2%2 == 1, rand: rand.New(rand.NewPCG(seed, 2))}
			simulate(t, s.draw(seed), s.run)
		})
	}
}

// schedule draws faults, and keeps them within what the settings promise to survive.
// No draw depends on what the cluster does, so a seed always gives the same ones.
type schedule struct {
	*load
	rand   *rand.Rand
	minISR int
	synced bool // durability is sync, and not auto

	compacted bool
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
	return plan{
		seed:    seed,
		layout:  pick(s.rand, threeCombined, threeCombined, threeJoined, withLearners, separate),
		latency: pick(s.rand, 200*time.Microsecond, 2*time.Millisecond, 20*time.Millisecond),
		settings: []string{
			fmt.Sprint("min.insync.replicas=", s.minISR), "log.durability=" + durability, eagerCleaner,
			fmt.Sprint("leader.imbalance.check.interval.seconds=", pick(s.rand, 3, 300)),
		},
	}
}

func (s *schedule) run(c *cluster) {
	configs := map[string]string{}
	if s.rand.IntN(2) == 0 {
		maps.Copy(configs, smallSegments)
	}
	if s.compacted = s.rand.IntN(3) == 0; s.compacted {
		maps.Copy(configs, compacted)
	}
	s.load = c.startLoad(history.Options{Partitions: partitions, TopicConfigs: configs})
	defer s.workload.Close()

	// Each run does without some kinds of fault, so that the others pile up.
	var faults []func()
	for _, fault := range []func(){
		s.killOne, s.killOne, s.killMany, s.powerCut, s.powerCut, s.stopOne, s.wipeOne, s.bounce,
		s.isolateOne, s.splitAll, s.cutOneWay, s.stall, s.reset, s.slowOne,
		s.move, s.move, s.elect, s.deleteRecords,
	} {
		if s.rand.IntN(3) > 0 {
			faults = append(faults, fault)
		}
	}
	faults = append(faults, s.startOne, s.startOne, s.startOne, s.healNetwork, s.heal)

	for range rounds {
		s.awaitRecovery()
		s.fresh, s.spent = true, false
		for range faultsPerRound {
			pick(s.rand, faults...)()
			s.fresh = false
			time.Sleep(s.duration())
		}
	}
	s.judge()
}

// duration is on the scale of a round trip, a heartbeat, an election or a session.
func (s *schedule) duration() time.Duration {
	scale := pick(s.rand, 10*time.Millisecond, 300*time.Millisecond, 1500*time.Millisecond, 2*session)
	return time.Duration(s.rand.Int64N(int64(scale)))
}

func (s *schedule) anyNode() int32   { return pick(s.rand, s.others()...) }
func (s *schedule) anyBroker() int32 { return 1 + s.rand.Int32N(s.brokers) }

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

func (s *schedule) wipeOne() {
	// At a minimum ISR of 1, any earlier fault may have left a node with the only copy.
	if s.spent || (s.minISR == 1 && !s.fresh) {
		s.awaitRecovery()
	}
	s.spent = true
	s.wipe(s.anyNode())
}

func (s *schedule) isolateOne() { s.isolate(s.anyNode()) }

func (s *schedule) splitAll() {
	side := s.someNodes()
	s.split(side, append(s.others(side...), pick(s.rand, nil, []int32{clients})...))
}

func (s *schedule) cutOneWay() { s.cut(s.anyPair()) }

func (s *schedule) stall() {
	from, to := s.anyPair()
	s.note("stall the connections %d -> %d", from, to)
	s.network.Stall(host(from), host(to))
}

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
	asked, partition := s.anyBroker(), s.rand.Int32N(partitions)
	s.meanwhile(fmt.Sprintf("ask %d to move partition %d to %v", asked, partition, replicas), func() error {
		return s.reassign(asked, partition, replicas)
	})
}

func (s *schedule) elect() {
	asked := s.anyBroker()
	s.meanwhile(fmt.Sprintf("ask %d for preferred leaders", asked), func() error { return s.electPreferred(asked) })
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
