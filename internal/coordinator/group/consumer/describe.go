package consumer

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
)

// The types of member, as ConsumerGroupDescribe numbers them.
const (
	classicMemberType  = 0
	consumerMemberType = 1
)

// Summary implements kind.Group.
func (g *Group) Summary() kind.Summary {
	return kind.Summary{Type: kind.Consumer, ProtocolType: ProtocolType, State: g.state()}
}

func (g *Group) state() string {
	switch {
	case g.Len() == 0:
		return "Empty"
	case g.target.Epoch < g.epoch.Epoch:
		return "Assigning"
	}
	for _, m := range g.members.All() {
		if !m.hasReached(g.target.Epoch) {
			return "Reconciling"
		}
	}
	return "Stable"
}

// Describe returns the group as ConsumerGroupDescribe shows it, with the members in order of id.
func (g *Group) Describe() kmsg.ConsumerGroupDescribeResponseGroup {
	described := kmsg.NewConsumerGroupDescribeResponseGroup()
	described.Group, described.State, described.AssignorName = g.id, g.state(), g.assignorName()
	described.Epoch, described.AssignmentEpoch = g.epoch.Epoch, g.target.Epoch
	for _, id := range sortedKeys(&g.members) {
		described.Members = append(described.Members, g.describeMember(g.Member(id)))
	}
	return described
}

func (g *Group) describeMember(m *Member) kmsg.ConsumerGroupDescribeResponseGroupMember {
	profile, current := m.Profile(), m.Current()
	described := kmsg.ConsumerGroupDescribeResponseGroupMember{
		MemberID: m.ID, InstanceID: profile.InstanceID, RackID: profile.RackID, MemberEpoch: current.Epoch,
		ClientID: profile.ClientID, ClientHost: profile.ClientHost,
		SubscribedTopics: profile.Topics, SubscribedTopicRegex: profile.Regex,
		// It answers for a partition until it has confirmed giving it up.
		Assignment:       g.describePartitions(current.Assigned.union(current.Revoking)),
		TargetAssignment: g.describePartitions(m.Target()),
		MemberType:       consumerMemberType,
	}
	if m.IsClassic() {
		described.MemberType = classicMemberType
	}
	return described
}

// describePartitions leaves out the topics that have been deleted.
func (g *Group) describePartitions(s Partitions) (described kmsg.Assignment) {
	for id, partitions := range s.byTopic() {
		if topic := g.env.Image.TopicByID(id); topic != nil {
			described.TopicPartitions = append(described.TopicPartitions,
				kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: partitions})
		}
	}
	return described
}
