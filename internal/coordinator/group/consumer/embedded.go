package consumer

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// Classic consumers wrap their subscriptions and assignments in bytes that a classic
// group passes on unread. A consumer group has to read and write them itself.

// latestEmbedded is the latest version of both. Later ones only add fields.
const latestEmbedded = 3

// embeddedSubscription is what a consumer group uses of a JoinGroup's metadata.
type embeddedSubscription struct {
	topics []string
	rack   *string
	owned  Owned // never nil: an eager member owns nothing when it joins
}

func readSubscription(image *metadata.Image, b []byte) (s embeddedSubscription, ok bool) {
	var m kmsg.ConsumerMemberMetadata
	if m.ReadFrom(b) != nil || m.Version < 0 {
		return s, false
	}
	s = embeddedSubscription{topics: distinct(m.Topics), owned: Owned{}}
	if valueOf(m.Rack) != "" {
		s.rack = m.Rack
	}
	for _, t := range m.OwnedPartitions {
		s.owned = s.owned.with(image, t.Topic, t.Partitions)
	}
	return s, true
}

// readAssignment takes no bytes for no partitions, which is what a member has until
// its first SyncGroup.
func readAssignment(image *metadata.Image, b []byte) (assigned Owned, userData []byte, ok bool) {
	var a kmsg.ConsumerMemberAssignment
	if len(b) > 0 && (a.ReadFrom(b) != nil || a.Version < 0) {
		return nil, nil, false
	}
	for _, t := range a.Topics {
		assigned = assigned.with(image, t.Topic, t.Partitions)
	}
	return assigned, a.UserData, true
}

// with adds partitions, unless their topic does not exist.
func (o Owned) with(image *metadata.Image, name string, partitions []int32) Owned {
	if topic := image.Topic(name); topic != nil {
		return append(o, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.ID, Partitions: partitions})
	}
	return o
}

// embed encodes partitions for a classic member, in the version of its subscription.
func (g *Group) embed(m *Member, partitions Partitions) []byte {
	var a kmsg.ConsumerMemberAssignment
	if b := m.FirstProtocol().Metadata; len(b) >= 2 {
		a.Version = int16(min(binary.BigEndian.Uint16(b), latestEmbedded))
	}
	for _, t := range g.describePartitions(partitions).TopicPartitions {
		a.Topics = append(a.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return a.AppendTo(nil)
}
