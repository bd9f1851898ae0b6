package metadata

// A feature's level says which behaviour and which record versions the whole
// cluster has agreed to. A new cluster starts at the levels named here.
const (
	// KafkaVersionFeature is what consoles read to infer which APIs work.
	KafkaVersionFeature = "metadata.version"
	// KafkaVersionLevel is 4.4-IV2, which Kafka 4.4 gives a new cluster.
	KafkaVersionLevel int16 = 33

	// GroupFeature is what tools read to learn that there is a consumer protocol.
	GroupFeature = "group.version"
	// GroupLevel is the level that has it.
	GroupLevel int16 = 1

	// FormatFeature governs Odradek's own records and files.
	FormatFeature = "odradek.format.version"
	// FormatLevel is the newest format that this build reads and writes.
	FormatLevel int16 = 1
)
