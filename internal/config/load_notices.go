package config

import "slices"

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
	if toInt(ld.value("default.replication.factor")) > 1 {
		ld.warn("default.replication.factor", "%s: %s; want 1", refused, refuseCluster.reason())
	}
	if toInt(ld.value("num.partitions")) > MaxNewPartitions {
		ld.warn("num.partitions", "%s: want at most %d", refused, MaxNewPartitions)
	}
}
