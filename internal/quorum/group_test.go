package quorum

import (
	"bytes"
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// group is three voters, whose messages are delivered by the test.
type group struct {
	t       rapid.TB
	disks   [3]*vfs.Mem
	members [3]*Quorum
	cut     [3]bool
	// applied is the highest producer id that any member has applied. Ids only rise.
	applied ids.ProducerID
}

func newGroup(t rapid.TB, seed uint64) *group {
	g := &group{t: t}
	for i := range g.members {
		g.disks[i] = vfs.NewMem(seed + uint64(i))
	}
	g.members[0] = mustLead(t, g.disks[0])
	g.open(1)
	g.open(2)
	for _, voter := range []bool{false, true} {
		for i := 1; i < 3; i++ {
			g.propose(0, member(g.members[i], ids.NodeID(i), voter))
		}
	}
	return g
}

func (g *group) open(i int) {
	var err error
	g.members[i], err = open(g.disks[i])
	must(g.t, err)
}

func (g *group) powerCut(i int) {
	g.disks[i] = g.disks[i].PowerCut()
	g.open(i)
}

func (g *group) propose(i int, records ...metadata.Record) {
	_, err := g.members[i].Propose(records)
	must(g.t, err)
	must(g.t, g.settle())
}

// settle delivers messages until there are none.
func (g *group) settle() error {
	for busy := true; busy; {
		busy = false
		for from, q := range g.members {
			var sent []*raftpb.Message
			must(g.t, q.Flush(
				func(m *raftpb.Message) bool { sent = append(sent, m); return true },
				func(c metadata.Change) { g.applied = max(g.applied, c.After.NextProducerID) }))
			for _, m := range sent {
				for to, receiver := range g.members {
					if busy = true; uint64(receiver.ID()) == m.GetTo() && !g.cut[from] && !g.cut[to] {
						if err := receiver.Step(m); err != nil {
							return err
						}
					}
				}
			}
		}
	}
	return nil
}

func (g *group) tick(times int) {
	for range times {
		for _, q := range g.members {
			q.Tick()
		}
		must(g.t, g.settle())
	}
}

func (g *group) deciding() (leaders []int) {
	for i, q := range g.members {
		if q.Status().Deciding {
			leaders = append(leaders, i)
		}
	}
	return leaders
}

func TestWhatOneMemberAppliedOutlastsCutsAndPowerCutsOfAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, next := newGroup(t, rapid.Uint64().Draw(t, "seed")), ids.ProducerID(0)
		anyone := rapid.IntRange(0, 2)
		t.Repeat(map[string]func(*rapid.T){
			"propose": func(*rapid.T) {
				for _, i := range g.deciding() {
					if next++; g.members[i].Status().Deciding {
						g.propose(i, metadata.ProducerIDsRecord{Next: next})
					}
				}
			},
			"tick":      func(t *rapid.T) { g.tick(rapid.IntRange(1, ElectionTicks).Draw(t, "ticks")) },
			"cut":       func(t *rapid.T) { g.cut[anyone.Draw(t, "member")] = rapid.Bool().Draw(t, "cut") },
			"power cut": func(t *rapid.T) { g.powerCut(anyone.Draw(t, "member")) },
			"snapshot": func(t *rapid.T) {
				q := g.members[anyone.Draw(t, "member")]
				if first, _ := q.store.memory.FirstIndex(); q.applied == q.store.lastIndex() && q.applied >= first {
					must(t, snapshot(q))
				}
			},
		})
		promised := g.applied
		g.cut = [3]bool{}
		g.tick(10 * ElectionTicks)
		want := metadata.Encode(g.members[0].Image().Records())
		for i, q := range g.members {
			if image := q.Image(); image.NextProducerID < promised || !bytes.Equal(metadata.Encode(image.Records()), want) {
				t.Fatalf("member %d is at %d after %d was applied, or differs from member 0", i, image.NextProducerID, promised)
			}
		}
	})
}

func TestALeaderKnownToBeGoneIsReplacedWithNoTick(t *testing.T) {
	g := newGroup(t, 1)
	g.cut[0] = true
	g.members[1].ForgetLeader()
	g.members[2].ForgetLeader()
	must(t, g.settle())
	if !g.members[1].Status().Deciding {
		t.Errorf("members %v decide", g.deciding())
	}
}

func TestOneMemberThatForgetsALiveLeaderDeposesNobody(t *testing.T) {
	g := newGroup(t, 1)
	before := g.members[0].Status()
	g.members[1].ForgetLeader()
	must(t, g.settle())
	g.tick(3 * ElectionTicks)
	if after := g.members[0].Status(); after != before || g.members[1].Status().Leader != before.Leader {
		t.Errorf("the leader went from %+v to %+v", before, after)
	}
}

func TestALeaderThatIsCutOffIsNotConfirmed(t *testing.T) {
	g := newGroup(t, 1)
	leader := g.members[0]
	first := leader.Confirm()
	must(t, g.settle())
	g.cut[0] = true
	leader.Confirm()
	must(t, g.settle())
	if got := leader.Status().Confirmed; got != first {
		t.Errorf("ticket %d is confirmed, want %d", got, first)
	}
}

func TestALogRestoredFromABackupIsRefusedWithAReason(t *testing.T) {
	g := newGroup(t, 1)
	backup, err := vfs.ReadFile(g.disks[2], logPath(dir))
	must(t, err)
	g.propose(0, metadata.ProducerIDsRecord{Next: 1})

	g.disks[2] = g.disks[2].Kill()
	file, err := g.disks[2].Open(logPath(dir))
	must(t, err)
	must(t, file.Truncate(int64(len(backup))))
	g.open(2)
	g.members[0].Tick()
	if err := g.settle(); err == nil || !strings.Contains(err.Error(), "backup") {
		t.Errorf("got %v", err)
	}
}
