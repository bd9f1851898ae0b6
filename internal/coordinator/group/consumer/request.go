package consumer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/coordinator/pattern"
	"github.com/odradek-mq/odradek/internal/reject"
)

// ownIDVersion is the first version in which a member makes up its own id.
const ownIDVersion = 1

// Heartbeat is a ConsumerGroupHeartbeat request that is sound in itself. A field
// that is nil has not changed since the member's last.
type Heartbeat struct {
	Identity
	epoch   int32
	client  kind.Client
	visible func(topic string) bool

	rackID, regex, assignor *string
	rebalanceTimeoutMs      int32
	topics                  []string
	owned                   Owned

	// Kafka tells of a bad expression only after the errors about the member.
	regexErr error
}

// NewHeartbeat makes the checks that need no group, so it runs outside the shard.
// visible says whether the client may learn of a topic, on any goroutine and at any time.
func NewHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest, client kind.Client, visible func(topic string) bool, limits *config.ConsumerGroups) (*Heartbeat, error) {
	if problem := cmp.Or(blankField(req), missingField(req), overlongField(req)); problem != "" {
		return nil, reject.With(kerr.InvalidRequest, "%s", problem)
	}
	if name := req.ServerAssignor; name != nil && !slices.Contains(limits.Assignors, *name) {
		return nil, reject.With(kerr.UnsupportedAssignor, "there is no assignor %q: use one of %s", *name, strings.Join(limits.Assignors, ", "))
	}
	h := &Heartbeat{
		Identity: Identity{req.MemberID, req.InstanceID}, epoch: req.MemberEpoch, client: client, visible: visible,
		rackID: req.RackID, regex: req.SubscribedTopicRegex, assignor: req.ServerAssignor,
		rebalanceTimeoutMs: req.RebalanceTimeoutMillis, topics: req.SubscribedTopicNames, owned: req.Topics,
	}
	if len(h.topics) > 0 {
		h.topics = distinct(h.topics)
	}
	if text := valueOf(h.regex); text != "" {
		_, h.regexErr = pattern.Check(text)
	}
	return h, nil
}

// Joins reports whether the client enters the group, which may create it.
func (h *Heartbeat) Joins() bool { return h.epoch == joinEpoch }

func blankField(req *kmsg.ConsumerGroupHeartbeatRequest) string {
	needsID := req.Version >= ownIDVersion || req.MemberEpoch > joinEpoch || req.MemberEpoch == leaveEpoch
	switch {
	case needsID && isBlank(&req.MemberID):
		return "the member id is empty"
	case isBlank(&req.Group):
		return "the group id is empty"
	case isBlank(req.InstanceID):
		return "the instance id is empty: give one or leave it null"
	case isBlank(req.RackID):
		return "the rack id is empty: give one or leave it null"
	}
	return ""
}

// isBlank counts control characters as spaces, as Java's trim does.
func isBlank(s *string) bool {
	return s != nil && !strings.ContainsFunc(*s, func(r rune) bool { return r > ' ' })
}

func missingField(req *kmsg.ConsumerGroupHeartbeatRequest) string {
	joins := req.MemberEpoch == joinEpoch
	switch {
	case joins && req.RebalanceTimeoutMillis == unchangedTimeout:
		return "a member that joins must give its rebalance time-out"
	case joins && (req.Topics == nil || len(req.Topics) > 0):
		return "a member that joins must list its partitions, and have none"
	case joins && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return "a member that joins must subscribe with topic names or a regular expression"
	case req.MemberEpoch == awayEpoch && req.InstanceID == nil:
		return "only a member with an instance id can leave with epoch -2"
	case req.MemberEpoch < awayEpoch:
		return "the member epoch is below -2"
	}
	return ""
}

func overlongField(req *kmsg.ConsumerGroupHeartbeatRequest) string {
	overlong := func(s string) bool { return len(s) > record.MaxStringBytes }
	if overlong(req.MemberID) || overlong(valueOf(req.InstanceID)) || overlong(valueOf(req.RackID)) ||
		slices.ContainsFunc(req.SubscribedTopicNames, overlong) {
		return "an id or a topic name is longer than the protocol allows"
	}
	return ""
}

// updated returns a member's profile with what the request changes.
func (h *Heartbeat) updated(profile record.Member) record.Member {
	profile.ClientID, profile.ClientHost, profile.Classic = h.client.ID, h.client.Host, nil
	profile.InstanceID = cmp.Or(h.InstanceID, profile.InstanceID)
	profile.RackID = cmp.Or(h.rackID, profile.RackID)
	profile.Regex = cmp.Or(h.regex, profile.Regex)
	profile.Assignor = cmp.Or(h.assignor, profile.Assignor)
	if h.rebalanceTimeoutMs != unchangedTimeout {
		profile.RebalanceTimeoutMs = h.rebalanceTimeoutMs
	}
	if h.topics != nil {
		profile.Topics = h.topics
	}
	return profile
}

// isFull reports whether the request leaves nothing out, as a client's does when it
// joins or has missed a reply. It is then told its assignment, changed or not.
func (h *Heartbeat) isFull() bool {
	return h.rebalanceTimeoutMs != unchangedTimeout && (h.topics != nil || h.regex != nil) && h.owned != nil
}
