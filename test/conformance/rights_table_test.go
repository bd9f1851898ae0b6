package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A scene is what a guarded request is about. Each part is made when it is first asked for.
type scene struct {
	*client
	p     func() partition
	group func() string
	x     func() *transactor
}

func once[T any](build func() T) func() T {
	var made *T
	return func() T {
		if made == nil {
			made = new(build())
		}
		return *made
	}
}

func newScene(c *client) scene {
	s := scene{client: c, p: once(func() partition { return c.newPartition() })}
	s.group = once(func() string {
		group := c.newGroup()
		c.commit(outsider(group), s.p().committedAt(0))
		return group
	})
	s.x = once(func() *transactor { return c.newTransactor(txnV2) })
	return s
}

// imaginedScene has nothing that exists.
func imaginedScene(c *client) scene {
	return scene{c, once(func() partition { return missingTopic().partition(0) }), once(freshGroup), once(func() *transactor {
		x := &transactor{c: c, txnID: freshTxnID(), protocol: txnV2}
		x.become(producer{})
		return x
	})}
}

func (s scene) topicRight(op kmsg.ACLOperation) acl { return may(op, onTopic, s.p().name) }
func (s scene) groupRight(op kmsg.ACLOperation) acl { return may(op, onGroup, s.group()) }
func (s scene) txnRight(op kmsg.ACLOperation) acl   { return may(op, onTxnID, s.x().txnID) }

