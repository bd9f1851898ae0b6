package sim

import (
	"context"
	"fmt"
	"slices"
	"time"
)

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

// killLeaders kills a partition's leader just after a write, when its followers know less
// than it has acknowledged, and then its successor before they have heard from that one.
func (s *schedule) killLeaders() {
	asked := s.anyBroker()
	name, index := s.anyPartition()
	after, comesBack := time.Duration(s.rand.Int64N(int64(2*syncTime+3*s.latency))), s.rand.IntN(2) == 0
	first, err := s.partitionOf(asked, name, index)
	if err != nil || len(first.ISR) < 3 {
		return
	}
	followers := slices.DeleteFunc(first.ISR, func(id int32) bool { return id == first.Leader })
	s.split(followers[:1], followers[1:])
	s.atDiskOp(first.Leader, 1, func(...int32) {})
	time.Sleep(after)
	if s.kill(first.Leader); comesBack {
		s.start(first.Leader)
	}
	for end := time.Now().Add(session); time.Now().Before(end); time.Sleep(pollPause) {
		if next, err := s.partitionOf(followers[0], name, index); err == nil && slices.Contains(followers, next.Leader) {
			time.Sleep(after)
			s.kill(next.Leader)
			s.healNetwork()
			return
		}
	}
}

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

// blackout ends every node at once, and one of them by a power cut. They come back one
// by one, so that the controller has to choose among logs that it cannot all see.
func (s *schedule) blackout() {
	s.kill(s.others()...)
	if victim := s.anyBroker(); s.synced || !s.spent {
		s.spent = s.spent || !s.synced
		s.cutPower(victim)
	}
	for range s.machines {
		s.startOne()
		time.Sleep(s.duration() / 4)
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

// bridge cuts two hosts off from each other, and from nobody else.
func (s *schedule) bridge() {
	a, b := s.anyPair()
	s.split([]int32{a}, []int32{b})
}

func (s *schedule) reset() { s.resetBetween(s.anyPair()) }

// loseReplies lets requests take effect, and drops their answers.
func (s *schedule) loseReplies() {
	id := s.anyNode()
	to := pick(s.rand, clients, pick(s.rand, append(s.others(id), clients)...))
	s.stall(id, to)
	time.Sleep(s.duration() / 4)
	s.resetBetween(id, to)
}

// freezeOne counts a long freeze as a stall of each disk, which is how the node will see it.
func (s *schedule) freezeOne() {
	id, lasts := s.anyNode(), s.duration()
	for _, d := range s.machine(id).disks {
		if d.stalls == maxStalls {
			lasts = min(lasts, briefHang)
		} else if lasts > briefHang {
			d.stalls++
		}
	}
	s.freeze(id, lasts)
}

// jumpClock stays within what the settings allow for. No healing sets the clock right.
func (s *schedule) jumpClock() {
	limit := pick(s.rand, smallSkew, time.Minute, largeSkew)
	if s.expiring {
		limit = smallSkew
	}
	s.setClock(s.anyNode(), time.Duration(s.rand.Int64N(int64(2*limit)))-limit)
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
	if s.spent || s.buffered {
		minISR = max(minISR, 2) // or else a node that loses data could be left as the only one to count on
	}
	s.minISR = min(s.minISR, minISR) // The request may take effect at any time.
	s.meanwhile(fmt.Sprintf("ask %d for a minimum ISR of %d", asked, minISR), func() error {
		return s.configure(asked, "min.insync.replicas", fmt.Sprint(minISR))
	})
}

func (s *schedule) forceSnapshot() {
	asked := s.anyBroker()
	s.meanwhile(fmt.Sprintf("ask %d to bloat the metadata log", asked), func() error { return s.bloat(asked) })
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
	if s.compacted || s.expiring {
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
