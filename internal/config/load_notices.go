package config

import (
	"net"
	"slices"
)

// MaxNewPartitions bounds the partitions that one request may add.
const MaxNewPartitions = 10_000

// noteShadowed warns of each setting that a stronger one for the same thing overrules.
func (ld *loader) noteShadowed() {
	families := [][]string{{"log.dirs", "log.dir"}} // strongest first
	for _, row := range inherited {
		families = append(families, row.broker)
	}
	for _, family := range families {
		given := slices.DeleteFunc(slices.Clone(family), func(name string) bool { return !ld.isSet(name) })
		for i := 1; i < len(given); i++ {
			ld.warn(given[i], "setting ignored: %s (%s) is set too", given[0], ld.source(given[0]))
		}
	}
}

// noteTopicDefaults warns of defaults that Kafka starts with too, but that
// disappoint once a topic takes them.
func (ld *loader) noteTopicDefaults() {
	const refused = "a topic that asks for no number, as on first use, cannot be created"
	if replicas := ld.TopicDefaults.Replicas; replicas > 1 && len(ld.Quorum.Seeds) == 0 {
		ld.warn("default.replication.factor", "%s until the cluster has %d brokers", refused, replicas)
	}
	if toInt(ld.value("num.partitions")) > MaxNewPartitions {
		ld.warn("num.partitions", "%s: want at most %d", refused, MaxNewPartitions)
	}
}

// noteInternalTopics warns of settings that Kafka starts with too, but with which a
// coordinator's topic cannot be created. They do no harm once it exists.
func (ld *loader) noteInternalTopics() {
	for _, t := range []struct{ prefix, refused string }{
		{"offsets.topic.", "__consumer_offsets cannot be created, and groups need it"},
		{"transaction.state.log.", "__transaction_state cannot be created, and transactions need it"},
	} {
		if name := t.prefix + "num.partitions"; toInt(ld.value(name)) > MaxNewPartitions {
			ld.warn(name, "%s: want at most %d", t.refused, MaxNewPartitions)
		}
		size := topicKey("segment.bytes")
		if name := t.prefix + size.name; size.check(ld.value(name)) != nil {
			ld.warn(name, "%s: want %s", t.refused, size.want())
		}
	}
}

// noteUnreachable warns of a node that looks for its cluster on other machines
// but tells them to find it on loopback.
func (ld *loader) noteUnreachable() {
	remote := slices.ContainsFunc(ld.Quorum.Seeds, func(seed string) bool {
		host, _, _ := net.SplitHostPort(seed)
		return !isLoopback(host)
	})
	// The one controller that a file names is often this node, by its host name.
	if !remote || !ld.Quorum.Joined && len(ld.Quorum.Seeds) == 1 {
		return
	}
	for _, l := range ld.Listeners {
		if ld.IsForNodes(l.Name) && isLoopback(l.AdvertisedHost) {
			ld.warn(advertisedKey, "nodes on other machines cannot reach %s at %s: listen on an address that they can dial, and advertise it",
				l.Name, l.AdvertisedHost)
		}
	}
}
