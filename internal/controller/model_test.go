package controller_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

var modelSeeds = flag.Uint64("seeds", 150, "how many seeds the model of elections runs")

func TestNoCleanElectionLosesACommittedRecordAndAHealedClusterHasALeader(t *testing.T) {
	seen := map[string]int{}
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed, seen)
			for range 6 {
				for range 250 {
					m.step()
					m.check()
				}
				m.heal()
			}
		})
	}
	for _, event := range []string{
		"commit", "loss of a committed copy", "election from the ELR", "election from the LastELR", "end of a move",
		"return of a disk", "replacement of a disk", "resignation", "fall of the minimum to 1",
	} {
		if seen[event] == 0 {
			t.Errorf("no run had any %s", event)
		}
	}
	t.Log(seen)
}

// model is one partition on five nodes, with the real controller between them.
type model struct {
	*cluster
	random   *rand.Rand
	id       controller.PartitionID
	nodes    []*replica          // node n is at n-1
	inFlight []controller.Report // each may arrive late, twice or never

	committed []entry
	serial    int
	// victim is the node that last lost data, until the partition has got over it.
	// The guarantee is for one at a time.
	victim *replica
	wiped  bool

	trace []string
	seen  map[string]int
}

func newModel(t *testing.T, seed uint64, seen map[string]int) *model {
	t.Helper()
	m := &model{cluster: newCluster(t, 5, 0), random: rand.New(rand.NewPCG(seed, 0)), seen: seen}
	m.mustCreate(assigned("t", []int32{0, 1, 2, 3}))
	m.id, _ = m.first()
	for node := ids.NodeID(1); node <= 5; node++ {
		r := &replica{Sender: m.sender(node), up: true, dir: ids.DirID{byte(node)}}
		r.learn(m.partition())
		m.nodes = append(m.nodes, r)
	}
	return m
}

func (m *model) partition() metadata.Partition {
	_, p := m.first()
	return p
}

func (m *model) step() {
	r := m.nodes[m.random.IntN(len(m.nodes))]
	switch n := m.random.IntN(100); {
	case n < 55:
		m.work(r)
	case n < 75 && len(m.inFlight) > 0:
		m.deliver()
	case n < 85:
		m.revive(r)
	case n < 94:
		m.fail(r)
	case n < 97:
		m.troubleDisk(r)
	default:
		m.administer()
	}
}

// work has a node do some of what a healthy one does.
func (m *model) work(r *replica) {
	if !r.up {
		return
	}
	if m.random.IntN(2) == 0 {
		r.learn(m.partition())
	}
	if r.view.Leader == ids.NoNode || r.offline || m.random.IntN(20) == 0 {
		m.inFlight = append(m.inFlight, r.report(m.id))
		return
	}
	leader := m.nodes[r.view.Leader-1]
	if !leader.leads() {
		return
	}
	if m.random.IntN(3) == 0 {
		m.serial++
		leader.append(m.serial)
	}
	r.follow(leader, 1<<m.random.IntN(8))
	m.advance(leader)
	if !slices.Contains(leader.view.ISR, r.Node) || r == leader || m.random.IntN(8) == 0 {
		if report, ok := leader.propose(m.id, r.Node); ok {
			m.inFlight = append(m.inFlight, report)
		}
	}
}

func (m *model) advance(leader *replica) {
	leader.advance()
	if acknowledged := leader.log[:leader.watermark]; len(acknowledged) > len(m.committed) {
		m.mustHoldCommitted(leader)
		m.committed = slices.Clone(acknowledged)
		m.seen["commit"]++
	}
}

func (m *model) deliver() {
	i := m.random.IntN(len(m.inFlight))
	report := m.inFlight[i]
	m.decide("report from", report.Node, controller.Accept(m.image, m.settings, report))
	if m.random.IntN(8) > 0 {
		m.inFlight = slices.Delete(m.inFlight, i, i+1)
	}
}

// revive starts a node that is down, and unfences one that is up.
func (m *model) revive(r *replica) {
	if r.up {
		m.decide("unfence", r.Node, controller.Unfence(m.image, m.settings, r.Node))
		return
	}
	m.serial++
	r.offline = r.offline && m.random.IntN(2) == 0
	records, epoch := controller.Register(m.image, m.settings, controller.Registration{
		Node: r.Node, Incarnation: [16]byte{byte(m.serial), byte(m.serial >> 8), 2}, CleanEpoch: r.cleanEpoch,
		Dirs: r.disks().Online, OfflineDirs: r.disks().Offline,
	})
	m.decide("register", r.Node, records)
	*r = replica{Sender: controller.Sender{Node: r.Node, Epoch: epoch}, up: true, dir: r.dir, offline: r.offline, log: r.log, synced: len(r.log)}
	r.learn(m.partition())
}

func (m *model) fail(r *replica) {
	switch n := m.random.IntN(20); {
	case n < 7:
		m.decide("fence", r.Node, controller.Fence(m.image, m.settings, r.Node))
	case n < 9 && r.up:
		m.decide("stop", r.Node, controller.ShutDown(m.image, m.settings, r.Sender))
		if r.sync(); !r.offline || m.showsFailure(r) {
			r.cleanEpoch = r.Epoch
		}
		r.up = false
	case n < 13:
		r.up = false
	case n < 14:
		for _, other := range m.nodes {
			other.up = false
		}
	case n < 19 && m.partition().MinISR == 1: // commits are synced, so any number may lose power
		m.crash("power cut", r, r.synced)
	case n < 19 && m.victim == nil:
		m.victim = r
		m.crash("power cut", r, m.survivors(r))
	case m.victim == nil:
		m.victim, m.wiped, r.cleanEpoch = r, true, 0
		r.dir[1]++
		m.crash("wipe", r, 0)
	}
}

