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

	// TransactionFeature is what producers read to choose their protocol for transactions.
	TransactionFeature = "transaction.version"
	// TransactionLevel is the level at which writes add their partitions, and every
	// transaction has an epoch of its own.
	TransactionLevel int16 = 2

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
		{TransactionFeature, 0, TransactionLevel},
	}
}

// FeaturesEpoch grows with every change of a level, by as much as the level changes.
// Clients only compare epochs, to keep the newest levels.
func (im *Image) FeaturesEpoch() int64 {
	epoch := 2 * im.LevelsLost // once to make up for the loss, and once to count it
	for _, level := range im.Features() {
		epoch += int64(level)
	}
	return epoch
}
