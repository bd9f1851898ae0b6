package config

// transactionKeys is the honoured broker settings for transactions.
//
// Columns: name, type, default, allowed values, flags, support, description.
var transactionKeys = []key{
	{"add.partitions.to.txn.retry.backoff.max.ms", int32T, "100", "0..", 0, honoured, "Longest that a request waits for its producer's last transaction to complete, before it is told to try again."},
	{"transaction.abort.timed.out.transaction.cleanup.interval.ms", int32T, "10000", "1..", 0, honoured, "How often partitions are searched for open transactions that no coordinator knows of. Time-outs do not wait for it: each has its own timer."},
	{"transaction.max.timeout.ms", int32T, "900000", "1..", 0, honoured, "Longest transaction time-out that a producer may ask for."},
	{"transaction.partition.verification.enable", boolT, "true", "", dynamic, honoured, "Check with the coordinator that a producer of the older protocol has added a partition before it writes there."},
	{"transaction.remove.expired.transaction.cleanup.interval.ms", int32T, "3600000", "1..", 0, honoured, "How often expired transactional ids are removed."},
	{"transaction.state.log.min.isr", int32T, "2", "1..", 0, honoured, "min.insync.replicas of __transaction_state when it is created. If not set, that of any other topic."},
	{"transaction.state.log.num.partitions", int32T, "50", "1..", 0, honoured, "Partitions of __transaction_state when it is created."},
	{"transaction.state.log.replication.factor", int16T, "3", "1..", 0, honoured, "Replicas of __transaction_state. With fewer brokers it has one on each, and gains more as brokers join."},
	{"transaction.state.log.segment.bytes", int32T, "104857600", "1..", 0, honoured, "Segment size of __transaction_state when it is created."},
	{"transactional.id.expiration.ms", int32T, "604800000", "1..", 0, honoured, "Forget a transactional id that has no open transaction this long after its last change."},
}
