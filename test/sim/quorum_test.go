package sim

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/quorum"
)

// electionTime covers the choice of a new controller, with a split vote or two.
const electionTime = 3 * time.Second

func (c *cluster) controller() int32 {
	c.t.Helper()
	q, err := c.quorum(1)
	c.must(err)
	return q.LeaderID
}

func TestALeaderIsReplacedInTime(t *testing.T) {
	for name, test := range map[string]struct {
		strike func(*cluster, ...int32)
		within time.Duration
	}{
		"if it is silent, once its session is over": {(*cluster).cutPower, session + moment},
		"if it was killed, at once":                 {(*cluster).kill, moment},
	} {
		t.Run(name, func(t *testing.T) {
			script{}.run(t, func(l *load) {
				test.strike(l.cluster, 1)
				l.awaitPartition(2, test.within, 2, 2, 3)
				l.judge()
			})
		})
		t.Run(name+", though it was the controller too", func(t *testing.T) {
			script{layout: threeCombined}.run(t, func(l *load) {
				victim := l.controller()
				if victim != 1 {
					l.handOver(victim)
				}
				test.strike(l.cluster, victim)
				rest := l.others(victim)
				l.awaitPartition(rest[0], test.within, rest[0], rest...)
				l.judge()
			})
		})
	}
}

func TestANodeWhoseDiskIsVerySlowIsNotFenced(t *testing.T) {
	for name, choose := range map[string]func(*load) int32{
		"the controller": (*load).controller,
		"another voter":  func(l *load) int32 { return l.others(l.controller())[0] },
	} {
		t.Run(name, func(t *testing.T) {
			script{layout: threeCombined}.run(t, func(l *load) {
				slow := choose(l)
				asked := l.others(slow)[0]
				l.slowDisk(slow, 2*session)
				// Raft has to have something to sync.
				l.running.Go(func() { l.note("changed a setting: %v", l.configure(asked, "retention.ms", "-1")) })
				l.keep("every broker is listed", 5*session, func() error { return l.checkBrokers(asked, l.brokers) })
				l.judge()
			})
		})
	}
}

func (c *cluster) metadataLogBytes(id int32) (total int) {
	c.t.Helper()
	m := c.machine(id)
	dir := filepath.Join(m.settings.MetadataLogDir, quorum.Subdir)
	disk := m.disks.under(dir).outsider()
	names, err := disk.List(dir)
	c.must(err)
	for _, name := range names {
		info, err := disk.Stat(filepath.Join(dir, name))
		c.must(err)
		total += int(info.Size())
	}
	return total
}

func TestANodeThatWasAwayCatchesUpBySnapshot(t *testing.T) {
	for name, leave := range map[string]func(*cluster, int32){
		"after a stop": (*cluster).stop,
		"after a cut":  (*cluster).isolate,
	} {
		t.Run(name, func(t *testing.T) {
			script{layout: threeCombined}.run(t, func(l *load) {
				leave(l.cluster, 3)
				l.awaitPartition(1, session+electionTime, 1, 1, 2)
				l.must(l.reassign(1, topic, 0, []int32{2, 1, 3}))

				// This setting is a list, and so may be as long as it takes.
				const changes, valueBytes = 48, 30_000
				for i := range changes {
					value := fmt.Sprint(strings.Repeat("1000000000:1000000000,", valueBytes/22), "1:", i)
					l.must(l.configure(1, "leader.replication.throttled.replicas", value))
				}
				l.must(l.configure(1, "leader.replication.throttled.replicas", ""))
				if kept := max(l.metadataLogBytes(1), l.metadataLogBytes(2)); kept > changes*valueBytes/2 {
					l.fatalf("a metadata log has %d bytes, and so no snapshot", kept)
				}

				l.must(l.electAll(1, preferred))
				l.awaitRecovery()
				l.must(l.checkPartition(3, 2, 1, 2, 3))
				// What it was sent has to be enough to start from, and to make a majority with.
				l.cutPower(3)
				l.start(3)
				l.awaitHealth()
				l.kill(1)
				l.awaitProgress()
				l.judge()
			})
		})
	}
}

func TestVotersAreAddedAndRemovedUnderLoad(t *testing.T) {
	script{layout: withLearners}.run(t, func(l *load) {
		before, err := l.quorum(1)
		l.must(err)
		for _, learner := range before.Observers {
			l.must(l.addVoter(1, learner))
			l.awaitProgress()
		}

		// Two of the first three go, the controller among them.
		var removed []int32
		leader := slices.IndexFunc(before.CurrentVoters, func(v memberState) bool { return v.ReplicaID == before.LeaderID })
		for _, voter := range []memberState{before.CurrentVoters[leader], before.CurrentVoters[(leader+1)%int(l.voters)]} {
			l.must(l.removeVoter(1, voter))
			removed = append(removed, voter.ReplicaID)
			l.awaitProgress()
		}

		// The quorum no longer needs them.
		l.kill(removed...)
		asked := l.others(removed...)[0]
		l.await("the new voters have a leader", electionTime, func() error { return l.configure(asked, "retention.ms", "-1") })
		l.awaitRecovery()
		after, err := l.quorum(1)
		l.must(err)
		var ids []int32
		for _, voter := range after.CurrentVoters {
			ids = append(ids, voter.ReplicaID)
		}
		if slices.Sort(ids); !slices.Equal(ids, l.others(removed...)) {
			l.fatalf("the voters are %v after the removal of %v", ids, removed)
		}
		l.judge()
	})
}
