package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/test/history"
)

// Most scripts have separate controllers, so that the quorum outlives any brokers.
// The workload's one partition is on brokers 1, 2 and 3, and 1 leads.
const (
	bystander = 4
	noLeader  = -1

	// moment is ample for anything that waits for no time-out.
	moment = 500 * time.Millisecond
)

var controllers = []int32{5, 6, 7}

// script is a run whose faults are chosen, for a case too rare to leave to chance.
type script struct {
	layout   layout // separate if zero
	storage  storage
	settings []string
	workload history.Options
}

func (s script) run(t *testing.T, test func(*load)) {
	t.Parallel()
	p := plan{layout: cmp.Or(s.layout, separate), storage: s.storage, seed: *firstSeed, latency: time.Millisecond, settings: s.settings}
	simulate(t, p, func(c *cluster) {
		if s.workload.Assignment == nil {
			s.workload.Assignment = [][]int32{{1, 2, 3}}
		}
		l := c.startLoad(s.workload)
		defer l.workload.Close()
		test(l)
	})
}

func atMinISR(n int) script { return script{settings: []string{fmt.Sprint("min.insync.replicas=", n)}} }

// keep fails the test if check does at any time in a period.
func (c *cluster) keep(what string, period time.Duration, check func() error) {
	c.t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(pollPause) {
		if err := check(); err != nil {
			c.fatalf("it did not hold that %s: %v", what, err)
		}
	}
	c.note("ok: for %v, %s", period, what)
}

func (c *cluster) keepLeaderless() {
	c.t.Helper()
	c.awaitPartition(bystander, session+moment, noLeader)
	c.keep("there is no leader", session, func() error { return c.checkPartition(bystander, noLeader) })
}

// shrinkToLeader takes the followers out of the ISR, 3 first.
func (l *load) shrinkToLeader(remove func(id int32)) {
	l.t.Helper()
	remove(3)
	l.awaitPartition(bystander, session+moment, 1, 1, 2)
	l.awaitProgress()
	remove(2)
	l.awaitPartition(bystander, session+moment, 1, 1)
	time.Sleep(moment)
}

// handOver makes a member of the ISR the leader.
func (l *load) handOver(to int32) {
	l.t.Helper()
	rest := slices.DeleteFunc([]int32{1, 2, 3}, func(id int32) bool { return id == to })
	l.must(l.reassign(to, topic, 0, append([]int32{to}, rest...)))
	l.must(l.electAll(to, preferred))
	l.must(l.checkPartition(to, to, 1, 2, 3))
}

func TestTheOnlyReplicaInSyncLosesPower(t *testing.T) {
	t.Run("at a minimum ISR of 1 the partition waits for it", func(t *testing.T) {
		atMinISR(1).run(t, func(l *load) {
			l.shrinkToLeader(l.isolate)
			l.awaitProgress()
			l.cutPower(1)
			l.healNetwork()
			l.keepLeaderless()
			l.judge()
		})
	})
	t.Run("at a minimum ISR of 2 the last to leave takes over", func(t *testing.T) {
		atMinISR(2).run(t, func(l *load) {
			l.shrinkToLeader(l.isolate)
			l.cutPower(1)
			l.start(1)
			l.keepLeaderless()
			l.healNetwork()
			l.awaitPartition(bystander, progressTime, 2, 1, 2, 3)
			l.judge()
		})
	})
	t.Run("and the last to leave was killed", func(t *testing.T) {
		atMinISR(2).run(t, func(l *load) {
			l.shrinkToLeader(func(id int32) { l.kill(id) })
			l.cutPower(1)
			l.start(1, 3)
			l.keepLeaderless()
			l.judge()
		})
	})
}

// The brokers return in the order of their ids, so each in turn is the first, the second and the last that the controller sees.
func TestAllBrokersEndAtOnceAndOneLosesPower(t *testing.T) {
	for victim := int32(1); victim <= 3; victim++ {
		t.Run(fmt.Sprint("broker ", victim), func(t *testing.T) {
			atMinISR(2).run(t, func(l *load) {
				l.awaitProgress()
				l.kill(1, 2, 3)
				l.cutPower(victim)
				for id := int32(1); id <= 3; id++ {
					l.start(id)
					time.Sleep(moment)
				}
				l.judge()
			})
		})
	}
}

func TestPowerGoesWhileAnISRChangeIsInFlight(t *testing.T) {
	// Broker 2 is the one that comes or goes, because it is next in line to lead.
	cutOff := func(l *load) { l.split([]int32{1}, []int32{2}) }
	for change, begin := range map[string]func(l *load, hold func()){
		"shrink": func(l *load, hold func()) {
			cutOff(l)
			time.Sleep(lagTime - moment)
			hold()
			time.Sleep(session - moment)
		},
		"growth": func(l *load, hold func()) {
			cutOff(l)
			l.awaitPartition(bystander, 2*lagTime, 1, 1, 3)
			l.healNetwork()
			l.network.Reset(host(1), host(2))
			hold()
			time.Sleep(2 * moment)
			// A leader that forgets its proposal now commits what 2 lacks.
			cutOff(l)
			time.Sleep(moment)
		},
	} {
		for held, hold := range map[string]func(*load){
			"the proposal": func(l *load) { l.cut(1, controllers...) },
			"the answer": func(l *load) {
				for _, id := range controllers {
					l.cut(id, 1)
				}
			},
		} {
			for minISR := 1; minISR <= 2; minISR++ {
				t.Run(fmt.Sprintf("%s, with %s held up, at a minimum ISR of %d", change, held, minISR), func(t *testing.T) {
					atMinISR(minISR).run(t, func(l *load) {
						begin(l, func() { hold(l) })
						l.cutPower(1)
						l.healNetwork()
						time.Sleep(session + moment)
						l.judge()
					})
				})
			}
		}
	}
}