// survivors picks how many records are left when what was not synced is at risk.
func (m *model) survivors(r *replica) int { return r.synced + m.random.IntN(len(r.log)-r.synced+1)/2 }

func (m *model) crash(how string, r *replica, keep int) {
	r.up = false
	m.lose(how, r, keep)
}

func (m *model) lose(how string, r *replica, keep int) {
	if keep < sharedPrefix(r.log, m.committed) {
		m.seen["loss of a committed copy"]++
	}
	m.trace = append(m.trace, fmt.Sprintf("%s %d: %d of %d records are left", how, r.Node, keep, len(r.log)))
	r.truncate(keep)
}

func (m *model) administer() {
	var records []metadata.Record
	move := controller.Reassignment{NamedPartition: controller.NamedPartition{Topic: "t"}}
	switch n := m.random.IntN(9); {
	case n == 8:
		drain := ofBroker(fmt.Sprint(1+m.random.IntN(len(m.nodes))), fmt.Sprint("leadership.drained=", m.random.IntN(2) == 0))
		records, _, _ = controller.AlterConfigs(m.image, m.settings, []controller.ConfigChange{drain})
	case n < 2:
		edit := []string{"", "=1", "=2", "=2", "=3"}[m.random.IntN(5)]
		records, _, _ = controller.AlterConfigs(m.image, m.settings, []controller.ConfigChange{ofTopic("t", "min.insync.replicas"+edit)})
	case n < 3:
		records = controller.PreferLeaders(m.image, m.settings)
	case n < 6:
		for _, i := range m.random.Perm(len(m.nodes))[:[]int{1, 2, 3, 3, 3, 4}[m.random.IntN(6)]] {
			move.Replicas = append(move.Replicas, m.nodes[i].Node)
		}
		fallthrough
	default:
		records, _, _ = controller.Reassign(m.image, m.settings, []controller.Reassignment{move}, true)
	}
	m.decide("administer", ids.NoNode, records)
}

func (m *model) decide(what string, node ids.NodeID, records []metadata.Record) {
	was := m.partition()
	m.commit(records...)
	p := m.partition()
	if p.MinISR == 1 && was.MinISR > 1 {
		m.seen["fall of the minimum to 1"]++
	}
	if p.PartitionEpoch != was.PartitionEpoch {
		m.trace = append(m.trace, fmt.Sprintf("%s %d => %s", what, node, describe(p)))
	}
	switch {
	case was.Move != nil && p.Move == nil:
		m.seen["end of a move"]++
	case p.Leader != was.Leader && slices.Contains(was.ELR, p.Leader):
		m.seen["election from the ELR"]++
	case was.Leader == ids.NoNode && p.Leader != ids.NoNode && len(was.LastELR) > 1:
		m.seen["election from the LastELR"]++
	}
}

func (m *model) check() {
	p := m.partition()
	for _, node := range slices.Concat(p.ISR, p.ELR) {
		if r := m.nodes[node-1]; r.serves() {
			m.mustHoldCommitted(r)
		}
	}
	if m.victim != nil && m.victim.serves() && len(p.ISR) >= int(p.MinISR) {
		m.victim = nil
	}
}

func (m *model) mustHoldCommitted(r *replica) {
	if held := sharedPrefix(r.log, m.committed); held < len(m.committed) {
		m.failf("node %d has %d of the %d committed records", r.Node, held, len(m.committed))
	}
}

// heal brings every node back, and demands a leader, a full ISR and no move.
func (m *model) heal() {
	if m.victim != nil {
		m.restore(m.victim)
	}
	for _, r := range m.nodes {
		m.restore(r)
	}
	for _, report := range m.inFlight {
		m.decide("report from", report.Node, controller.Accept(m.image, m.settings, report))
	}
	m.inFlight = nil
	for _, r := range m.nodes {
		r.learn(m.partition())
		m.decide("report from", r.Node, controller.Accept(m.image, m.settings, r.report(m.id)))
		m.check()
	}
	if p := m.partition(); p.Leader == ids.NoNode {
		if !m.wiped || len(p.ELR)+len(p.LastELR) > 0 {
			m.failf("the healed cluster has no leader")
		}
		// The last eligible replica was wiped, which only an operator may overrule.
		records, _, _ := controller.ElectLeaders(m.image, m.settings, true, nil)
		m.decide("unclean election", ids.NoNode, records)
		m.committed = nil
	}
	for _, r := range slices.Repeat(m.nodes, 4) {
		m.catchUp(r)
		m.check()
	}
	if p := m.partition(); p.Move != nil || p.Lowering || len(p.ISR) != len(p.Replicas) {
		m.failf("the healed cluster has not settled")
	}
	m.wiped = false
}

func (m *model) catchUp(r *replica) {
	p := m.partition()
	leader := m.nodes[p.Leader-1]
	leader.learn(p)
	r.learn(p)
	r.follow(leader, math.MaxInt32)
	m.advance(leader)
	if slices.Contains(p.ISR, r.Node) && r != leader {
		return
	}
	if report, ok := leader.propose(m.id, r.Node); ok {
		m.decide("report from", leader.Node, controller.Accept(m.image, m.settings, report))
	}
}

func (m *model) failf(format string, args ...any) {
	m.Helper()
	m.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(m.trace[max(0, len(m.trace)-30):], "\n"))
}
