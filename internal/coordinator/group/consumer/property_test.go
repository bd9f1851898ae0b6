package consumer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

// client follows the protocol at its least convenient: it uses a partition the
// moment it hears of it, and gives one up only when the test says so.
type client struct {
	id       string
	instance *string
	topics   []string
	pattern  string
	assignor *string

	epoch      int32
	told, held Partitions
	reports    bool // its next request lists what it holds
	repeats    bool // its next request leaves nothing out
	pending    *HeartbeatReply
}

func (c *client) request() request {
	req := beat(c.id, c.epoch)
	req.InstanceID = c.instance
	if c.epoch == 0 || c.repeats {
		req = matching(subscribing(req, c.topics...), c.pattern)
		req.RebalanceTimeoutMillis, req.ServerAssignor, c.reports = int32(rebalanceTimeout.Milliseconds()), c.assignor, true
	}
	if c.reports {
		req.Topics = Owned{}
		for topic, partitions := range c.held.byTopic() {
			req.Topics = append(req.Topics, Owned{{TopicID: topic, Partitions: partitions}}...)
		}
	}
	c.reports, c.repeats = false, false
	return req
}

// receive takes the pending reply, if it is there.
func (c *client) receive() {
	if c.pending == nil || !c.pending.Ready() {
		return
	}
	resp, err := c.pending.Wait(context.Background())
	c.pending = nil
	switch {
	case errors.Is(err, kerr.FencedMemberEpoch), errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.FencedInstanceID):
		c.startOver()
	case err != nil:
		c.repeats = true
	default:
		c.epoch = resp.MemberEpoch
		if resp.Assignment != nil {
			var list []Partition
			for _, t := range resp.Assignment.Topics {
				for _, index := range t.Partitions {
					list = append(list, Partition{Topic: t.TopicID, Index: index})
				}
			}
			c.told = newPartitions(list)
			c.held, c.reports = c.held.union(c.told), true
		}
	}
}

func (c *client) loseReply() { c.pending, c.repeats = nil, true }

func (c *client) release() { c.held, c.reports = c.told, true }

func (c *client) startOver() { c.epoch, c.told, c.held, c.pending = 0, nil, nil, nil }

// world is a group and its clients.
type world struct {
	*rig
	clients []*client
}

var (
	topicNames = []string{"a", "ab", "b"}
	anyTopic   = rapid.SampledFrom(topicNames)
)

func (w *world) anyClient(t *rapid.T) *client {
	return w.clients[rapid.IntRange(0, len(w.clients)-1).Draw(t, "client")]
}

func (w *world) heartbeat(c *client) {
	if c.pending != nil {
		c.loseReply()
	}
	c.pending = w.start(c.request())
}

func resubscribe(t *rapid.T, c *client) {
	c.topics = rapid.SliceOfN(anyTopic, 0, 3).Draw(t, "topics")
	c.pattern = rapid.SampledFrom([]string{"", "", "a.*", ".*b", "none"}).Draw(t, "pattern")
	c.assignor = rapid.SampledFrom([]*string{nil, new("range"), new("uniform")}).Draw(t, "assignor")
	c.repeats = true
}

func (w *world) actions() map[string]func(*rapid.T) {
	converse := func(t *rapid.T) {
		c := w.anyClient(t)
		c.receive()
		w.heartbeat(c)
		c.receive()
	}
	return map[string]func(*rapid.T){
		"":              w.check,
		"heartbeat":     converse,
		"heartbeat too": converse,
		"round":         func(*rapid.T) { w.round() },
		"send":          func(t *rapid.T) { w.heartbeat(w.anyClient(t)) },
		"release":       func(t *rapid.T) { w.anyClient(t).release() },
		"resubscribe":   func(t *rapid.T) { resubscribe(t, w.anyClient(t)) },
		"finish jobs":   func(*rapid.T) { w.FinishJobs() },
		"leave or crash": func(t *rapid.T) {
			c := w.anyClient(t)
			c.startOver()
			if epoch := rapid.Int32Range(awayEpoch, 0).Draw(t, "epoch"); epoch < 0 {
				req := beat(c.id, epoch)
				req.InstanceID = c.instance
				w.start(req)
			}
			if rapid.Bool().Draw(t, "new id") {
				c.id += "'"
			}
		},
		"wait": func(t *rapid.T) {
			w.Advance(rapid.SampledFrom([]time.Duration{time.Second, time.Second, rebalanceTimeout}).Draw(t, "time"))
		},
		"change a topic": func(t *rapid.T) {
			name, size := anyTopic.Draw(t, "topic"), rapid.SampledFrom([]int32{0, 1, 3, 7, maxInlineWork}).Draw(t, "size")
			if size > 0 {
				w.grow(name, size)
			} else if w.g.env.Image.Topic(name) != nil {
				w.deleteTopic(name)
			}
		},
		"trouble": func(t *rapid.T) {
			if rapid.Bool().Draw(t, "restart") {
				w.restart(len(w.Log))
				return
			}
			w.Refusal = kerr.CoordinatorNotAvailable
			if rapid.Bool().Draw(t, "for jobs") {
				w.FinishJobs()
			}
			converse(t)
			w.Refusal = nil
		},
	}
}

