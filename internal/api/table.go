package api

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// table lists every API that is served. ApiVersions is made from it.
func table() []spec {
	return []spec{
		// key, oldest and newest version, listeners, frame limit, rule, handler
		{kmsg.Produce, 3, 13, brokers, recordsFrame, rule{auth.Write, auth.Topic}, produceHandler()},
		{kmsg.Fetch, 4, 18, brokers, listFrame, rule{auth.Read, auth.Topic}, fetchHandler()},
		{kmsg.ApiVersions, 0, 5, both, smallFrame, rule{}, handle((*Service).apiVersions)},
		{kmsg.SASLHandshake, 0, 1, both, smallFrame, rule{}, handle((*Service).saslHandshake)},
		{kmsg.SASLAuthenticate, 0, 2, both, smallFrame, rule{}, handle((*Service).saslAuthenticate)},
		{kmsg.Metadata, 0, 13, brokers, listFrame, rule{auth.Describe, auth.Topic}, handle((*Service).metadata)},
		{kmsg.DescribeCluster, 0, 2, both, smallFrame, rule{}, handle((*Service).describeCluster)},
		{kmsg.DescribeTopicPartitions, 0, 0, brokers, listFrame, rule{auth.Describe, auth.Topic}, inTurn(handle((*Service).describeTopicPartitions))},
		{kmsg.CreateTopics, 0, 7, both, listFrame, rule{auth.Create, auth.Topic}, handle((*Service).createTopics)},
		{kmsg.DeleteTopics, 0, 6, both, listFrame, rule{auth.Delete, auth.Topic}, handle((*Service).deleteTopics)},
		{kmsg.CreatePartitions, 0, 3, both, listFrame, rule{auth.Alter, auth.Topic}, handle((*Service).createPartitions)},
		{kmsg.InitProducerID, 0, 5, brokers, smallFrame, rule{auth.IdempotentWrite, auth.Cluster}, handle((*Service).initProducerID)},
		{kmsg.FindCoordinator, 0, 6, brokers, listFrame, rule{auth.Describe, auth.Group}, handle((*Service).findCoordinator)},
		{kmsg.ListGroups, 0, 5, brokers, smallFrame, rule{auth.Describe, auth.Group}, inTurn(handle((*Service).listGroups))},
		{kmsg.DeleteGroups, 0, 3, brokers, listFrame, rule{auth.Delete, auth.Group}, handle((*Service).deleteGroups)},
		{kmsg.JoinGroup, 0, 9, brokers, listFrame, rule{auth.Read, auth.Group}, handleParked((*Service).joinGroup)},
		{kmsg.SyncGroup, 0, 5, brokers, listFrame, rule{auth.Read, auth.Group}, handleParked((*Service).syncGroup)},
		{kmsg.Heartbeat, 0, 4, brokers, smallFrame, rule{auth.Read, auth.Group}, handle((*Service).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, brokers, listFrame, rule{auth.Read, auth.Group}, handle((*Service).leaveGroup)},
		{kmsg.DescribeGroups, 0, 6, brokers, listFrame, rule{auth.Describe, auth.Group}, handle((*Service).describeGroups)},
		{kmsg.ConsumerGroupHeartbeat, 0, 1, brokers, listFrame, rule{auth.Read, auth.Group}, handle((*Service).consumerGroupHeartbeat)},
		{kmsg.ConsumerGroupDescribe, 0, 1, brokers, listFrame, rule{auth.Describe, auth.Group}, handle((*Service).consumerGroupDescribe)},
		{kmsg.OffsetCommit, 0, 10, brokers, listFrame, rule{auth.Read, auth.Group}, handle((*Service).offsetCommit)},
		{kmsg.OffsetFetch, 0, 10, brokers, listFrame, rule{auth.Describe, auth.Group}, handle((*Service).offsetFetch)},
		{kmsg.OffsetDelete, 0, 0, brokers, listFrame, rule{auth.Delete, auth.Group}, handle((*Service).offsetDelete)},
		{kmsg.TxnOffsetCommit, 0, 6, brokers, listFrame, rule{auth.Write, auth.TransactionalID}, handle((*Service).txnOffsetCommit)},
		{kmsg.AddPartitionsToTxn, 0, 5, brokers, listFrame, rule{auth.Write, auth.TransactionalID}, handle((*Service).addPartitionsToTxn)},
		{kmsg.AddOffsetsToTxn, 0, 4, brokers, smallFrame, rule{auth.Write, auth.TransactionalID}, handle((*Service).addOffsetsToTxn)},
		{kmsg.EndTxn, 0, 5, brokers, smallFrame, rule{auth.Write, auth.TransactionalID}, handle((*Service).endTxn)},
		{kmsg.WriteTxnMarkers, 0, 2, brokers, listFrame, rule{auth.ClusterAction, auth.Cluster}, handle((*Service).writeTxnMarkers)},
		{kmsg.DescribeTransactions, 0, 0, brokers, listFrame, rule{auth.Describe, auth.TransactionalID}, handle((*Service).describeTransactions)},
		{kmsg.ListTransactions, 0, 2, brokers, listFrame, rule{auth.Describe, auth.TransactionalID}, inTurn(handle((*Service).listTransactions))},

		{kmsg.DescribeConfigs, 0, 4, both, listFrame, rule{auth.DescribeConfigs, auth.Topic}, inTurn(handle((*Service).describeConfigs))},
		{kmsg.AlterConfigs, 0, 2, both, listFrame, rule{auth.AlterConfigs, auth.Topic}, handle((*Service).alterConfigs)},
		{kmsg.IncrementalAlterConfigs, 0, 1, both, listFrame, rule{auth.AlterConfigs, auth.Topic}, handle((*Service).incrementalAlterConfigs)},
		{kmsg.ListConfigResources, 0, 1, brokers, smallFrame, rule{auth.DescribeConfigs, auth.Cluster}, handle((*Service).listConfigResources)},
		{kmsg.ListOffsets, 0, 11, brokers, listFrame, rule{auth.Describe, auth.Topic}, handle((*Service).listOffsets)},
		{kmsg.OffsetForLeaderEpoch, 0, 4, brokers, listFrame, rule{auth.Describe, auth.Topic}, handle((*Service).offsetForLeaderEpoch)},
		{kmsg.DeleteRecords, 0, 2, brokers, listFrame, rule{auth.Delete, auth.Topic}, handle((*Service).deleteRecords)},
		{kmsg.DescribeProducers, 0, 0, brokers, listFrame, rule{auth.Read, auth.Topic}, handle((*Service).describeProducers)},
		{kmsg.DescribeLogDirs, 0, 5, brokers, listFrame, rule{auth.Describe, auth.Cluster}, inTurn(handle((*Service).describeLogDirs))},
		{kmsg.AlterReplicaLogDirs, 0, 2, brokers, listFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).alterReplicaLogDirs)},
		{kmsg.ElectLeaders, 0, 2, both, listFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).electLeaders)},
		{kmsg.AlterPartitionAssignments, 0, 1, both, listFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).alterPartitionReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, both, listFrame, rule{auth.Describe, auth.Cluster}, handle((*Service).listPartitionReassignments)},
		{kmsg.DescribeQuorum, 0, 2, both, smallFrame, rule{auth.Describe, auth.Cluster}, handle((*Service).describeQuorum)},
		{kmsg.AddRaftVoter, 0, 1, both, smallFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).addRaftVoter)},
		{kmsg.RemoveRaftVoter, 0, 0, both, smallFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).removeRaftVoter)},
		{kmsg.UnregisterBroker, 0, 0, both, smallFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).unregisterBroker)},
		{kmsg.UnregisterController, 0, 0, both, smallFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).unregisterController)},
		{kmsg.UpdateFeatures, 0, 2, both, smallFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).updateFeatures)},

		{kmsg.DescribeACLs, 0, 3, both, smallFrame, rule{auth.Describe, auth.Cluster}, inTurn(handleChecked(checkDescribeACLs, (*Service).describeACLs))},
		{kmsg.CreateACLs, 0, 3, both, listFrame, rule{auth.Alter, auth.Cluster}, handleChecked(checkCreateACLs, (*Service).createACLs)},
		{kmsg.DeleteACLs, 0, 3, both, listFrame, rule{auth.Alter, auth.Cluster}, handleChecked(checkDeleteACLs, (*Service).deleteACLs)},
		{kmsg.DescribeUserSCRAMCredentials, 0, 0, both, listFrame, rule{auth.Describe, auth.Cluster}, handle((*Service).describeUserScramCredentials)},
		{kmsg.AlterUserSCRAMCredentials, 0, 0, both, listFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).alterUserScramCredentials)},
		{kmsg.DescribeClientQuotas, 0, 1, brokers, smallFrame, rule{auth.DescribeConfigs, auth.Cluster}, handle((*Service).describeClientQuotas)},
		{kmsg.AlterClientQuotas, 0, 1, both, listFrame, rule{auth.AlterConfigs, auth.Cluster}, handle((*Service).alterClientQuotas)},

		{private.ListDisks, 0, 0, brokers, smallFrame, rule{auth.Describe, auth.Cluster}, handle((*Service).listDisks)},
		{private.ReadmitDisk, 0, 0, brokers, smallFrame, rule{auth.Alter, auth.Cluster}, handle((*Service).readmitDisk)},
		{private.ListClients, 0, 0, brokers, smallFrame, rule{auth.Describe, auth.Cluster}, handle((*Service).listClients)},
		{private.ListRebalances, 0, 0, brokers, smallFrame, rule{auth.Describe, auth.Group}, handle((*Service).listRebalances)},
		{private.DescribeTraffic, 0, 0, brokers, smallFrame, rule{auth.Describe, auth.Topic}, handle((*Service).describeTraffic)},
	}
}

// spec is one API's row in the table.
type spec struct {
	key            kmsg.Key
	oldest, newest int16
	listeners      listenerKinds
	frameLimit     int
	rule           rule
	handler        handler
}

func (api spec) name() string { return private.NameForKey(api.key) }

// listenerKinds is a set of the kinds of listener.
type listenerKinds uint8

const (
	// brokers are the listeners that clients produce and consume through.
	brokers listenerKinds = 1 << iota
	// controllers are those in controller.listener.names, which only tools use.
	controllers

	both = brokers | controllers
)

// Frame limits. socket.request.max.bytes caps them all.
const (
	// smallFrame is for requests of a fixed shape.
	smallFrame = 128 << 10
	// listFrame is for requests that list topics, partitions or settings. It
	// holds a Fetch of 100,000 partitions.
	listFrame = 4 << 20
	// recordsFrame is for requests that carry records.
	recordsFrame = math.MaxInt32
)

// rule is the right that an API needs on each resource that a request names.
// Its handler applies it with Request.Authorize. An API that is open to all
// has the zero rule.
type rule struct {
	operation auth.Operation
	kind      auth.Kind
}
