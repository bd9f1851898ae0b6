package metadata

// A feature's level says which behaviour and which record versions the whole
// cluster has agreed to. A new cluster starts at the levels named here.
const (
	// KafkaVersionFeature is what consoles read to infer which APIs work.
	KafkaVersionFeature = "metadata.version"
	// KafkaVersionLevel is the level that Kafka 4.4 formats a cluster with.
	KafkaVersionLevel int16 = 30

	// FormatFeature governs Odradek's own records and files.
	FormatFeature = "odradek.format.version"
	// FormatLevel is the newest format that this build reads and writes.
	FormatLevel int16 = 1
)