// check demands that no partition has two owners, to the group or to its clients.
func (w *world) check(t *rapid.T) {
	for p, n := range w.g.owners.All() {
		if n != 1 {
			t.Fatalf("partition %v has %d owners", p, n)
		}
	}
	for _, c := range w.clients {
		m := w.g.Member(c.id)
		if m == nil { // its own time-outs have passed too
			c.told, c.held = nil, nil
			if c.pending != nil && c.pending.Ready() {
				c.loseReply()
			}
			continue
		}
		for _, p := range c.held {
			if now := m.Current(); !now.Assigned.has(p) && !now.Revoking.has(p) {
				t.Fatalf("%s uses partition %v, which the group may give to another", c.id, p)
			}
		}
	}
}

// round has every client behave for one heartbeat.
func (w *world) round() {
	for _, c := range w.clients {
		c.receive()
		c.release()
		w.heartbeat(c)
		w.FinishJobs()
		c.receive()
	}
}

func (w *world) checkReplay(t *rapid.T) {
	live := contents(w.g)
	w.expectContents("the whole log", contents(w.replayed(w.Log)), live)
	for _, upTo := range []int{len(w.Log), rapid.IntRange(0, len(w.Log)).Draw(t, "compacted up to")} {
		for _, tombstones := range []bool{true, false} {
			w.expectContents("the compacted log", contents(w.replayed(coordinator.Compacted(w.Log, upTo, tombstones))), live)
		}
	}
}

// checkSettled demands that the clients hold every subscribed partition once, and no other.
func (w *world) checkSettled(t *rapid.T) {
	if state := w.g.state(); state != "Stable" || w.g.Len() != len(w.clients) {
		t.Fatalf("the group is %s with %d members, want it stable with %d", state, w.g.Len(), len(w.clients))
	}
	wanted := 0
	for topic := range w.g.env.Image.Topics() {
		subscribers := slices.DeleteFunc(slices.Clone(w.clients), func(c *client) bool {
			return !slices.Contains(c.topics, topic.Name) && !regexp.MustCompile("^(?:"+c.pattern+")$").MatchString(topic.Name)
		})
		if len(subscribers) == 0 {
			continue
		}
		wanted += int(topic.NumPartitions())
		for index := range topic.NumPartitions() {
			if !slices.ContainsFunc(subscribers, func(c *client) bool { return c.held.has(Partition{Topic: topic.ID, Index: index}) }) {
				t.Fatalf("no subscriber holds partition %d of %s", index, topic.Name)
			}
		}
	}
	if w.g.owners.Len() != wanted {
		t.Fatalf("%d partitions are owned, want %d", w.g.owners.Len(), wanted)
	}
}

func TestAnyHistoryIsSafeReplaysSettlesAndLeavesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{rig: newRig(t, fmt.Sprint("group.consumer.assignment.interval.ms=", 1000*rapid.IntRange(0, 1).Draw(t, "interval")))}
		w.grow("a", 4)
		for i := range rapid.IntRange(1, 5).Draw(t, "clients") {
			c := &client{id: fmt.Sprint("m", i)}
			if rapid.Bool().Draw(t, "static") {
				c.instance = new(fmt.Sprint("i", i))
			}
			resubscribe(t, c)
			w.clients = append(w.clients, c)
		}
		t.Repeat(w.actions())
		w.checkReplay(t)

		// One session to be rid of the members that crashed, and then one rebalance.
		const interval = 5 * time.Second
		for range sessionTimeout/interval + 6 {
			w.round()
			w.Advance(interval)
			w.check(t)
		}
		w.checkSettled(t)
		w.checkReplay(t)

		w.Advance(sessionTimeout)
		w.FinishJobs()
		const groupRecords = 2 // the epochs
		if left := contents(w.g); len(left) != len(contents(New(w.g.env, "g"))) || w.g.owners.Len() > 0 || len(w.Timers()) > 0 {
			t.Fatalf("an abandoned group keeps %q and the timers %v", left, w.Timers())
		}
		if left := coordinator.Compacted(w.Log, len(w.Log), false); len(left) != groupRecords {
			t.Fatalf("an abandoned group keeps %d records", len(left))
		}
	})
}

// BenchmarkSettle measures the broker's work when many members start together.
func BenchmarkSettle(b *testing.B) {
	for _, members := range []int{200, 2000} {
		b.Run(fmt.Sprint(members, " members"), func(b *testing.B) {
			for b.Loop() {
				w := &world{rig: newRig(b)}
				w.grow("a", int32(10*members))
				for i := range members {
					w.clients = append(w.clients, &client{id: fmt.Sprint("m", i), topics: []string{"a"}})
				}
				for w.g.state() != "Stable" {
					w.round()
					w.Advance(5 * time.Second)
				}
			}
		})
	}
}
