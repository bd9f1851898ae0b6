package classic

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// request is a JoinGroup or a SyncGroup, known by its reply.
type request interface{ Sent() bool }

// crowd is clients that do things in any order, sensible or not.
type crowd struct {
	*rig
	peers    []*peer
	requests []request // since the last reload
}

func TestAGroupSurvivesAnyClientsAndReloads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &crowd{rig: newRig(t)}
		c.settings.MaxSize = rapid.IntRange(2, 6).Draw(t, "max size")
		c.settings.InitialRebalanceDelay = rapid.SampledFrom([]time.Duration{0, 3 * time.Second}).Draw(t, "delay")
		c.start(t)
		some := func(t *rapid.T) *peer { return c.peers[rapid.IntRange(0, len(c.peers)-1).Draw(t, "peer")] }
		t.Repeat(map[string]func(*rapid.T){
			"":      func(*rapid.T) { c.check() },
			"start": c.start,
			"join":  func(t *rapid.T) { c.join(some(t)) },
			"change": func(t *rapid.T) {
				c.join(some(t).offering(drawProtocols(t)...))
			},
			"sync":      func(t *rapid.T) { c.sync(some(t)) },
			"heartbeat": func(t *rapid.T) { _ = some(t).heartbeat() },
			"commit":    func(t *rapid.T) { _ = some(t).commit() },
			"leave":     func(t *rapid.T) { c.leave(some(t), some(t)) },
			"all join":  func(*rapid.T) { c.each(c.join) },
			"all sync":  func(*rapid.T) { c.each(c.sync) },
			"wait": func(t *rapid.T) {
				d := rapid.SampledFrom([]time.Duration{time.Second, 6 * time.Second, session, rebalance}).Draw(t, "time")
				c.keepAlive(d, c.peers[rapid.IntRange(0, len(c.peers)).Draw(t, "silent"):]...)
			},
			"log trouble": func(t *rapid.T) {
				c.Refusal = rapid.SampledFrom([]error{nil, nil, kerr.CoordinatorNotAvailable}).Draw(t, "refusal")
			},
			"reload": func(*rapid.T) {
				c.reload()
				c.requests = nil
			},
		})
		c.Refusal = nil
		if rapid.Bool().Draw(t, "clients recover") {
			c.wantToSettle()
		}
		c.wantToDrain()
	})
}

func drawProtocols(t *rapid.T) []string {
	return rapid.SampledFrom([][]string{{"x"}, {"x", "y"}, {"y", "x", "y"}, {"y"}}).Draw(t, "protocols")
}

// start adds a client, which may be a new run of an instance.
func (c *crowd) start(t *rapid.T) {
	p := c.peer("dynamic")
	p.req.Version = rapid.SampledFrom([]int16{0, 3, 5, 9}).Draw(t, "version")
	if name := rapid.SampledFrom([]string{"", "", "s", "t"}).Draw(t, "instance"); name != "" && p.req.Version >= 5 {
		p.name, p.req.InstanceID = name, &name
	}
	c.peers = append(c.peers, p)
	c.join(p.offering(drawProtocols(t)...))
}

func (c *crowd) join(p *peer) { c.requests = append(c.requests, p.sendJoin()) }

func (c *crowd) sync(p *peer) { c.requests = append(c.requests, p.sync(c.peers...).syncing) }

func (c *crowd) each(act func(*peer)) {
	for _, p := range c.peers {
		act(p)
		c.check()
	}
}

// check lets the clients read their answers, and tests every invariant.
func (c *crowd) check() {
	for _, p := range c.peers {
		if p.joining != nil && p.joining.Ready() {
			if p.joinAnswer().ErrorCode == kerr.UnknownMemberID.Code {
				p.req.MemberID = ""
			}
			p.joining = nil
		}
	}
	c.checkReplies()
	c.checkSums()
	c.checkTimers()
	c.checkLog()
}

// checkReplies demands that the group holds a reply just as long as it is
// unanswered, so that none is forgotten and none is answered twice.
func (c *crowd) checkReplies() {
	held := make(map[request]bool)
	for _, m := range c.group.members.All() {
		if m.join != nil {
			held[m.join] = true
			equal(c, "the state with a parked JoinGroup", c.group.state, Preparing)
		}
		if m.sync != nil {
			held[m.sync] = true
			equal(c, "the state with a parked SyncGroup", c.group.state, Completing)
		}
	}
	c.requests = slices.DeleteFunc(c.requests, request.Sent)
	if len(held) != len(c.requests) || slices.ContainsFunc(c.requests, func(r request) bool { return !held[r] }) {
		c.Fatalf("the %d replies that the group holds are not the %d that are unanswered", len(held), len(c.requests))
	}
}

