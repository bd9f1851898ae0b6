package conformance

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Member epochs with a meaning of their own.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	pauseEpoch = -2 // A static member leaves, and will be back.
)

// firstEpoch is a consumer group's epoch once its first member has subscribed.
const firstEpoch = 2

// defaultBeatMillis is the heartbeat interval that a broker asks for by default.
const defaultBeatMillis = 5000

type (
	beatRequest  = kmsg.ConsumerGroupHeartbeatRequest
	beatResponse = kmsg.ConsumerGroupHeartbeatResponse
)

// A slot is a partition as the consumer protocol names it.
type slot struct {
	topic [16]byte
	index int32
}

func (s slot) String() string { return fmt.Sprintf("%x:%d", s.topic[:2], s.index) }

// A holding is a sorted set of partitions, and nil when it is empty.
type holding []slot

// first is the topic's partitions below n.
func (t topic) first(n int32) holding {
	var h holding
	for i := range n {
		h = append(h, slot{t.id, i})
	}
	return h
}

func (h holding) plus(others ...holding) holding {
	all := append(slices.Concat(others...), h...)
	slices.SortFunc(all, func(a, b slot) int {
		return cmp.Or(bytes.Compare(a.topic[:], b.topic[:]), cmp.Compare(a.index, b.index))
	})
	return slices.Compact(all).where(func(slot) bool { return true })
}

func (h holding) minus(other holding) holding {
	return h.where(func(s slot) bool { return !slices.Contains(other, s) })
}

func (h holding) where(keep func(slot) bool) holding {
	var kept holding
	for _, s := range h {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// of returns the indexes that belong to a topic.
func (h holding) of(t topic) []int32 {
	var indexes []int32
	for _, s := range h {
		if s.topic == t.id {
			indexes = append(indexes, s.index)
		}
	}
	return indexes
}

func holdingOf(id [16]byte, indexes []int32) holding {
	var h holding
	for _, i := range indexes {
		h = append(h, slot{id, i})
	}
	return h.plus()
}

// reported is the holding as a heartbeat carries it. It is never null, which would mean "unchanged".
func (h holding) reported() []kmsg.ConsumerGroupHeartbeatRequestTopic {
	topics := []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for i, s := range h {
		if i == 0 || s.topic != h[i-1].topic {
			topics = append(topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: s.topic, Partitions: h.of(topic{id: s.topic})})
		}
	}
	return topics
}

// assignedBy returns the assignment of a response that must have one.
func (c *client) assignedBy(resp *beatResponse) holding {
	c.Helper()
	if resp.Assignment == nil {
		c.Fatalf("the heartbeat's response has no assignment: %+v", resp)
	}
	var h holding
	for _, t := range resp.Assignment.Topics {
		equal(c, "an assigned topic has partitions", len(t.Partitions) > 0, true)
		h = h.plus(holdingOf(t.TopicID, t.Partitions))
	}
	return h
}

// A consumerGroup is a group of the consumer protocol, and the members that a test keeps alive in it.
//
// A broker may compute an assignment after the heartbeat that called for it, and
// Kafka starts on one only during a heartbeat. So tests wait by sending heartbeats.
type consumerGroup struct {
	c    *client
	id   string
	live []*consumer
}

// newConsumerGroup names a group that does not exist yet, and will not pause between one assignment and the next.
func (c *client) newConsumerGroup() *consumerGroup {
	c.Helper()
	g := &consumerGroup{c: c, id: c.newGroup()}
	g.configure(intervalKey + "=0")
	return g
}

// configure adds key=value settings to the group's, and waits until they are in force.
func (g *consumerGroup) configure(pairs ...string) {
	g.c.Helper()
	r := groupResource(g.id)
	change, want := r.edited(), g.c.overrides(r)
	for _, pair := range pairs {
		e := set(pair)
		change.Configs, want[e.Name] = append(change.Configs, e), *e.Value
	}
	g.c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(change), none)
	g.c.awaitOverrides(r, want)
}

// A consumer is a member that uses the consumer protocol.
type consumer struct {
	g       *consumerGroup
	version int16
	// profile is what the member says of itself when it joins.
	profile beatRequest
	epoch   int32
	// assigned is what the broker last gave the member, and claimed what the member last said that it owns.
	assigned, claimed holding
}

// consumer returns a member that has yet to join.
func (g *consumerGroup) consumer(topics ...topic) *consumer {
	return &consumer{g: g, version: newest(kmsg.ConsumerGroupHeartbeat), profile: beatRequest{
		Group: g.id, MemberID: rand.Text(), RebalanceTimeoutMillis: 300_000, SubscribedTopicNames: namesOf(topics...),
	}}
}

// namesOf is sorted and never null.
func namesOf(topics ...topic) []string {
	names := []string{}
	for _, t := range topics {
		names = append(names, t.name)
	}
	slices.Sort(names)
	return names
}

func (m *consumer) id() string { return m.profile.MemberID }

func (m *consumer) static(instance string) *consumer {
	m.profile.InstanceID = &instance
	return m
}

func (m *consumer) preferring(assignor string) *consumer {
	m.profile.ServerAssignor = &assignor
	return m
}

func (m *consumer) matching(regex string) *consumer {
	m.profile.SubscribedTopicRegex = &regex
	return m
}

// full is a heartbeat with every field.
func (m *consumer) full(epoch int32, owned holding) *beatRequest {
	req := m.profile
	req.MemberEpoch, req.Topics = epoch, owned.reported()
	return &req
}

