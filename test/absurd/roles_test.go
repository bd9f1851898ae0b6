package absurd

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// listLengths has the plausible lengths of the lists that are not of one or two. Null is -1.
var listLengths = map[string][]int{
	"ReplicaAssignment": {0, 0, 0, 1, 2}, "Assignment": {-1, -1, 1, 2}, "Replicas": {1, 1, 2, 3, -1},
	"Configs": {1, 1, 1, 2}, "Resources": {1, 1, 1, 2}, "ConfigNames": {-1, 1}, "ForgottenTopics": {0, 0, 1}, "Entity": {1},
	"StatesFilter": {0, 1}, "TypesFilter": {0, 1}, "StateFilters": {0, 1}, "ProducerIDFilters": {0, 1},
	"Metadata.Topics": {-1, 1, 2}, "ConsumerMember.Topics": {1, 2}, "OffsetFetch.Topics": {-1, 1, 2}, "DescribeLogDirs.Topics": {-1, 1},
	"ElectLeaders.Topics": {-1, 1}, "ListPartitionReassignments.Topics": {-1, 1}, "ConsumerGroupHeartbeat.Topics": {0, 0, 0, 0, -1, 1},
	"DescribeQuorum.Topics": {1}, "DescribeQuorum.Partitions": {1}, "Users": {-1, 1}, "Deletions": {0, 1}, "OwnedPartitions": {0, 0, 1},
}

// choices has the plausible values of the fields that depend on nothing. Null is nil.
var choices = map[string][]any{
	"TimeoutMillis": {5000}, "SessionTimeoutMillis": {6000, 30_000}, "RebalanceTimeoutMillis": {3000, 100, 30_000},
	"TransactionTimeoutMillis": {30_000, 2000}, "MaxWaitMillis": {0, 100, 5000}, "RetentionTimeMillis": {-1, 1000},
	"MinBytes": {1, 0, 1 << 20}, "MaxBytes": {1 << 20}, "PartitionMaxBytes": {1 << 20, 100}, "MaxNumOffsets": {1, 5},
	"Acks": {-1, -1, -1, 1, 1, 0}, "IsolationLevel": {0, 1}, "ReplicaID": {-1, -1, -1, -2, 2}, "Rack": {"", "rack-2"}, "RackID": {nil, "rack-1"},
	"Offset": {0, 1, 2, 5, -1}, "LeaderEpoch": {-1, 0, 1}, "LastFetchedEpoch": {-1, -1, 0, 1},
	"Metadata": {nil, "", "note"}, "Reason": {nil, "why"}, "CoordinatorType": {0, 1}, "CoordinatorEpoch": {0, 0, 0, -1, 1}, "TransactionVersion": {0, 1, 2},
	"ProtocolType": {"consumer"}, "Protocol.Name": {"range", "range", "sticky"}, "ServerAssignor": {nil, nil, "uniform", "range"},
	"SubscribedTopicRegex": {nil, nil, nil, "", "t.*", ".*"}, "TransactionalIDPattern": {nil, "t.*"},
	"StatesFilter": {"Stable", "Empty"}, "TypesFilter": {"classic", "consumer"}, "StateFilters": {"Ongoing", "Empty"},
	"ValidateOnly": {false, false, false, true}, "VerifyOnly": {false, false, true}, "Remove": {false, false, true},
	"NumPartitions": {-1, -1, 1, 3}, "ReplicationFactor": {-1, -1, -1, 1, 2}, "ElectionType": {0, 1}, "Op": {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3},
	"Dir": {"/a", "/b"}, "EndpointType": {1, 2}, "ResourceTypes": {2, 4, 8, 16, 32}, "ResponsePartitionLimit": {2000, 1, 2},
	"DescribeQuorum.Topic": {"__cluster_metadata"}, "DescribeQuorum.Partition": {0},
	"Listener.Name": {"CONTROLLER"}, "Host": {"*", "127.0.1.1"}, "Port": {controllerPort},
	"Feature":         {"transaction.version", "group.version", "metadata.version", "kraft.version", "eligible.leader.replicas.version"},
	"MaxVersionLevel": {0, 1, 2}, "UpgradeType": {1, 2, 3}, "ClientSoftwareName": {"absurd", "odradek"}, "ClientSoftwareVersion": {"1"},
	"ACLs.ResourceType": {2, 3, 4, 5, 7}, "ACLs.ResourceName": {"t0", "*", "kafka-cluster"}, "ResourcePatternType": {3, 4},
	"Principal": {"User:ann", "User:*"}, "Operation": {2, 3, 4, 8}, "PermissionType": {2, 3},
	"Filter.ResourceType": {1, 1, 2}, "Filter.ResourceName": {nil, "t0"}, "Filter.ResourcePatternType": {1, 2}, "Filter.Principal": {nil},
	"Filter.Host": {nil}, "Filter.Operation": {1}, "Filter.PermissionType": {1, 3},
	"SASL.Mechanism": {"PLAIN"}, "SASLAuthBytes": {"\x00ann\x00word"},
	"SCRAM.Name": {"ann", "bob"}, "SCRAM.Mechanism": {1, 2}, "Iterations": {4096}, "Salt": {"salt"}, "SaltedPassword": {"salted"},
	"EntityType": {"user", "client-id", "ip"}, "Entity.Type": {"user", "client-id", "ip"}, "MatchType": {0, 1, 2},
	"Match": {nil, "ann"}, "Entity.Name": {nil, "ANONYMOUS", clientID, "127.0.1.100"}, "EntryOp.Value": {1.0, 1e6},
	"EntryOp.Key": {"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate"},
}

