package config

// brokerKeys is every broker setting.
var brokerKeys = [...][]key{
	nodeKeys, diskKeys, clusterKeys, coordinatorKeys, transactionKeys, topicDefaultKeys,
	gateKeys, tlsKeys, saslKeys, aclKeys, quotaKeys, httpKeys, refusedKeys, idleKeys,
}

// nodeKeys is the honoured settings that concern the node as a whole.
//
// Columns: name, type, default, allowed values, flags, support, description.
var nodeKeys = []key{
	{"advertised.listeners", listT, null, "", 0, honoured, "The address that clients are told to dial for each listener, as NAME://host:port. A listener without an entry advertises its own address."},
	{"auto.create.topics.enable", boolT, "true", "", 0, honoured, "Create a topic when a client asks for its metadata and allows creation."},
	{"broker.id", int32T, "1", "0..", 0, honoured, "The older name of node.id."},
	{"broker.rack", textT, null, "", 0, honoured, "The rack that this node is in. A partition's replicas are spread over racks."},
	{"cluster.id", textT, null, "", hidden, honoured, "The id that a new cluster takes and that an existing one must have; random if not set. Also read from CLUSTER_ID. Not a Kafka setting."},
	{"connections.max.idle.ms", int64T, "600000", "", 0, honoured, "Close a connection that has been idle this long; -1 for never."},
	{"default.replication.factor", int32T, "1", "1..32767", 0, honoured, "Replicas of a topic that asks for no number. If not set, one for each broker, up to three."},
	{"delete.topic.enable", boolT, "true", "", 0, honoured, "Allow topics to be deleted."},
	{"fetch.max.bytes", int32T, "57671680", "1024..", 0, honoured, "Most bytes of records in one fetch reply. The first batch is returned whatever its size."},
	{"listener.security.protocol.map", textT, "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT", "", 0, honoured, "The protocol of each listener, as NAME:PROTOCOL. The protocols are PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL."},
	{"listeners", listT, "PLAINTEXT://localhost:9092", "", 0, honoured, "Addresses to accept connections on, as NAME://host:port. An empty host is every interface and port 0 is any free port."},
	{"log.cleaner.backoff.ms", int64T, "15000", "0..", dynamic, honoured, "How long the cleaner rests between rounds of compaction."},
	{"log.cleaner.dedupe.buffer.size", int64T, "134217728", "", dynamic, honoured, "Most memory for the keys of the partitions being compacted. It is taken only as needed."},
	{"log.cleaner.enable", boolT, "true", "", 0, honoured, "Compact the topics that ask for it."},
	{"log.cleaner.io.max.bytes.per.second", floatT, "1.7976931348623157E308", "", dynamic, honoured, "Most that compaction reads and writes. At 0 or less there is no limit."},
	{"log.cleaner.threads", int32T, "1", "0..", dynamic, honoured, "How many partitions are compacted at once."},
	{"log.dir", listT, "./odradek-data", "", 0, honoured, "Data directories, if log.dirs is not set."},
	{"log.dirs", listT, null, "", 0, honoured, "Data directories. They are created as needed."},
	{"log.initial.task.delay.ms", int64T, "30000", "0..", hidden, honoured, "Wait after start before retention and the scrub first run."},
	{"log.retention.check.interval.ms", int64T, "300000", "1..", 0, honoured, "How often retention runs."},
	{"max.incremental.fetch.session.cache.slots", int32T, "1000", "0..", 0, honoured, "Most fetch sessions at one time."},
	{"max.request.partition.size.limit", int32T, "2000", "1..", 0, honoured, "Most partitions in one DescribeTopicPartitions reply."},
	{"metadata.log.dir", textT, null, "", 0, honoured, "Directory of the cluster's metadata. If not set, the first data directory."},
	{"node.id", int32T, "1", "0..", 0, honoured, "This node's id. If not set, the cluster gives it one."},
	{"num.partitions", int32T, "1", "1..", 0, honoured, "Partitions of a topic that asks for no number."},
	{"num.recovery.threads.per.data.dir", int32T, "16", "1..", 0, honoured, "Logs that are recovered at once in each data directory at start."},
	{"producer.id.expiration.check.interval.ms", int32T, "600000", "1..", hidden, honoured, "How often idle producers are looked for."},
	{"producer.id.expiration.ms", int32T, "86400000", "1..", dynamic, honoured, "Forget an idempotent producer this long after its last append."},
	{"queued.max.request.bytes", int64T, "-1", "", 0, honoured, "Memory for requests that are being read or served; -1 for the built-in budget."},
	{"socket.receive.buffer.bytes", int32T, "-1", "-1|1..", 0, honoured, "Kernel receive buffer of a connection; -1 lets the kernel tune it."},
	{"socket.request.max.bytes", int32T, "104857600", "1..", 0, honoured, "Largest request. A larger one closes its connection."},
	{"socket.send.buffer.bytes", int32T, "-1", "-1|1..", 0, honoured, "Kernel send buffer of a connection; -1 lets the kernel tune it."},
}

// refusedKeys is the settings that may only have their default, because a node
// that ignored them would be less safe than its operator believes.
var refusedKeys = []key{
	{"alter.config.policy.class.name", classT, null, "", 0, refusePlugin, "Vets changes to settings."},
	{"client.quota.callback.class", classT, null, "", 0, refusePlugin, "Computes clients' quotas."},
	{"create.topic.policy.class.name", classT, null, "", 0, refusePlugin, "Vets new topics."},
	{"delegation.token.secret.key", secretT, null, "", 0, refuseDelegation, "Turns delegation tokens on."},
	{"principal.builder.class", classT, "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder", "", perBroker, refusePlugin, "Names the client of a connection."},
	{"remote.log.storage.system.enable", boolT, "false", "", 0, refuseTiering, "Turns tiered storage on."},
	{"transaction.two.phase.commit.enable", boolT, "false", "", 0, refuseTwoPhase, "Lets a producer leave the outcome of a transaction to an outside coordinator."},
	{"zookeeper.connect", textT, null, "", hidden, refuseZooKeeper, "The ZooKeeper ensemble of Kafka before 4.0."},
}