func TestTheLastLeaderComesBackWithAnEmptyDisk(t *testing.T) {
	lose := func(l *load) {
		l.shrinkToLeader(func(id int32) { l.kill(id) })
		l.wipe(1)
		l.start(1)
	}
	t.Run("at a minimum ISR of 2 nothing is lost", func(t *testing.T) {
		atMinISR(2).run(t, func(l *load) {
			lose(l)
			l.start(3)
			l.keepLeaderless()
			l.judge()
		})
	})
	t.Run("at a minimum ISR of 1 it takes an operator to accept the loss", func(t *testing.T) {
		atMinISR(1).run(t, func(l *load) {
			lose(l)
			l.start(2, 3)
			l.keepLeaderless()

			l.must(l.electAll(bystander, unclean))
			l.awaitPartition(bystander, progressTime, 2, 1, 2, 3)
			// The one run that does lose records shows that the others would be caught.
			if h, _ := l.finish(); history.Check(h) == nil {
				l.fatalf("the checker has not noticed the loss")
			}
		})
	})
}

func TestALeaderCutOffFromTheQuorumAcknowledgesNothingThatIsLost(t *testing.T) {
	for name, unreachable := range map[string][]int32{
		"and from its followers":     append([]int32{2, 3}, controllers...),
		"but not from its followers": controllers,
	} {
		t.Run(name, func(t *testing.T) {
			atMinISR(1).run(t, func(l *load) {
				l.split([]int32{1}, unreachable)
				l.awaitPartition(2, session+moment, 2, 2, 3)
				// It has no way to know. Later on, it would like to drop its followers.
				for range 2 {
					for _, acks := range []int16{acksLeader, acksAll} {
						if err := <-l.probe(1, acks); err == nil {
							l.fatalf("the old leader has acknowledged a record at acks=%d", acks)
						}
					}
				}
				l.awaitProgress()
				l.judge()
			})
		})
	}
}

func TestADeposedLeaderNeverAcknowledges(t *testing.T) {
	script{}.run(t, func(l *load) {
		l.split([]int32{1}, []int32{2, 3})
		answer := l.probe(1, acksAll)
		time.Sleep(moment)
		l.handOver(2)
		// As a follower, 1 soon has a watermark beyond the probe's offset.
		l.healNetwork()
		if err := <-answer; !errors.Is(err, kerr.NotLeaderForPartition) {
			l.fatalf("the old leader answers %v, want NOT_LEADER_OR_FOLLOWER", err)
		}
		l.judge()
	})
}

func TestAnUncleanRestartWithinTheSessionLeavesTheISR(t *testing.T) {
	for _, test := range []struct {
		name              string
		restarted, leader int32
	}{{"of the leader", 1, 2}, {"of a follower", 2, 1}} {
		t.Run(test.name, func(t *testing.T) {
			script{}.run(t, func(l *load) {
				l.cutPower(test.restarted)
				l.split([]int32{1}, []int32{2}) // or else it would be back before anyone looks
				l.start(test.restarted)
				l.awaitPartition(test.restarted, session+moment, test.leader, test.leader, 3)
				l.judge()
			})
		})
	}
}

func TestFollowersTruncateOverSeveralEpochs(t *testing.T) {
	script{}.run(t, func(l *load) {
		l.split([]int32{1}, []int32{2, 3})
		l.split([]int32{2}, []int32{3})
		// Each log gets a tail of epochs that no other has, and of different lengths.
		for turn, leader := range []int32{2, 3, 1, 2, 1, 3, 2} {
			l.handOver(leader)
			for range 1 + turn%3 {
				l.must(<-l.probe(leader, acksLeader))
			}
			time.Sleep(interval)
		}
		l.judge()
	})
}

func TestAReplicaThatWasAwayDoesNotBringADeletedKeyBack(t *testing.T) {
	script{
		settings: []string{eagerCleaner},
		workload: history.Options{TopicConfigs: compacted, Interval: interval / 4},
	}.run(t, func(l *load) {
		// The workload deletes a key when the log is twice as long as when it wrote it.
		const written, deletedAndCompacted = 2 * time.Second, 6 * time.Second
		time.Sleep(written)
		l.stop(3)
		time.Sleep(deletedAndCompacted)
		l.awaitRecovery()
		l.handOver(3)

		p := l.judge().Partitions[0]
		if len(p.Replicas[0].Entries) >= len(p.Acknowledged)/2 {
			l.fatalf("%d of %d records are left: the log was not compacted", len(p.Replicas[0].Entries), len(p.Acknowledged))
		}
	})
}

func TestANewReplicaOfACompactedLogRecognisesRetries(t *testing.T) {
	configs := maps.Clone(compacted)
	configs["max.compaction.lag.ms"] = "1000" // The producers will be in no state to roll a segment.
	script{settings: []string{eagerCleaner}, workload: history.Options{TopicConfigs: configs}}.run(t, func(l *load) {
		// Their next batches are committed and compacted, and they are not told.
		for _, id := range l.others(controllers...) {
			l.cut(id, clients)
		}
		time.Sleep(2 * session)
		l.wipe(2)
		l.start(2)
		l.awaitHealth()
		l.handOver(2)
		l.judge()
	})
}
