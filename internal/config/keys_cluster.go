package config

// clusterKeys is the honoured settings that concern several nodes.
//
// Columns: name, type, default, allowed values, flags, support, description.
var clusterKeys = []key{
	{"auto.leader.rebalance.enable", boolT, "true", "", 0, honoured, "Return each partition to its first replica once that is in sync."},
	{"broker.heartbeat.interval.ms", int32T, "250", "1..", 0, honoured, "How often a node tells the voters that it is alive. If not set, at most a quarter of broker.session.timeout.ms."},
	{"broker.session.timeout.ms", int32T, "3000", "1..", 0, honoured, "The controller fences a broker that is silent this long. If not set, at least four times broker.heartbeat.interval.ms."},
	{"controlled.shutdown.enable", boolT, "true", "", 0, honoured, "Hand the leadership of partitions to other nodes before stopping."},
	{"controller.listener.names", listT, "", "", 0, honoured, "Listeners that are not for clients. The first carries the quorum's traffic. With none, that shares the listener between brokers."},
	{"controller.quorum.auto.join.enable", boolT, "true", "", 0, honoured, "Let a controller become a voter without being added by an operator."},
	{"controller.quorum.bootstrap.servers", listT, "", "", 0, honoured, "Where to find the cluster, as host:port of its controllers."},
	{"controller.quorum.election.timeout.ms", int32T, "1000", "1..", 0, honoured, "How long a voter goes without a leader before it stands for election."},
	{"controller.quorum.voters", listT, "", "", 0, honoured, "The controllers that vote, as id@host:port."},
	{"follower.replication.throttled.rate", int64T, maxInt64, "0..", dynamic | hidden, honoured, "Bytes a second that a node fetches for its replicas in follower.replication.throttled.replicas while they are out of sync."},
	{"initial.broker.registration.timeout.ms", int32T, null, "1..", 0, honoured, "Give up a start that has not reached the cluster in this time. If not set, wait for ever."},
	{"inter.broker.listener.name", textT, null, "", 0, honoured, "The listener at which followers reach leaders. If not set, PLAINTEXT or else the first listener for clients."},
	{"leader.imbalance.check.interval.seconds", int64T, "300", "1..", 0, honoured, "How often partitions are returned to their first replica."},
	{drainKey, boolT, "false", "", perBroker | hidden, honoured, "The broker leads only partitions that have no other replica in sync. It can only be altered, not given at start. Not a Kafka setting."},
	{"leader.replication.throttled.rate", int64T, maxInt64, "0..", dynamic | hidden, honoured, "Bytes a second that a node sends from its replicas in leader.replication.throttled.replicas to followers that are out of sync."},
	{"process.roles", listT, "broker,controller", "broker|controller", 0, honoured, "A broker holds partitions and serves clients. A controller may vote in the quorum that keeps the metadata."},
	{"replica.fetch.backoff.ms", int32T, "1000", "0..", 0, honoured, "How long a follower leaves a partition alone after it failed to copy it."},
	{"replica.fetch.max.bytes", int32T, "1048576", "0..", 0, honoured, "Most bytes of one partition in a reply to a follower. The first batch is sent whatever its size."},
	{"replica.fetch.response.max.bytes", int32T, "10485760", "0..", 0, honoured, "Most bytes of records in a reply to a follower. The first batch is sent whatever its size."},
	{"replica.fetch.wait.max.ms", int32T, "500", "0..", 0, honoured, "Longest that a leader with no news keeps a follower waiting."},
	{"replica.lag.time.max.ms", int64T, "30000", "1..", 0, honoured, "A follower that has not caught up for this long leaves the in-sync replicas."},
	{"replica.selector.class", textT, null, "", 0, honoured, "With " + rackAwareSelector + ", a consumer that gives its rack reads from a replica there. Other plug-ins are refused."},
	{"replica.socket.timeout.ms", int32T, "30000", "1..", 0, honoured, "A connection between a follower and its leader is dropped after this long a silence."},
}
