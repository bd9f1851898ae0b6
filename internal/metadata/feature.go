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

	// QuorumFeature is what tools read to learn that voters can be added and removed.
	QuorumFeature = "kraft.version"
	// QuorumLevel is the level at which they can.
	QuorumLevel int16 = 1

	// ELRFeature is what tools read to learn that there are eligible leader replicas.
	ELRFeature = "eligible.leader.replicas.version"
	// ELRLevel is the level that has them.
	ELRLevel int16 = 1

	// FormatFeature governs Odradek's own records and files.
	FormatFeature = "odradek.format.version"
	// FormatLevel is the newest format that this build reads and writes.
	FormatLevel int16 = 1
)

// oldestKafkaVersionLevel is 3.3-IV3, where the range that Kafka 4.4 shows begins.
const oldestKafkaVersionLevel int16 = 7

// SupportedFeature is the range of a feature's levels that clients are shown.
type SupportedFeature struct {
	Name     string
	Min, Max int16
}

// SupportedFeatures returns the features that this build knows, by name. A new
// cluster has each at its highest level.
func SupportedFeatures() []SupportedFeature {
	return []SupportedFeature{
		{ELRFeature, 0, ELRLevel},
		{GroupFeature, 0, GroupLevel},
		{QuorumFeature, 0, QuorumLevel},
		{KafkaVersionFeature, oldestKafkaVersionLevel, KafkaVersionLevel},
		{FormatFeature, 1, FormatLevel},
	}
}
