package conformance

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The states of a classic group.
const (
	classicEmpty      = "Empty"
	classicPreparing  = "PreparingRebalance"
	classicCompleting = "CompletingRebalance"
	classicStable     = "Stable"
	classicDead       = "Dead"
)

// newWorker returns a member of a kind of group whose bytes mean nothing to the
// broker. It supports the named protocols, or else one, each with metadata of its own.
func (c *client) newWorker(group string, protocols ...string) *classicMember {
	c.Helper()
	m := c.newClassicMember(group)
	m.protocolType = "connect"
	if len(protocols) == 0 {
		protocols = list("sessioned")
	}
	return m.supporting(protocols...)
}

func (m *classicMember) supporting(protocols ...string) *classicMember {
	m.protocols = nil
	for _, name := range protocols {
		m.protocols = append(m.protocols, groupProtocol{Name: name, Metadata: []byte("\x00\xff" + freshName())})
	}
	return m
}

// as makes the member static.
func (m *classicMember) as(instance string) *classicMember {
	m.instance = &instance
	return m
}

// but returns a changed copy of the member, on the same connection.
func (m *classicMember) but(change func(*classicMember)) *classicMember {
	changed := *m
	change(&changed)
	return &changed
}

// restarted returns a static member's next process, which has not joined yet.
func (m *classicMember) restarted() *classicMember {
	m.Helper()
	return m.but(func(m *classicMember) { m.client, m.id, m.generation = m.another(), "", -1 })
}

// chosenMetadata is the member's metadata for the group's protocol.
func (m *classicMember) chosenMetadata() []byte {
	for _, p := range m.protocols {
		if p.Name == m.protocol {
			return p.Metadata
		}
	}
	return nil
}

// gather takes a new group to its second generation, in which the leader has yet to assign.
// It returns the leader's answer, and then those of the followers.
func gather(leader *classicMember, followers ...*classicMember) []*kmsg.JoinGroupResponse {
	leader.Helper()
	leader.join()
	for _, m := range followers {
		m.startJoin(newest(kmsg.JoinGroup))
	}
	leader.awaitClassicGroup(leader.group, classicPreparing, 1+len(followers))
	answers := list(leader.join())
	for _, m := range followers {
		answers = append(answers, m.finishJoin())
	}
	return answers
}

// shareOf is the assignment that stabilize gives to the leader, at 0, and to each follower.
func shareOf(i int) []byte { return fmt.Appendf(nil, "\x00\xffshare %d", i) }

// stabilize takes a new group to its second generation and gives each member its share.
func stabilize(leader *classicMember, followers ...*classicMember) {
	leader.Helper()
	gather(leader, followers...)
	shares := list(leader.gets(shareOf(0)))
	for i, m := range followers {
		shares = append(shares, m.gets(shareOf(i+1)))
	}
	leader.sync(shares...)
	for _, m := range followers {
		m.sync()
	}
}

// newStablePair returns the members of a new group in its second generation.
func (c *client) newStablePair() (leader, follower *classicMember) {
	c.Helper()
	group := c.newGroup()
	leader, follower = c.newWorker(group), c.newWorker(group)
	stabilize(leader, follower)
	return leader, follower
}

// disturb makes a newcomer join, which leaves the member's group preparing a rebalance.
func (m *classicMember) disturb() (newcomer *classicMember) {
	m.Helper()
	newcomer = m.restarted()
	newcomer.instance = nil
	newcomer.startJoin(newest(kmsg.JoinGroup))
	m.awaitRebalance()
	return newcomer
}

func (m *classicMember) awaitRebalance() {
	m.Helper()
	eventually(m.client, "Heartbeat error", rebalanceInProgress, m.heartbeat)
}

func (c *client) awaitClassicGroup(group, state string, members int) {
	c.Helper()
	eventually(c, "state and members", fmt.Sprint(state, " ", members), func() string {
		described := c.describeClassicGroup(group)
		return fmt.Sprint(described.State, " ", len(described.Members))
	})
}

// An impostor is a request's sender who is wrong about the group, and the error that tells it so.
type impostor struct {
	*classicMember
	want int16
}

// impostorsOf returns the ways to be wrong that Heartbeat, SyncGroup and OffsetCommit
// have in common, given a static member. Some need a version that has instance ids.
func impostorsOf(m *classicMember, withInstance bool) map[string]impostor {
	all := map[string]impostor{
		"an unknown member":     {m.but(func(m *classicMember) { m.id, m.instance = "stranger", nil }), unknownMemberID},
		"no member id":          {m.but(func(m *classicMember) { m.id, m.instance = "", nil }), unknownMemberID},
		"an old generation":     {m.but(func(m *classicMember) { m.generation-- }), illegalGeneration},
		"a future generation":   {m.but(func(m *classicMember) { m.generation++ }), illegalGeneration},
		"no generation":         {m.but(func(m *classicMember) { m.generation = -1 }), illegalGeneration},
		"an old unknown member": {m.but(func(m *classicMember) { m.id, m.instance, m.generation = "stranger", nil, 0 }), unknownMemberID},
	}
	if withInstance {
		all["an unknown instance"] = impostor{m.but(func(m *classicMember) { m.instance = new("stranger") }), unknownMemberID}
		all["another member's instance"] = impostor{m.but(func(m *classicMember) { m.id = "stranger" }), fencedInstanceID}
		all["an instance alone"] = impostor{m.but(func(m *classicMember) { m.id, m.generation = "", -1 }), fencedInstanceID}
	}
	return all
}

// expectMemberID checks that an id is the prefix, a dash and a UUID. Tools and logs show it to people.
func (c *client) expectMemberID(id, prefix string) {
	c.Helper()
	const uuidLength = 36
	if rest, ok := strings.CutPrefix(id, prefix+"-"); !ok || len(rest) != uuidLength {
		c.Errorf("member id is %q, want %q and a UUID", id, prefix+"-")
	}
}