func (c *crowd) checkSums() {
	g := c.group
	var joined, unsynced int
	supporters, instances := make(map[string]int), make(map[string]*member)
	for id, m := range g.members.All() {
		equal(c, "a member's key", id, m.ID)
		if m.join != nil {
			joined++
		}
		if m.owesSync {
			unsynced++
		}
		if m.InstanceID != nil {
			equal(c, "an instance is there twice", instances[*m.InstanceID] != nil, false)
			instances[*m.InstanceID] = m
		}
		for _, p := range m.Protocols {
			supporters[p.Name]++
		}
	}
	equal(c, "joined and unsynced", []int{g.joined, g.unsynced}, []int{joined, unsynced})
	equal(c, "supporters", maps.Collect(g.supporters.All()), supporters)
	equal(c, "instances", maps.Collect(g.instances.All()), instances)
	switch g.state {
	case Empty:
		equal(c, "members while Empty", g.Len(), 0)
	case Preparing:
		equal(c, "waiting though all came", g.delay == nil && joined == g.Len() && g.pending.Len() == 0, false)
	default:
		leader, _ := g.members.Get(g.leader.ID)
		equal(c, "the leader is a member", leader == g.leader, true)
		equal(c, "supporters of the protocol", supporters[g.protocol], g.Len())
	}
}

// checkTimers demands a timer for everything that the group waits for, and no other.
func (c *crowd) checkTimers() {
	g, timers := c.group, c.Timers()
	take := func(key coordinator.TimerKey) bool {
		_, ok := timers[key]
		delete(timers, key)
		return ok
	}
	for id, m := range g.members.All() {
		equal(c, id+" has a session or is parked", take(g.timer(sessionTimer, id)) || m.join != nil || m.sync != nil, true)
	}
	for id := range g.pending.All() {
		equal(c, id+" has a session", take(g.timer(sessionTimer, id)), true)
	}
	equal(c, "the join timer is set", take(g.timer(joinTimer, "")), g.state == Preparing)
	equal(c, "the sync timer is set", take(g.timer(syncTimer, "")), g.unsynced > 0)
	if g.state == Empty {
		take(g.timer(storeTimer, ""))
	}
	equal(c, "other timers", timers, nil)
}

func (c *crowd) checkLog() {
	g := c.group
	if _, unstored := c.Timers()[g.timer(storeTimer, "")]; unstored || g.state == Preparing || g.state == Completing {
		return
	}
	stored := c.stored()
	if !bytes.Equal(stored.Record().Value, g.Record().Value) {
		c.Fatalf("the log has %+v, but the group is %+v", stored.Describe(), g.Describe())
	}
	equal(c, "the stored state and topics", []any{stored.state, stored.topics}, []any{g.state, g.topics})
}

// wantToSettle has some of the clients behave from now on, and the rest fall silent.
func (c *crowd) wantToSettle() {
	c.peers = slices.DeleteFunc(c.peers, func(p *peer) bool { return p.req.InstanceID != nil })
	c.peers = append(c.peers[:min(len(c.peers), 1)], c.static("s"))
	for _, p := range c.peers {
		p.joining, p.syncing = nil, nil
		p.offering("x", "y")
	}
	for range 10 * rebalance / time.Second {
		settled := 0
		c.each(func(p *peer) {
			switch {
			case p.joining != nil || p.syncing != nil && !p.syncing.Ready():
			case p.heartbeat() != nil:
				c.join(p)
			default:
				if c.sync(p); c.group.state == Stable {
					settled++
				}
			}
		})
		if settled == len(c.peers) && settled == c.group.Len() {
			return
		}
		c.Advance(time.Second)
		c.check()
	}
	c.Fatalf("the group is stuck: %+v", c.group.Describe())
}

// wantToDrain has all clients fall silent.
func (c *crowd) wantToDrain() {
	c.Advance(time.Hour)
	c.check()
	c.want(Empty)
	equal(c, "timers, pending ids and unanswered requests", []int{len(c.Timers()), c.group.pending.Len(), len(c.requests)}, []int{0, 0, 0})
}
