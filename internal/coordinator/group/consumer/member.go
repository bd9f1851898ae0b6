package consumer

import (
	"bytes"
	"slices"

	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// Epochs with a meaning of their own.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	awayEpoch  = -2 // of a static member that has left and means to return
)

// unchangedTimeout stands for a rebalance time-out that was not given.
const unchangedTimeout = -1

// Member is one member of a group.
type Member struct {
	ID string

	// Each is one record, or nil if the log has none. What they point to never
	// changes, so jobs and replies may share it.
	profile *record.Member // its Topics are sorted and distinct
	current *Current
	target  *Partitions

	lastHeartbeat uint64 // in the group's count
	stuckAt       uint64 // 1 + the revision in which it last found nothing released
}

// Current is how far a member has come towards its target.
type Current struct {
	Epoch int32
	// PreviousEpoch is the one that the member still has if it missed the last reply.
	PreviousEpoch int32
	State         record.MemberState
	// The member owns both. It has been told to give up the second.
	Assigned, Revoking Partitions
}

// Profile returns what the member has said about itself.
func (m *Member) Profile() record.Member {
	if m.profile == nil {
		return record.Member{RebalanceTimeoutMs: unchangedTimeout}
	}
	return *m.profile
}

// Current returns what the member owns.
func (m *Member) Current() Current {
	if m.current == nil {
		return Current{PreviousEpoch: leaveEpoch}
	}
	return *m.current
}

// Target returns what the member is to end up with.
func (m *Member) Target() Partitions { return valueOf(m.target) }

// IsClassic reports whether the member speaks the classic protocol.
func (m *Member) IsClassic() bool { return m.profile != nil && m.profile.Classic != nil }

// hasReached reports whether the member owns just its part of that epoch's target.
func (m *Member) hasReached(epoch int32) bool {
	return m.current != nil && m.current.State == record.Stable && m.current.Epoch == epoch
}

func (c *Current) equal(other *Current) bool {
	return c.Epoch == other.Epoch && c.PreviousEpoch == other.PreviousEpoch && c.State == other.State &&
		same(c.Assigned, other.Assigned) && same(c.Revoking, other.Revoking)
}

// regexOf returns the expression that a member subscribes with, or "".
func regexOf(profile *record.Member) string { return valueOf(profile.Regex) }

func sameProfile(a, b *record.Member) bool {
	return a.ClientID == b.ClientID && a.ClientHost == b.ClientHost && a.RebalanceTimeoutMs == b.RebalanceTimeoutMs &&
		sameOption(a.InstanceID, b.InstanceID) && sameOption(a.RackID, b.RackID) && sameOption(a.Assignor, b.Assignor) &&
		regexOf(a) == regexOf(b) && same(a.Topics, b.Topics) && sameClassic(a.Classic, b.Classic)
}

func sameClassic(a, b *record.Classic) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.SessionTimeoutMs == b.SessionTimeoutMs && slices.EqualFunc(a.Protocols, b.Protocols, func(a, b record.Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

func sameOption(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

// same is slices.Equal, in constant time for a list that was left as it is.
func same[T comparable](a, b []T) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// distinct returns names as a profile holds them: sorted, and each once.
func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
