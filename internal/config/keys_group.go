package config

// groupKeys is every setting of one group, in order of name. Each inherits from
// the broker setting of its name after "group.", if there is one.
//
// Columns: name, type, default, allowed values, flags, support, description.
var groupKeys = []key{
	{"consumer.assignment.interval.ms", int32T, "1000", "0..", 0, honoured, "Shortest time between two computations of the group's assignment."},
	{"consumer.assignor.offload.enable", boolT, "true", "", hidden, honoured, "Compute assignments without holding up the other groups of the coordinator."},
	{"consumer.heartbeat.interval.ms", int32T, "5000", "1..", 0, honoured, "How often members are told to send heartbeats."},
	{"consumer.session.timeout.ms", int32T, "45000", "1..", 0, honoured, "Remove a member this long after its last heartbeat."},
	{"errors.deadletterqueue.copy.record.enable", boolT, "false", "", 0, noShareGroups, "Copy whole records to the dead-letter topic."},
	{"errors.deadletterqueue.topic.name", textT, "", "", 0, refuseShareGroups, "The topic for records that cannot be delivered."},
	{"share.assignment.interval.ms", int32T, "1000", "0..", 0, noShareGroups, ""},
	{"share.assignor.offload.enable", boolT, "true", "", hidden, noShareGroups, ""},
	{"share.auto.offset.reset", textT, "latest", "", 0, noShareGroups, ""},
	{"share.delivery.count.limit", int32T, "5", "2..", 0, noShareGroups, ""},
	{"share.heartbeat.interval.ms", int32T, "5000", "1..", 0, noShareGroups, ""},
	{"share.isolation.level", textT, "read_uncommitted", "read_committed|read_uncommitted", 0, noShareGroups, ""},
	{"share.partition.max.record.locks", int32T, "2000", "100..", 0, noShareGroups, ""},
	{"share.record.lock.duration.ms", int32T, "30000", "1000..", 0, noShareGroups, ""},
	{"share.renew.acknowledge.enable", boolT, "true", "", 0, noShareGroups, ""},
	{"share.session.timeout.ms", int32T, "45000", "1..", 0, noShareGroups, ""},
	{"streams.acceptable.recovery.lag", int64T, "10000", "0..", hidden, noStreamsGroups, ""},
	{"streams.assignment.interval.ms", int32T, "1000", "0..", 0, noStreamsGroups, ""},
	{"streams.assignor.name", textT, null, "", 0, noStreamsGroups, ""},
	{"streams.assignor.offload.enable", boolT, "true", "", hidden, noStreamsGroups, ""},
	{"streams.heartbeat.interval.ms", int32T, "5000", "1..", 0, noStreamsGroups, ""},
	{"streams.initial.rebalance.delay.ms", int32T, "3000", "0..", 0, noStreamsGroups, ""},
	{"streams.num.standby.replicas", int32T, "0", "0..", 0, noStreamsGroups, ""},
	{"streams.num.warmup.replicas", int32T, "2", "0..", hidden, noStreamsGroups, ""},
	{"streams.rack.aware.assignment.tags", listT, "", "", 0, noStreamsGroups, ""},
	{"streams.session.timeout.ms", int32T, "45000", "1..", 0, noStreamsGroups, ""},
	{"streams.task.offset.interval.ms", int32T, "60000", "1..", hidden, noStreamsGroups, ""},
}

// groupParents returns the broker setting, if any, that a group setting inherits from.
func groupParents(name string) []string {
	if name == "streams.assignor.name" {
		name = "streams.assignors"
	}
	if k := brokerKey("group." + name); k != nil {
		return []string{k.name}
	}
	return nil
}
