package config

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MinISR names the one dynamic setting that every broker must agree on.
const MinISR = "min.insync.replicas"

// Dynamic holds the broker overrides that are stored in cluster metadata.
type Dynamic struct {
	PerBroker map[string]string // for this node; the stronger of the two
	Cluster   map[string]string // for every node
}

// Live holds the broker settings in force: the fixed ones, and those that
// dynamic overrides may change.
type Live struct {
	*Broker

	NumPartitions int32
	// DefaultReplicationFactor is 0 if not set: a topic then takes as many
	// replicas as there are brokers, up to three.
	DefaultReplicationFactor int16
	ProducerIDExpiration     time.Duration
	Cleaner                  Cleaner
	// VerifyTransactions has a write of the older protocol checked with its coordinator.
	VerifyTransactions bool
	// LeaderThrottle and FollowerThrottle are the bytes a second that throttled
	// replicas may send and fetch; math.MaxInt64 for no limit.
	LeaderThrottle, FollowerThrottle int64
	// MoveThrottle is the same for all moves between this broker's directories.
	MoveThrottle int64
	Scrub        Scrub
	// Cordoned lists the entries of LogDirs that take no new partitions.
	Cordoned []string

	dynamic       Dynamic
	topicDefaults map[string]sourced // by topic setting
	plainTopic    *Topic             // shared by every topic without overrides
	plainGroup    Group              // of every group without overrides
}

// sourced is a value in normal form, or null, and where it came from.
type sourced struct {
	value  string
	source kmsg.ConfigSource
}

// Live returns the settings in force under d, whose maps it may keep and never changes.
func (b *Broker) Live(d Dynamic) *Live {
	// Kafka's clients always find the minimum ISR among the cluster's settings.
	// Kafka stores a copy there; showing one lets a new static value take effect.
	cluster := map[string]string{MinISR: b.value(MinISR)}
	maps.Copy(cluster, d.Cluster)
	d.Cluster = cluster

	l := &Live{Broker: b, dynamic: d, topicDefaults: make(map[string]sourced, len(topicKeys))}
	l.NumPartitions = int32(toInt(b.value("num.partitions")))
	l.DefaultReplicationFactor = b.TopicDefaults.Replicas
	l.LeaderThrottle = toInt(l.resolve(brokerKey("leader.replication.throttled.rate")).value)
	l.FollowerThrottle = toInt(l.resolve(brokerKey("follower.replication.throttled.rate")).value)
	l.ProducerIDExpiration = toDuration(l.resolve(brokerKey("producer.id.expiration.ms")).value)
	l.VerifyTransactions = l.resolve(brokerKey("transaction.partition.verification.enable")).value == "true"
	l.MoveThrottle = toInt(l.resolve(brokerKey("replica.alter.log.dirs.io.max.bytes.per.second")).value)
	l.Cleaner, l.Scrub, l.Cordoned = l.newCleaner(), l.newScrub(), l.cordoned()
	for i := range topicKeys {
		l.topicDefaults[topicKeys[i].name] = l.inherit(&topicKeys[i])
	}
	l.plainTopic = l.newTopic(nil)
	l.plainGroup = l.newGroup(nil)
	return l
}

// With returns the settings that would be in force if overrides replaced the dynamic
// ones of this broker or, if clusterWide, those of every broker.
func (l *Live) With(overrides map[string]string, clusterWide bool) *Live {
	d := l.dynamic
	if clusterWide {
		d.Cluster = overrides
	} else {
		d.PerBroker = overrides
	}
	return l.Live(d)
}

type layer struct {
	settings map[string]string
	source   kmsg.ConfigSource
}

// layers returns the places where a broker setting may be given, strongest first.
func (l *Live) layers() [3]layer {
	return [...]layer{
		{l.dynamic.PerBroker, kmsg.ConfigSourceDynamicBrokerConfig},
		{l.dynamic.Cluster, kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{l.static, kmsg.ConfigSourceStaticBrokerConfig},
	}
}

// given returns the normal form of k's value in settings. A value that does not
// parse counts as absent: it was stored by a release with other rules.
func (k *key) given(settings map[string]string) (string, bool) {
	raw, ok := settings[k.name]
	if !ok {
		return "", false
	}
	return k.normalise(raw)
}

// resolve returns the value in force for a broker setting.
func (l *Live) resolve(k *key) sourced {
	for _, layer := range l.layers() {
		if value, ok := k.given(layer.settings); ok {
			return sourced{value, layer.source}
		}
	}
	return sourced{k.def, kmsg.ConfigSourceDefaultConfig}
}

// inherit returns the value of a topic setting for a topic that does not set it.
func (l *Live) inherit(k *key) sourced {
	for _, layer := range l.layers() {
		for _, name := range parents(k.name) {
			if value, ok := brokerKey(name).given(layer.settings); ok {
				return sourced{inTopicUnits(name, value), layer.source}
			}
		}
	}
	return sourced{k.def, kmsg.ConfigSourceDefaultConfig}
}

// inTopicUnits converts a broker setting's value for the topic setting that inherits it.
func inTopicUnits(brokerName, value string) string {
	switch {
	case heir(brokerName) == "retention.ms" && toInt(value) < 0:
		return "-1"
	case strings.HasSuffix(brokerName, ".hours"):
		return strconv.FormatInt(toInt(value)*time.Hour.Milliseconds(), 10)
	case strings.HasSuffix(brokerName, ".minutes"):
		return strconv.FormatInt(toInt(value)*time.Minute.Milliseconds(), 10)
	}
	return value
}
