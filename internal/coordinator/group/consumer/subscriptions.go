package consumer

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// topicSet is the topics that a group subscribes to, by name or by expression.
type topicSet struct {
	uses tally[string]
	// sum adds up the hashes of those that exist, so that a subscription costs its
	// own topics and a heartbeat none. It is kept up only while it is fresh.
	sum   int64
	fresh bool
}

func (s *topicSet) count(image *metadata.Image, names []string, delta int) {
	for _, name := range names {
		if n := s.uses.add(name, delta); s.fresh && (n == 0 || n == delta) {
			s.sum += int64(delta) * topicHash(image.Topic(name))
		}
	}
}

// hash returns a number that changes when one of the topics is created, grown or deleted.
func (s *topicSet) hash(image *metadata.Image) int64 {
	if !s.fresh {
		s.sum, s.fresh = 0, true
		for name := range s.uses.All() {
			s.sum += topicHash(image.Topic(name))
		}
	}
	return s.sum
}

// topicHash must not differ between nodes or releases, since the log holds its sums.
func topicHash(t *metadata.Topic) int64 {
	if t == nil {
		return 0
	}
	h := fnv.New64a()
	_, _ = h.Write(append(binary.BigEndian.AppendUint32(nil, uint32(t.NumPartitions())), t.ID[:]...)) // it cannot fail
	return int64(h.Sum64())
}

// MetadataChanged notes a change of the cluster's metadata. As in Kafka, the group
// acts on it at its next heartbeat.
func (g *Group) MetadataChanged(change metadata.Change) {
	if len(change.Topics) == 0 {
		return
	}
	g.topics.fresh = false
	if (g.regexes.Len() > 0 || g.scan.running) && !g.scan.newTopics {
		g.scan.newTopics = slices.ContainsFunc(change.Topics, func(id ids.TopicID) bool { return change.Before.TopicByID(id) == nil })
	}
}

// regex is an expression that members subscribe with.
type regex struct {
	members int
	matches *record.Regex // nil until a scan has found them; its Topics are sorted
}

func (g *Group) countRegex(pattern string, delta int) {
	if pattern != "" {
		g.editRegex(pattern, func(r *regex) { r.members += delta })
	}
}

func (g *Group) setMatches(pattern string, matches *record.Regex) {
	g.editRegex(pattern, func(r *regex) {
		g.topics.count(g.env.Image, valueOf(matches).Topics, +1)
		g.topics.count(g.env.Image, valueOf(r.matches).Topics, -1)
		r.matches = matches
	})
}

func (g *Group) editRegex(pattern string, edit func(*regex)) {
	r, ok := g.regexes.Get(pattern)
	if !ok {
		r = new(regex)
		g.regexes.Set(pattern, r)
	}
	if edit(r); *r == (regex{}) {
		g.regexes.Delete(pattern)
	}
}

func (g *Group) matches(pattern string) *record.Regex {
	r, _ := g.regexes.Get(pattern)
	return valueOf(r).matches
}

// subscription is the topics that one member asks for. Both lists are sorted.
type subscription struct{ named, matched []string }

func (g *Group) subscriptionOf(m *Member) subscription {
	profile := m.Profile()
	return subscription{profile.Topics, valueOf(g.matches(regexOf(&profile))).Topics}
}

func (s subscription) has(topic string) bool {
	_, named := slices.BinarySearch(s.named, topic)
	_, matched := slices.BinarySearch(s.matched, topic)
	return named || matched
}

// wantedBy returns a test of whether a partition's topic exists and m subscribes to it.
func (g *Group) wantedBy(m *Member) func(Partition) bool {
	var (
		subscribed = g.subscriptionOf(m)
		last       ids.TopicID // no topic has the zero id
		wanted     bool
	)
	return func(p Partition) bool {
		if p.Topic != last {
			topic := g.env.Image.TopicByID(p.Topic)
			last, wanted = p.Topic, topic != nil && subscribed.has(topic.Name)
		}
		return wanted
	}
}

// update replaces what a member has said about itself, and reports whether its
// subscription changed. The profile's Topics are as distinct leaves them.
func (c *Change) update(m *Member, profile record.Member) (resubscribed bool) {
	if m.profile != nil && sameProfile(m.profile, &profile) {
		return false
	}
	g := c.g
	old, oldAssignor, what := m.Profile(), g.assignorName(), "a member changed its subscription"
	if m.profile == nil {
		what = "a member joined"
	}
	oldRegex, newRegex := regexOf(&old), regexOf(&profile)
	hadMatches := len(g.subscriptionOf(m).matched) > 0

	stored := profile
	stored.Regex = &newRegex // Kafka writes "" for none
	c.setProfile(m, &stored)
	c.forgetIfUnused(oldRegex)
	if old.Classic != nil && profile.Classic == nil {
		c.OnCommit(func() { g.cancelDeadlines(c.op, m) })
	}

	renamed := !same(old.Topics, profile.Topics)
	unresolved := newRegex != oldRegex && newRegex != "" && g.matches(newRegex) == nil
	if unresolved { // the rebalance can wait until the topics are known
		c.setScan(func(s *scanState) { s.wanted, s.owesRebalance = true, s.owesRebalance || hadMatches })
	}
	switch {
	case renamed || newRegex != oldRegex && !unresolved:
		c.cause = cause{what, m}
	case g.assignorName() != oldAssignor:
		c.cause = cause{"the members chose another assignor", m}
	}
	return renamed || newRegex != oldRegex
}

func (c *Change) forgetIfUnused(pattern string) {
	if r, ok := c.g.regexes.Get(pattern); ok && r.members == 0 {
		c.setMatches(pattern, nil)
	}
}