// guardedRequests has at least one for each API that is served after a login.
func guardedRequests() map[string]func(scene) guarded {
	const (
		read, write, create, remove   = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete
		alter, describe, act          = kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction
		describeConfigs, alterConfigs = kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs
		timeout, unknownNode          = 30_000, 99
	)
	onTheCluster := func(op kmsg.ACLOperation, allowed int16, req kmsg.Request) func(scene) guarded {
		return func(scene) guarded { return guarded{req: req, needs: list(mayOnCluster(op)), allowed: allowed} }
	}
	asFollower := func(first, last int16) func(scene) guarded {
		return func(s scene) guarded {
			return guarded{
				req: asReplica(first, unknownNode, fetchRequest(s.p().at(0))), needs: list(mayOnCluster(act)),
				denied: topicAuthorizationFailed, allowed: notLeaderOrFollower, first: first, last: last,
			}
		}
	}
	describingConfigs := func(r resource) kmsg.Request {
		return &kmsg.DescribeConfigsRequest{Resources: list(kmsg.DescribeConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name})}
	}
	return map[string]func(scene) guarded{
		"Produce": func(s scene) guarded {
			return guarded{req: produceRequest(s.p().holding(counted(1).bytes())), needs: list(s.topicRight(write))}
		},
		"Produce in a transaction": func(s scene) guarded {
			req := s.x().produceRequest(s.p().holding(s.x().next(s.p(), counted(1)).bytes()))
			return guarded{req: req, needs: list(s.txnRight(write), s.topicRight(write))}
		},
		"Fetch": func(s scene) guarded {
			return guarded{req: fetchRequest(s.p().at(0)), needs: list(s.topicRight(read))}
		},
		"Fetch as a follower":        asFollower(15, 18),
		"Fetch as an older follower": asFollower(4, 14),
		"ListOffsets": func(s scene) guarded {
			return guarded{req: listOffsetsRequest(s.p().query(latest)), needs: list(s.topicRight(describe))}
		},
		"OffsetForLeaderEpoch": func(s scene) guarded {
			req := &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: list(s.p().epochQuery(-1, 0))}
			return guarded{req: req, needs: list(s.topicRight(describe))}
		},
		"Metadata": func(s scene) guarded {
			return guarded{req: metadataRequest(s.p().name), needs: list(s.topicRight(describe))}
		},
		"Metadata of all topics": func(s scene) guarded {
			return guarded{req: &kmsg.MetadataRequest{}, needs: list(s.topicRight(describe)), lists: s.p().name, first: 1}
		},
		"Metadata that creates": func(scene) guarded {
			name := freshName()
			return guarded{req: creating(metadataRequest(name)), needs: list(may(describe, onTopic, name), may(create, onTopic, name)), allowed: unknownTopicOrPartition}
		},
		"DescribeTopicPartitions": func(s scene) guarded {
			req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 9, Topics: list(kmsg.DescribeTopicPartitionsRequestTopic{Topic: s.p().name})}
			return guarded{req: req, needs: list(s.topicRight(describe))}
		},
		"DescribeTopicPartitions of all topics": func(s scene) guarded {
			return guarded{req: &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000}, needs: list(s.topicRight(describe)), lists: s.p().name}
		},
		"DescribeCluster": func(scene) guarded { return guarded{req: kmsg.NewPtrDescribeClusterRequest()} },
		"DescribeProducers": func(s scene) guarded {
			req := &kmsg.DescribeProducersRequest{Topics: list(kmsg.DescribeProducersRequestTopic{Topic: s.p().name, Partitions: ids(0)})}
			return guarded{req: req, needs: list(s.topicRight(read))}
		},
		"CreateTopics": func(scene) guarded {
			name := freshName()
			return guarded{req: createTopicsRequest(creation(name, 1, 1)), needs: list(may(create, onTopic, name))}
		},
		"CreateTopics by a right on the cluster": func(scene) guarded {
			return guarded{req: createTopicsRequest(creation(freshName(), 1, 1)), needs: list(mayOnCluster(create)), denied: topicAuthorizationFailed}
		},
		"DeleteTopics": func(s scene) guarded {
			req := &kmsg.DeleteTopicsRequest{TimeoutMillis: timeout, TopicNames: list(s.p().name), Topics: list(byName(s.p().name))}
			return guarded{req: req, needs: list(s.topicRight(remove))}
		},
		"CreatePartitions": func(s scene) guarded {
			return guarded{req: &kmsg.CreatePartitionsRequest{TimeoutMillis: timeout, Topics: list(s.p().growTo(2))}, needs: list(s.topicRight(alter))}
		},
		"DeleteRecords": func(s scene) guarded {
			return guarded{req: &kmsg.DeleteRecordsRequest{TimeoutMillis: timeout, Topics: list(s.p().before(0))}, needs: list(s.topicRight(remove))}
		},

		"FindCoordinator": func(s scene) guarded {
			return guarded{req: &kmsg.FindCoordinatorRequest{CoordinatorKey: s.group(), CoordinatorKeys: list(s.group())}, needs: list(s.groupRight(describe))}
		},
		"FindCoordinator of a transaction": func(s scene) guarded {
			req := &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: s.x().txnID, CoordinatorKeys: list(s.x().txnID)}
			return guarded{req: req, needs: list(s.txnRight(describe)), first: 1}
		},
		"JoinGroup": func(s scene) guarded {
			req := &kmsg.JoinGroupRequest{
				Group: s.group(), SessionTimeoutMillis: timeout, RebalanceTimeoutMillis: timeout,
				ProtocolType: "connect", Protocols: list(kmsg.JoinGroupRequestProtocol{Name: "default"}),
			}
			return guarded{req: req, needs: list(s.groupRight(read)), allowed: memberIDRequired}
		},
		"SyncGroup": func(s scene) guarded {
			req := &kmsg.SyncGroupRequest{Group: s.group(), MemberID: "m", ProtocolType: new("connect"), Protocol: new("default")}
			return guarded{req: req, needs: list(s.groupRight(read)), allowed: unknownMemberID}
		},
		"Heartbeat": func(s scene) guarded {
			return guarded{req: &kmsg.HeartbeatRequest{Group: s.group(), MemberID: "m"}, needs: list(s.groupRight(read)), allowed: unknownMemberID}
		},
		"LeaveGroup": func(s scene) guarded {
			req := &kmsg.LeaveGroupRequest{Group: s.group(), MemberID: "m", Members: list(kmsg.LeaveGroupRequestMember{MemberID: "m"})}
			return guarded{req: req, needs: list(s.groupRight(read)), allowed: unknownMemberID}
		},
		"ConsumerGroupHeartbeat": func(s scene) guarded {
			req := &kmsg.ConsumerGroupHeartbeatRequest{
				Group: s.group(), MemberID: "m", RebalanceTimeoutMillis: timeout,
				SubscribedTopicNames: list(s.p().name), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			}
			return guarded{req: req, needs: list(s.groupRight(read), s.topicRight(describe))}
		},
		"ConsumerGroupDescribe": func(s scene) guarded {
			return guarded{req: describing(s.group()), needs: list(s.groupRight(describe)), allowed: groupIDNotFound}
		},
		"DescribeGroups": func(s scene) guarded {
			return guarded{req: &kmsg.DescribeGroupsRequest{Groups: list(s.group())}, needs: list(s.groupRight(describe))}
		},
		"ListGroups": func(s scene) guarded {
			return guarded{req: &kmsg.ListGroupsRequest{}, needs: list(s.groupRight(describe)), lists: s.group()}
		},
		"ListGroups by a right on the cluster": func(s scene) guarded {
			return guarded{req: &kmsg.ListGroupsRequest{}, needs: list(mayOnCluster(describe)), lists: s.group()}
		},
		"DeleteGroups": func(s scene) guarded {
			return guarded{req: &kmsg.DeleteGroupsRequest{Groups: list(s.group())}, needs: list(s.groupRight(remove))}
		},
		"OffsetCommit": func(s scene) guarded {
			return guarded{req: outsider(s.group()).request(s.p().committedAt(1)), needs: list(s.groupRight(read), s.topicRight(read))}
		},
		"OffsetFetch": func(s scene) guarded {
			return guarded{req: offsetFetchRequest(offsetsOf(s.group(), s.p())), needs: list(s.groupRight(describe), s.topicRight(describe))}
		},
		"OffsetDelete": func(s scene) guarded {
			asked := kmsg.OffsetDeleteRequestTopic{Topic: s.p().name, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}
			return guarded{req: &kmsg.OffsetDeleteRequest{Group: s.group(), Topics: list(asked)}, needs: list(s.groupRight(remove), s.topicRight(read))}
		},

		"InitProducerId": func(s scene) guarded {
			return guarded{req: kmsg.NewPtrInitProducerIDRequest(), needs: list(s.topicRight(write)), denied: clusterAuthorizationFailed}
		},
		"InitProducerId by a right on the cluster": onTheCluster(kmsg.ACLOperationIdempotentWrite, none, kmsg.NewPtrInitProducerIDRequest()),
		"InitProducerId for a transaction": func(s scene) guarded {
			req := &kmsg.InitProducerIDRequest{TransactionalID: &s.x().txnID, TransactionTimeoutMillis: timeout, ProducerID: -1, ProducerEpoch: -1}
			return guarded{req: req, needs: list(s.txnRight(write))}
		},
		"AddPartitionsToTxn": func(s scene) guarded {
			return guarded{req: s.x().addRequest(s.p()), needs: list(s.txnRight(write), s.topicRight(write)), last: 3}
		},
		"AddPartitionsToTxn as a broker": func(s scene) guarded {
			return guarded{req: s.x().addRequest(s.p()), needs: list(mayOnCluster(act)), first: 4}
		},
		"AddOffsetsToTxn": func(s scene) guarded {
			x := s.x()
			req := &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.txnID, ProducerID: x.id, ProducerEpoch: x.epoch, Group: s.group()}
			return guarded{req: req, needs: list(s.txnRight(write), s.groupRight(read))}
		},
		"TxnOffsetCommit": func(s scene) guarded {
			req := s.x().stagingRequest(outsider(s.group()), s.p().committedAt(1))
			return guarded{req: req, needs: list(s.txnRight(write), s.groupRight(read), s.topicRight(read))}
		},
		"EndTxn": func(s scene) guarded {
			return guarded{req: s.x().endRequest(withAbort), needs: list(s.txnRight(write))}
		},
		"WriteTxnMarkers": func(s scene) guarded {
			req := &kmsg.WriteTxnMarkersRequest{Markers: list(producer{7, 0}.ordering(withAbort, 0, s.p()))}
			return guarded{req: req, needs: list(mayOnCluster(act)), or: list(alter)}
		},
		"DescribeTransactions": func(s scene) guarded {
			return guarded{req: &kmsg.DescribeTransactionsRequest{TransactionalIDs: list(s.x().txnID)}, needs: list(s.txnRight(describe))}
		},
		"ListTransactions": func(s scene) guarded {
			return guarded{req: kmsg.NewPtrListTransactionsRequest(), needs: list(s.txnRight(describe)), lists: s.x().txnID}
		},

		"DescribeConfigs of a topic": func(s scene) guarded {
			return guarded{req: describingConfigs(topicResource(s.p().name)), needs: list(s.topicRight(describeConfigs))}
		},
		"DescribeConfigs of a group": func(s scene) guarded {
			return guarded{req: describingConfigs(groupResource(s.group())), needs: list(s.groupRight(describeConfigs))}
		},
		"DescribeConfigs of a broker": onTheCluster(describeConfigs, none, describingConfigs(thisBroker)),
		"AlterConfigs": func(s scene) guarded {
			return guarded{req: replacing(topicResource(s.p().name).replacedBy("retention.ms=-1")), needs: list(s.topicRight(alterConfigs))}
		},
		"IncrementalAlterConfigs of a topic": func(s scene) guarded {
			return guarded{req: editing(topicResource(s.p().name).edited(set("retention.ms=-1"))), needs: list(s.topicRight(alterConfigs))}
		},
		"IncrementalAlterConfigs of a group": func(s scene) guarded {
			return guarded{req: editing(groupResource(s.group()).edited(unset("share.isolation.level"))), needs: list(s.groupRight(alterConfigs))}
		},
		"IncrementalAlterConfigs of all brokers": onTheCluster(alterConfigs, none, editing(allBrokers.edited(unset("log.retention.ms")))),
		"ListConfigResources":                    onTheCluster(describeConfigs, none, kmsg.NewPtrListConfigResourcesRequest()),

		"DescribeLogDirs": func(scene) guarded {
			return guarded{req: kmsg.NewPtrDescribeLogDirsRequest(), needs: list(mayOnCluster(describe)), first: 3}
		},
		"AlterReplicaLogDirs": func(s scene) guarded {
			req := &kmsg.AlterReplicaLogDirsRequest{Dirs: list(into("/nowhere", s.p()))}
			return guarded{req: req, needs: list(mayOnCluster(alter)), allowed: logDirNotFound}
		},
		"ElectLeaders": func(s scene) guarded {
			return guarded{req: election(0, s.p().ballot(0)), needs: list(mayOnCluster(alter)), allowed: electionNotNeeded}
		},
		"AlterPartitionReassignments": func(s scene) guarded {
			return guarded{req: reassignment(s.p().to(s.everyNode()...)), needs: list(mayOnCluster(alter))}
		},
		"ListPartitionReassignments": onTheCluster(describe, none, kmsg.NewPtrListPartitionReassignmentsRequest()),
		"DescribeQuorum": onTheCluster(describe, none, &kmsg.DescribeQuorumRequest{Topics: list(kmsg.DescribeQuorumRequestTopic{
			Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1),
		})}),
		"AddRaftVoter":         onTheCluster(alter, inconsistentClusterID, &kmsg.AddRaftVoterRequest{ClusterID: new("other"), TimeoutMillis: timeout}),
		"RemoveRaftVoter":      onTheCluster(alter, inconsistentClusterID, &kmsg.RemoveRaftVoterRequest{ClusterID: new("other")}),
		"UnregisterBroker":     onTheCluster(alter, brokerIDNotRegistered, &kmsg.UnregisterBrokerRequest{BrokerID: unknownNode}),
		"UnregisterController": onTheCluster(alter, controllerIDNotRegistered, &kmsg.UnregisterControllerRequest{ControllerID: unknownNode}),
		"UpdateFeatures":       onTheCluster(alter, none, kmsg.NewPtrUpdateFeaturesRequest()),

		"DescribeAcls":                 onTheCluster(describe, none, aclsOf(freshName()).describe()),
		"CreateAcls":                   onTheCluster(alter, none, creatingACLs(may(read, onTopic, freshName()).to(freshName()))),
		"DeleteAcls":                   onTheCluster(alter, none, deletingACLs(aclsOf(freshName()))),
		"DescribeUserScramCredentials": onTheCluster(describe, resourceNotFound, describingUsers(freshName())),
		"AlterUserScramCredentials":    onTheCluster(alter, none, upserting(credential(freshName(), sha256Mechanism, password))),
		"DescribeClientQuotas":         onTheCluster(describeConfigs, none, kmsg.NewPtrDescribeClientQuotasRequest()),
		"AlterClientQuotas":            onTheCluster(alterConfigs, none, alteringQuotas(entity{"user": freshName()}.limited(produceRate, 1))),
	}
}