func (m *consumer) joining() *beatRequest { return m.full(joinEpoch, nil) }

// bare is a heartbeat which says that nothing has changed.
func (m *consumer) bare(epoch int32) *beatRequest {
	return &beatRequest{Group: m.g.id, MemberID: m.id(), InstanceID: m.profile.InstanceID, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

// owning is a heartbeat that reports only the member's partitions.
func (m *consumer) owning(epoch int32, owned holding) *beatRequest {
	req := m.bare(epoch)
	req.Topics = owned.reported()
	return req
}

// try sends a heartbeat, and takes no notice of the response.
func (m *consumer) try(req *beatRequest) *beatResponse {
	m.g.c.Helper()
	return call[*beatResponse](m.g.c, m.version, req)
}

// expectRefusal sends a heartbeat that must get the code and nothing else.
func (m *consumer) expectRefusal(req *beatRequest, code int16) {
	m.g.c.Helper()
	expect(m.g.c, m.try(req), &beatResponse{ErrorCode: code})
}

// send sends a heartbeat that must be accepted, and follows the response. It
// checks that the member is given nothing that another may still be reading.
func (m *consumer) send(req *beatRequest) *beatResponse {
	c := m.g.c
	c.Helper()
	resp := m.try(req)
	require(c, "ConsumerGroupHeartbeat error", resp.ErrorCode, none)
	if m.id() == "" && resp.MemberID != nil {
		m.profile.MemberID = *resp.MemberID
	}
	equal(c, "member id", resp.MemberID, new(m.id()))
	m.epoch = resp.MemberEpoch
	if req.Topics != nil {
		m.claimed = nil
		for _, t := range req.Topics {
			m.claimed = m.claimed.plus(holdingOf(t.TopicID, t.Partitions))
		}
	}
	if resp.Assignment != nil {
		m.claimed = m.claimed.plus(m.assigned.where(func(slot) bool { return req.Topics == nil }))
		m.assigned = c.assignedBy(resp)
	}
	for _, other := range m.g.live {
		if other != m {
			require(c, "the partitions that no other member holds", m.assigned.minus(other.assigned.plus(other.claimed)), m.assigned)
		}
	}
	return resp
}

func (m *consumer) join() *consumer {
	m.g.c.Helper()
	m.g.c.assignedBy(m.send(m.joining()))
	m.g.forget(m)
	m.g.live = append(m.g.live, m)
	return m
}

// beat reports that the member owns what it was assigned, and so has given up the rest.
func (m *consumer) beat() *beatResponse {
	m.g.c.Helper()
	return m.send(m.owning(m.epoch, m.assigned))
}

// idle is a heartbeat that acknowledges nothing.
func (m *consumer) idle() *beatResponse {
	m.g.c.Helper()
	return m.send(m.bare(m.epoch))
}

func (m *consumer) subscribe(topics ...topic) {
	m.g.c.Helper()
	req := m.bare(m.epoch)
	m.profile.SubscribedTopicNames = namesOf(topics...)
	req.SubscribedTopicNames = m.profile.SubscribedTopicNames
	m.send(req)
}

// leave sends leaveEpoch or pauseEpoch, which must be accepted.
func (m *consumer) leave(epoch int32) {
	m.g.c.Helper()
	expect(m.g.c, m.try(m.bare(epoch)), &beatResponse{MemberID: new(m.id()), MemberEpoch: epoch})
	m.g.forget(m)
}

// forget stops a member's heartbeats, and lets others be given its partitions.
func (g *consumerGroup) forget(m *consumer) {
	g.live = slices.DeleteFunc(g.live, func(other *consumer) bool { return other == m })
}

// awaitTarget sends heartbeats that acknowledge nothing, until the member has heard of the group's newest assignment.
func (m *consumer) awaitTarget() {
	m.g.c.Helper()
	eventually(m.g.c, "the assignment is up to date", true, func() bool {
		d := m.g.described()
		m.idle()
		return d.AssignmentEpoch == d.Epoch
	})
}

// converge lets the live members follow the broker until the group is stable and they own exactly these partitions.
func (g *consumerGroup) converge(all ...holding) {
	g.c.Helper()
	type progress struct {
		State  string
		Owned  holding
		Behind int
	}
	eventually(g.c, "the group", progress{State: "Stable", Owned: holding{}.plus(all...)}, func() (p progress) {
		for _, m := range g.live {
			m.beat()
		}
		d := g.described()
		for _, m := range g.live {
			p.Owned = p.Owned.plus(m.assigned)
			if m.epoch != d.Epoch || !slices.Equal(m.claimed, m.assigned) {
				p.Behind++
			}
		}
		p.State = d.State
		return p
	})
}

// soleConsumer is the only member of a new group, and owns every partition of a new topic.
func (c *client) soleConsumer(partitions int32) (*consumer, topic) {
	c.Helper()
	t := c.newTopic(partitions)
	m := c.newConsumerGroup().consumer(t).join()
	m.g.converge(t.first(partitions))
	return m, t
}

// challenge adds a member to the group of an owner of four partitions. The owner is
// then told to give up two of them, which are returned, and has not yet done so.
func (m *consumer) challenge(newcomer *consumer) holding {
	m.g.c.Helper()
	before := m.assigned
	newcomer.join().awaitTarget()
	m.idle()
	moving := before.minus(m.assigned)
	require(m.g.c, "partitions to keep and to give up", list(len(m.assigned), len(moving)), list(2, 2))
	return moving
}
