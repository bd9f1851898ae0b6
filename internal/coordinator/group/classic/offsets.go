package classic

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// ConsumerProtocolType is the one protocol type whose metadata the coordinator can read.
const ConsumerProtocolType = "consumer"

// AdmitCommit implements kind.Group. Members commit as they give up partitions,
// so commits go on while Preparing. Who owns a partition is not known here.
func (g *Group) AdmitCommit(op *coordinator.Op, c kind.Committer) (kind.PartitionCheck, error) {
	if c.Epoch < 0 && g.state == Empty || c.Unnamed() {
		return nil, nil
	}
	m, err := g.identifyIn(c.Epoch, c.MemberID, c.InstanceID)
	switch {
	case err != nil:
		return nil, err
	case c.Transactional:
		return nil, nil
	case g.state == Completing:
		return nil, kerr.RebalanceInProgress
	}
	g.renewSession(op, m)
	return nil, nil
}

// CheckFetch implements kind.Group. Anyone may read the offsets.
func (*Group) CheckFetch(*string, int32) error { return nil }

// CheckOffsetDelete implements kind.Group. There is no telling which offsets are
// in use by members that are not consumers.
func (g *Group) CheckOffsetDelete() error {
	if g.state != Empty && g.protocolType != ConsumerProtocolType {
		return kerr.NonEmptyGroup
	}
	return nil
}

// Subscribed implements kind.Group. Consumers whose subscriptions are not known
// may be using any topic.
func (g *Group) Subscribed(topic string) bool {
	if g.topics == nil {
		return g.protocolType == ConsumerProtocolType
	}
	return g.topics[topic]
}

// OffsetExpiry implements kind.Group.
func (g *Group) OffsetExpiry() (sinceMs int64, expires bool) {
	switch {
	case g.protocolType == "":
		return record.NoTime, true
	case g.state == Empty:
		return g.stateMs, true
	default:
		return record.NoTime, g.state == Stable && g.topics != nil
	}
}

// subscribedTopics returns the topics of all members, or nil if it cannot tell.
func (g *Group) subscribedTopics() map[string]bool {
	if g.protocolType != ConsumerProtocolType {
		return nil
	}
	topics := make(map[string]bool)
	for _, m := range g.members.All() {
		if !addTopics(topics, m.Metadata(g.protocol)) {
			return nil
		}
	}
	return topics
}

// addTopics reads a subscription as version 0, with which every later one begins.
func addTopics(topics map[string]bool, subscription []byte) (ok bool) {
	r := kbin.Reader{Src: subscription}
	r.Int16() // the version
	n := r.Int32()
	for ; n > 0 && r.Ok(); n-- {
		// Members mostly name the same topics, and looking one up does not allocate.
		if name := r.Span(int(r.Int16())); !topics[string(name)] {
			topics[string(name)] = true
		}
	}
	r.NullableBytes() // the assignor's own data
	return n == 0 && r.Ok()
}