// roles returns the plausible values of the fields that depend on the cluster, the actor or other fields.
func roles() map[string]func(*draft) any {
	return map[string]func(*draft) any{
		"Topic":      func(d *draft) any { return d.topic.Name },
		"TopicID":    func(d *draft) any { return d.topic.ID },
		"Topics":     (*draft).anotherTopic,
		"TopicNames": (*draft).anotherTopic, "SubscribedTopicNames": (*draft).anotherTopic,
		"CreateTopics.Topic":   func(d *draft) any { return pick(d.dice, topicNames...) },
		"DeleteTopics.TopicID": func(d *draft) any { return pick[any](d.dice, nil, d.topic.ID) },
		"DeleteTopics.Topic":   func(d *draft) any { return pick[any](d.dice, d.topic.Name, nil) },
		"Count":                func(d *draft) any { return d.topic.NumPartitions() + pick[int32](d.dice, 1, 2) },

		"Partition": (*draft).anotherPartition, "Partitions": (*draft).anotherPartition,
		"ReplicaAssignment.Partition": func(d *draft) any { return d.position },
		"CurrentLeaderEpoch": func(d *draft) any {
			p, _ := d.topic.Partition(d.partition)
			return pick(d.dice, -1, p.LeaderEpoch)
		},
		"Timestamp":   func(d *draft) any { return pick(d.dice, -1, -2, -3, 0, time.Now().UnixMilli()-1000) },
		"FetchOffset": func(d *draft) any { return pick(d.dice, 0, d.actor.ends[place{d.topic.Name, d.partition}]) },
		"Records":     (*draft).records,

		"Replicas": func(d *draft) any {
			if d.position == 0 {
				d.replica = d.below(d.nodes)
			}
			return 1 + (d.replica+d.position)%d.nodes
		},
		"BrokerID": (*draft).anyNode, "ControllerID": (*draft).anyNode, "VoterID": (*draft).anyNode,
		"ClusterID":        func(d *draft) any { return pick[any](d.dice, nil, d.image.ClusterID) },
		"VoterDirectoryID": func(d *draft) any { return pick(d.dice, d.heard["ReplicaDirectoryID"]...) },

		"Groups": recall("Group"), "TransactionalIDs": recall("TransactionalID"), "TransactionID": recall("TransactionalID"),
		"CoordinatorKey": recall("Group"), "CoordinatorKeys": recall("TransactionalID"), "ProducerIDFilters": recall("ProducerID"),
		"GroupAssignment.MemberID": func(d *draft) any { return pick(d.dice, d.actors...).knows["MemberID"] },
		"Protocol.Metadata":        func(d *draft) any { return d.embed(new(kmsg.ConsumerMemberMetadata)) },
		"MemberAssignment":         func(d *draft) any { return d.embed(new(kmsg.ConsumerMemberAssignment)) },
		"ConsumerGroupHeartbeat.MemberID": func(d *draft) any {
			if known := d.actor.knows["MemberID"]; known != "" {
				return known
			}
			return d.actor.name
		},

		"ConsumerGroupHeartbeat.MemberEpoch": func(d *draft) any {
			if d.oneIn(3) {
				return pick(d.dice, 0, -1, -2) // to join again, to leave, and to leave for a while
			}
			return d.actor.knows["MemberEpoch"]
		},

		"Configs.ResourceType": (*draft).anotherResource, "Configs.ResourceName": (*draft).resourceName,
		"Config.Name": (*draft).anotherSetting, "ConfigNames": (*draft).anotherSetting, "Config.Value": (*draft).settingValue,
	}
}

// plausible returns what a real client might send in a field.
func (d *draft) plausible(owner, field string) (value any, ok bool) {
	role, choice := roleOf(d.roles, owner, field), roleOf(choices, owner, field)
	switch {
	case d.roles[role] != nil && len(role) >= len(choice):
		return d.roles[role](d), true
	case choices[choice] != nil:
		return pick(d.dice, choices[choice]...), true
	}
	value, ok = d.actor.knows[field]
	return value, ok
}

func recall(field string) func(*draft) any {
	return func(d *draft) any { return d.actor.knows[field] }
}

var topicNames = []string{"t0", "t1", "t2", "t3", "t.4", "t_4"}

// turnToTopic mostly keeps to the actor's topic, so that it writes where it said it would.
func (d *draft) turnToTopic() {
	var ordinary []string
	for topic := range d.image.Topics() {
		if topic.Name != bystander && !metadata.IsInternal(topic.Name) {
			ordinary = append(ordinary, topic.Name)
		}
	}
	if len(ordinary) > 0 && d.image.Topic(d.actor.topic) == nil {
		d.actor.topic = pick(d.dice, ordinary...)
	}
	name := d.actor.topic
	switch {
	case d.oneIn(12):
		name = pick(d.dice, append([]string{metadata.OffsetsTopic, metadata.TransactionsTopic}, topicNames...)...)
	case len(ordinary) > 0 && (d.position > 0 || d.oneIn(8)):
		name = pick(d.dice, ordinary...)
	}
	if d.topic = d.image.Topic(name); d.topic == nil {
		d.topic = &metadata.Topic{Name: name}
	}
}

func (d *draft) anotherTopic() any {
	d.turnToTopic()
	return d.topic.Name
}

func (d *draft) anotherPartition() any {
	d.partition = int32(d.position) % max(1, d.topic.NumPartitions())
	return d.partition
}

func (d *draft) anyNode() any { return 1 + d.below(d.nodes) }

func (d *draft) resourceName() any {
	switch d.resource {
	case kmsg.ConfigResourceTypeTopic:
		return d.anotherTopic()
	case kmsg.ConfigResourceTypeGroupConfig:
		return d.actor.knows["Group"]
	}
	d.broker = 1 + d.below(d.nodes)
	return pick(d.dice, "", fmt.Sprint(d.broker))
}
