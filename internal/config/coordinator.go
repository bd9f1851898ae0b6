package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Groups holds the broker's fixed settings for groups and their offsets. Those
// that one group may override are in [Group].
type Groups struct {
	// These shape __consumer_offsets when it is created. The replication factor
	// is a wish, to be capped by the number of brokers.
	TopicPartitions        int32
	TopicReplicationFactor int16
	TopicSegmentBytes      int64

	CommitTimeout time.Duration // the wait for any write to that topic

	MaxOffsetMetadata      int // in UTF-16 code units, as Java counts
	OffsetsRetention       time.Duration
	RetentionCheckInterval time.Duration

	Classic  ClassicGroups
	Consumer ConsumerGroups
}

// ClassicGroups holds the settings of the classic protocol.
type ClassicGroups struct {
	MaxSize               int
	MinSessionTimeout     time.Duration
	MaxSessionTimeout     time.Duration
	InitialRebalanceDelay time.Duration // never negative
}

// ConsumerGroups holds the settings of the consumer protocol.
type ConsumerGroups struct {
	Enabled bool
	MaxSize int
	// Assignors has "uniform", "range" or both. The first is the default.
	Assignors            []string
	RegexRefreshInterval time.Duration
	// These say whether a group with members may change to this protocol, and from it.
	Upgrade, Downgrade bool
}

const (
	rebalanceProtocols = "group.coordinator.rebalance.protocols"
	consumerAssignors  = "group.consumer.assignors"
	assignmentInterval = "group.consumer.assignment.interval.ms"
	heartbeatInterval  = "group.consumer.heartbeat.interval.ms"
	sessionTimeout     = "group.consumer.session.timeout.ms"
)

func (b *Broker) newGroups() Groups {
	number := func(name string) int64 { return toInt(b.value(name)) }
	duration := func(name string) time.Duration { return toDuration(b.value(name)) }

	assignors := splitList(b.value(consumerAssignors))
	for i, name := range assignors {
		assignors[i] = strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(name, assignorPackage), "Assignor"))
	}
	migration := strings.ToLower(b.value("group.consumer.migration.policy"))
	retentionMs := number("offsets.retention.minutes") * time.Minute.Milliseconds()

	return Groups{
		TopicPartitions:        int32(number("offsets.topic.num.partitions")),
		TopicReplicationFactor: int16(number("offsets.topic.replication.factor")),
		TopicSegmentBytes:      number("offsets.topic.segment.bytes"),
		CommitTimeout:          duration("offsets.commit.timeout.ms"),
		MaxOffsetMetadata:      int(number("offset.metadata.max.bytes")),
		OffsetsRetention:       toDuration(fmt.Sprint(retentionMs)),
		RetentionCheckInterval: duration("offsets.retention.check.interval.ms"),
		Classic: ClassicGroups{
			MaxSize:               int(number("group.max.size")),
			MinSessionTimeout:     duration("group.min.session.timeout.ms"),
			MaxSessionTimeout:     duration("group.max.session.timeout.ms"),
			InitialRebalanceDelay: max(duration("group.initial.rebalance.delay.ms"), 0),
		},
		Consumer: ConsumerGroups{
			Enabled:              slices.Contains(splitList(b.value(rebalanceProtocols)), "consumer"),
			MaxSize:              int(number("group.consumer.max.size")),
			Assignors:            distinct(assignors),
			RegexRefreshInterval: duration("group.consumer.regex.refresh.interval.ms"),
			Upgrade:              migration == "bidirectional" || migration == "upgrade",
			Downgrade:            migration == "bidirectional" || migration == "downgrade",
		},
	}
}

// groupBounds names the settings that bound one such as
// group.consumer.session.timeout.ms. Either is "" if there is none.
func groupBounds(name string) (least, most string) {
	protocol, rest, _ := strings.Cut(strings.TrimPrefix(name, "group."), ".")
	bound := func(end string) string {
		if k := brokerKey("group." + protocol + end + strings.TrimPrefix(rest, "num.")); k != nil {
			return k.name
		}
		return ""
	}
	return bound(".min."), bound(".max.")
}

// checkGroupRange checks a value for a broker setting, or for the group setting
// that inherits from it, against the settings that bound it.
func (b *Broker) checkGroupRange(name, value string) error {
	least, most := groupBounds(name)
	if least != "" && toInt(value) < toInt(b.value(least)) {
		return fmt.Errorf("%s is not allowed: want at least %s (%s)", value, least, b.value(least))
	}
	if most != "" && toInt(value) > toInt(b.value(most)) {
		return fmt.Errorf("%s is not allowed: want at most %s (%s)", value, most, b.value(most))
	}
	return nil
}

// checkGroups applies the rules that relate the settings of groups.
func (ld *loader) checkGroups() {
	if !slices.Contains(splitList(ld.value(rebalanceProtocols)), "classic") {
		ld.fail(rebalanceProtocols, "must name classic, which cannot be turned off")
	}
	if len(ld.Groups.Consumer.Assignors) == 0 {
		ld.fail(consumerAssignors, "is empty: want uniform, range or both")
	}
	for _, name := range []string{assignmentInterval, heartbeatInterval, sessionTimeout} {
		least, most := groupBounds(name)
		if err := ld.checkGroupRange(name, ld.value(name)); err != nil && !ld.unsound(name, least, most) {
			ld.fail(name, "%v", err)
		}
	}
	heartbeat, session := toInt(ld.value(heartbeatInterval)), toInt(ld.value(sessionTimeout))
	if heartbeat >= session && !ld.unsound(heartbeatInterval, sessionTimeout) {
		ld.fail(heartbeatInterval, "%d is not allowed: want less than %s (%d)", heartbeat, sessionTimeout, session)
	}
	if classic := ld.Groups.Classic; classic.MinSessionTimeout > classic.MaxSessionTimeout {
		ld.warn("group.min.session.timeout.ms", "no member can join a classic group: want at most group.max.session.timeout.ms (%d)",
			classic.MaxSessionTimeout.Milliseconds())
	}
}
