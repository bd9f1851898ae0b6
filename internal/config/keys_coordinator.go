package config

const (
	assignorPackage = "org.apache.kafka.coordinator.group.assignor."
	assignorNames   = "uniform|range|" + assignorPackage + "UniformAssignor|" + assignorPackage + "RangeAssignor"
)

// coordinatorKeys is the honoured broker settings for groups and their offsets.
//
// Columns: name, type, default, allowed values, flags, support, description.
var coordinatorKeys = []key{
	{"group.consumer.assignment.interval.ms", int32T, "1000", "0..", dynamic, honoured, "Shortest time between two computations of a consumer group's assignment."},
	{"group.consumer.assignor.offload.enable", boolT, "true", "", dynamic | hidden, honoured, "Compute assignments without holding up the other groups of the coordinator."},
	{"group.consumer.assignors", listT, "uniform,range", assignorNames, 0, honoured, "The assignors that members may ask for, by name or by Kafka's class name. The first is the default."},
	{"group.consumer.heartbeat.interval.ms", int32T, "5000", "1..", 0, honoured, "How often members of a consumer group are told to send heartbeats."},
	{"group.consumer.max.assignment.interval.ms", int32T, "15000", "0..", 0, honoured, "Most that a consumer group's assignment interval may be."},
	{"group.consumer.max.heartbeat.interval.ms", int32T, "15000", "1..", 0, honoured, "Most that a consumer group's heartbeat interval may be."},
	{"group.consumer.max.session.timeout.ms", int32T, "60000", "1..", 0, honoured, "Most that a consumer group's session time-out may be."},
	{"group.consumer.max.size", int32T, maxInt32, "1..", 0, honoured, "Most members of one consumer group."},
	{"group.consumer.migration.policy", textT, "bidirectional", "bidirectional|upgrade|downgrade|disabled", anyCase, honoured, "Which way a group with members may change protocol: up from classic to consumer, down, both or neither."},
	{"group.consumer.min.assignment.interval.ms", int32T, "0", "0..", 0, honoured, "Least that a consumer group's assignment interval may be."},
	{"group.consumer.min.heartbeat.interval.ms", int32T, "5000", "1..", 0, honoured, "Least that a consumer group's heartbeat interval may be."},
	{"group.consumer.min.session.timeout.ms", int32T, "45000", "1..", 0, honoured, "Least that a consumer group's session time-out may be."},
	{"group.consumer.regex.refresh.interval.ms", int32T, "600000", "10000..", hidden, honoured, "How often subscriptions by regular expression are matched anew although no topic has changed."},
	{"group.consumer.session.timeout.ms", int32T, "45000", "1..", 0, honoured, "Remove a member of a consumer group this long after its last heartbeat."},
	{"group.coordinator.rebalance.protocols", listT, "classic,consumer,streams", "consumer|classic|share|streams", 0, honoured, "The group protocols that are served. It must name classic; share and streams have no effect."},
	{"group.initial.rebalance.delay.ms", int32T, "0", "", 0, honoured, "How long an empty classic group waits for more members before its first rebalance."},
	{"group.max.session.timeout.ms", int32T, "1800000", "", 0, honoured, "Longest session time-out that a member of a classic group may ask for."},
	{"group.max.size", int32T, maxInt32, "1..", 0, honoured, "Most members of one classic group."},
	{"group.min.session.timeout.ms", int32T, "6000", "", 0, honoured, "Shortest session time-out that a member of a classic group may ask for."},
	{"offset.metadata.max.bytes", int32T, "4096", "", 0, honoured, "Most characters of metadata with one committed offset."},
	{"offsets.commit.timeout.ms", int32T, "5000", "1..", 0, honoured, "Longest that a group's request waits for its records to be committed."},
	{"offsets.retention.check.interval.ms", int64T, "600000", "1..", 0, honoured, "How often expired offsets and empty groups are removed."},
	{"offsets.retention.minutes", int32T, "10080", "1..", 0, honoured, "How long offsets are kept once their group is empty or no longer subscribes to their topic."},
	{"offsets.topic.num.partitions", int32T, "50", "1..", 0, honoured, "Partitions of __consumer_offsets when it is created."},
	{"offsets.topic.replication.factor", int16T, "3", "1..", 0, honoured, "Replicas of __consumer_offsets. With fewer brokers it has one on each, and gains more as brokers join."},
	{"offsets.topic.segment.bytes", int32T, "104857600", "1..", 0, honoured, "Segment size of __consumer_offsets when it is created."},
}
