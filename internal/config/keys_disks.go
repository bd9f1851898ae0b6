package config

// diskKeys is the settings for watching over the data directories and moving data between them.
//
// Columns: name, type, default, allowed values, flags, support, description.
var diskKeys = []key{
	{cordonKey, listT, "", "", perBroker, honoured, "Entries of log.dirs that take no new partitions, or * for all."},
	{"log.dir.io.timeout.ms", int64T, "20000", "1..", hidden, honoured, "How long one disk operation may take before leadership moves away from its directory. Not a Kafka setting."},
	{"log.dir.reserve.bytes", int64T, "33554432", "0..", hidden, honoured, "Space that each data directory holds back for a full disk, up to a sixteenth of its volume. Not a Kafka setting."},
	{"log.scrub.interval.ms", int64T, "86400000", "-1|1..", dynamic | hidden, honoured, "How often closed segments are checked for damage; -1 for never. Not a Kafka setting."},
	{"log.scrub.io.max.bytes.per.second", int64T, "16777216", "1..", dynamic | hidden, honoured, "Most that the check for damage reads from each data directory. Not a Kafka setting."},
	{"num.replica.alter.log.dirs.threads", int32T, null, "", 0, honoured, "How many replicas move between data directories at once. If not set, one for each directory."},
	{"replica.alter.log.dirs.io.max.bytes.per.second", int64T, maxInt64, "0..", dynamic | hidden, honoured, "Most that moves between data directories copy."},
}
