package classic

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
)

// Summary implements kind.Group.
func (g *Group) Summary() kind.Summary {
	return kind.Summary{Type: kind.Classic, ProtocolType: g.protocolType, State: string(g.state)}
}

// Describe returns the group's entry in DescribeGroups. The protocol and the
// members' metadata for it show only while it is Stable.
func (g *Group) Describe() kmsg.DescribeGroupsResponseGroup {
	described := kmsg.NewDescribeGroupsResponseGroup()
	described.Group, described.State, described.ProtocolType = g.id, string(g.state), g.protocolType
	if g.state == Stable {
		described.Protocol = g.protocol
	}
	for _, m := range g.byAge() {
		entry := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.ID, InstanceID: m.InstanceID, ClientID: m.Client.ID, ClientHost: m.Client.Host, MemberAssignment: m.Assignment,
		}
		if g.state == Stable {
			entry.ProtocolMetadata = m.Metadata(g.protocol)
		}
		described.Members = append(described.Members, entry)
	}
	return described
}
