package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// epochCommitVersion is the first version of OffsetCommit that knows member epochs.
const epochCommitVersion = 9

// AdmitCommit implements kind.Group. A member whose epoch is behind, as when its
// commit races a heartbeat, may still commit for the partitions that it has owned
// ever since. A commit renews no session in this protocol.
func (g *Group) AdmitCommit(_ *coordinator.Op, c kind.Committer) (kind.PartitionCheck, error) {
	if c.Epoch < 0 && g.Len() == 0 || c.Unnamed() && c.Epoch == -1 { // Kafka takes no lower epoch here
		return nil, nil
	}
	m, err := g.find(Identity{MemberID: c.MemberID})
	if err != nil {
		return nil, err
	}
	current := m.Current()
	switch {
	case c.Version < epochCommitVersion && !m.IsClassic() && !c.Transactional:
		return nil, reject.With(kerr.UnsupportedVersion, "a member of the consumer protocol must commit with version %d or later", epochCommitVersion)
	case c.Epoch == current.Epoch:
		return nil, nil
	case c.Epoch > current.Epoch:
		return nil, m.wrongEpoch()
	}
	return func(_ string, topic ids.TopicID, partition int32) error {
		p, owns := current.Assigned.find(topic, partition)
		if !owns {
			p, owns = current.Revoking.find(topic, partition)
		}
		if !owns || c.Epoch < p.Since {
			return m.wrongEpoch()
		}
		return nil
	}, nil
}

// CheckFetch implements kind.Group.
func (g *Group) CheckFetch(memberID *string, epoch int32) error {
	if memberID == nil && epoch < 0 {
		return nil
	}
	m, err := g.find(Identity{MemberID: valueOf(memberID)})
	if err == nil && epoch != m.Current().Epoch {
		return m.wrongEpoch()
	}
	return err
}

// wrongEpoch returns the error that the member's protocol has for it.
func (m *Member) wrongEpoch() error {
	if m.IsClassic() {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

// CheckOffsetDelete implements kind.Group.
func (g *Group) CheckOffsetDelete() error { return nil }

// Subscribed implements kind.Group.
func (g *Group) Subscribed(topic string) bool { return g.topics.uses.of(topic) > 0 }

// OffsetExpiry implements kind.Group. As in Kafka, the time at which the group
// emptied plays no part.
func (g *Group) OffsetExpiry() (sinceMs int64, expires bool) { return record.NoTime, true }

// CheckDelete implements kind.Group.
func (g *Group) CheckDelete() error {
	if g.Len() > 0 {
		return kerr.NonEmptyGroup
	}
	return nil
}
