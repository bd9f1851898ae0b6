package conformance

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type versionRange struct{ oldest, newest int16 }

// served is the versions at which the broker under test answers each API.
func served() map[kmsg.Key]versionRange {
	droppedBelow := func(oldest int16) int16 { return differs("dropped-versions", 0, oldest) }
	return map[kmsg.Key]versionRange{
		kmsg.Produce:                    {3, 13},
		kmsg.Fetch:                      {4, 18},
		kmsg.ListOffsets:                {droppedBelow(1), 11},
		kmsg.Metadata:                   {0, 13},
		kmsg.OffsetCommit:               {droppedBelow(2), 10},
		kmsg.OffsetFetch:                {droppedBelow(1), 10},
		kmsg.FindCoordinator:            {0, 6},
		kmsg.JoinGroup:                  {0, 9},
		kmsg.Heartbeat:                  {0, 4},
		kmsg.LeaveGroup:                 {0, 5},
		kmsg.SyncGroup:                  {0, 5},
		kmsg.DescribeGroups:             {0, 6},
		kmsg.ListGroups:                 {0, 5},
		kmsg.SASLHandshake:              {0, 1},
		kmsg.SASLAuthenticate:           {0, 2},
		kmsg.ApiVersions:                {0, 5},
		kmsg.CreateTopics:               {droppedBelow(2), 7},
		kmsg.DeleteTopics:               {droppedBelow(1), 6},
		kmsg.DeleteRecords:              {0, 2},
		kmsg.InitProducerID:             {0, 5},
		kmsg.OffsetForLeaderEpoch:       {droppedBelow(2), 4},
		kmsg.AddPartitionsToTxn:         {0, 5},
		kmsg.AddOffsetsToTxn:            {0, 4},
		kmsg.EndTxn:                     {0, 5},
		kmsg.WriteTxnMarkers:            {droppedBelow(1), 2},
		kmsg.TxnOffsetCommit:            {0, 6},
		kmsg.DescribeTransactions:       {0, 0},
		kmsg.ListTransactions:           {0, 2},
		kmsg.DescribeConfigs:            {droppedBelow(1), 4},
		kmsg.AlterConfigs:               {0, 2},
		kmsg.AlterReplicaLogDirs:        {droppedBelow(1), 2},
		kmsg.DescribeLogDirs:            {droppedBelow(1), 5},
		kmsg.CreatePartitions:           {0, 3},
		kmsg.DeleteGroups:               {0, 3},
		kmsg.IncrementalAlterConfigs:    {0, 1},
		kmsg.ElectLeaders:               {0, 2},
		kmsg.AlterPartitionAssignments:  {0, 1},
		kmsg.ListPartitionReassignments: {0, 0},
		kmsg.DescribeQuorum:             {0, 2},
		kmsg.UpdateFeatures:             {0, 2},
		kmsg.UnregisterBroker:           {0, 0},
		kmsg.UnregisterController:       {0, 0},
		kmsg.AddRaftVoter:               {0, 1},
		kmsg.RemoveRaftVoter:            {0, 0},
		kmsg.OffsetDelete:               {0, 0},
		kmsg.DescribeCluster:            {0, 2},
		kmsg.DescribeProducers:          {0, 0},
		kmsg.ConsumerGroupHeartbeat:     {0, 1},
		kmsg.ConsumerGroupDescribe:      {0, 1},
		kmsg.ListConfigResources:        {0, 1},
		kmsg.DescribeTopicPartitions:    {0, 0},

		kmsg.DescribeACLs:                 {droppedBelow(1), 3},
		kmsg.CreateACLs:                   {droppedBelow(1), 3},
		kmsg.DeleteACLs:                   {droppedBelow(1), 3},
		kmsg.DescribeClientQuotas:         {0, 1},
		kmsg.AlterClientQuotas:            {0, 1},
		kmsg.DescribeUserSCRAMCredentials: {0, 0},
		kmsg.AlterUserSCRAMCredentials:    {0, 0},
	}
}

func newest(api kmsg.Key) int16 { return served()[api].newest }

// servedAPIs is the keys of served, in order.
func servedAPIs() []kmsg.Key { return slices.Sorted(maps.Keys(served())) }

func apiVersionsRequest() *kmsg.ApiVersionsRequest {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "conformance", "1.0"
	return req
}

func (c *client) apiVersions(v int16, req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	c.Helper()
	return call[*kmsg.ApiVersionsResponse](c, v, req)
}

func apiVersionsFailure(code int16, keys ...kmsg.ApiVersionsResponseApiKey) *kmsg.ApiVersionsResponse {
	return &kmsg.ApiVersionsResponse{ErrorCode: code, ApiKeys: keys, FinalizedFeaturesEpoch: -1}
}

func TestApiVersionsAdvertisesTheServedVersions(t *testing.T) {
	want := served()
	want[kmsg.Produce] = versionRange{0, want[kmsg.Produce].newest} // Or older librdkafka stops compressing.
	begin(t).eachVersion(kmsg.ApiVersions, func(c *client, v int16) {
		resp := c.apiVersions(v, apiVersionsRequest())
		equal(c, "error", resp.ErrorCode, none)
		got, others := map[kmsg.Key]versionRange{}, false
		for _, k := range resp.ApiKeys {
			if _, ok := want[kmsg.Key(k.ApiKey)]; ok {
				got[kmsg.Key(k.ApiKey)] = versionRange{k.MinVersion, k.MaxVersion}
			} else {
				others = true
			}
		}
		equal(c, "versions", got, want)
		equal(c, "other APIs are advertised", others, differs("unserved-apis", false, true))
	})
}

func TestApiVersionsReportsTheFeaturesOfKafka44(t *testing.T) {
	const feature, oldestLevel, level = "metadata.version", 7, 33
	const transactions = "transaction.version" // Clients choose their protocol by it.
	begin(t).eachVersionFrom(kmsg.ApiVersions, 3, func(c *client, v int16) {
		resp := c.apiVersions(v, apiVersionsRequest())
		supported, finalized := map[string]versionRange{}, map[string]versionRange{}
		for _, f := range resp.SupportedFeatures {
			supported[f.Name] = versionRange{f.MinVersion, f.MaxVersion}
			if v < 4 && f.MinVersion == 0 {
				c.Errorf("feature %q starts at level 0, on which clients below v4 fail", f.Name)
			}
		}
		for _, f := range resp.FinalizedFeatures {
			finalized[f.Name] = versionRange{f.MinVersionLevel, f.MaxVersionLevel}
		}
		equal(c, "supported levels", supported[feature], versionRange{oldestLevel, level})
		equal(c, "finalized level", finalized[feature], versionRange{level, level})
		if v >= 4 {
			equal(c, "supported levels of transactions", supported[transactions], versionRange{0, 2})
		}
		equal(c, "finalized level of transactions", finalized[transactions], versionRange{2, 2})
		equal(c, "the features have an epoch", resp.FinalizedFeaturesEpoch >= 0, true)
		equal(c, "ZooKeeper migration", resp.ZkMigrationReady, false)
	})
}

func TestApiVersionsFromTheFutureIsAnsweredInVersion0(t *testing.T) {
	c := begin(t)
	ours := newest(kmsg.ApiVersions)
	for _, v := range []int16{ours + 1, 32767} {
		c.run(fmt.Sprintf("v%d", v), func(c *client) {
			// A v0 request is a bare header; this one goes on with empty tags and a body that no version can parse.
			request := resized(append(c.prepare(0, apiVersionsRequest()), 0, 0xff, 0xff, 0xff))
			binary.BigEndian.PutUint16(request[6:], uint16(v))
			c.write(request)
			expect(c, receive[*kmsg.ApiVersionsResponse](c),
				apiVersionsFailure(unsupportedVersion, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(kmsg.ApiVersions), MaxVersion: ours}))
			c.expectOpen()
		})
	}
}

func TestApiVersionsChecksTheClientSoftware(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.ApiVersions, 3, func(c *client, v int16) {
		for text, valid := range map[string]bool{
			"a": true, "7": true, "Kafka-Client.1": true,
			"": false, "-a": false, "a.": false, "a b": false, "a_b": false, "é": false,
		} {
			name, version := apiVersionsRequest(), apiVersionsRequest()
			name.ClientSoftwareName, version.ClientSoftwareVersion = text, text
			for _, req := range list(name, version) {
				if resp := c.apiVersions(v, req); valid {
					equal(c, "error for "+text, resp.ErrorCode, none)
				} else {
					expect(c, resp, apiVersionsFailure(invalidRequest))
				}
			}
		}
	})
}

func TestApiVersionsChecksWhomTheClientMeantToReach(t *testing.T) {
	c := begin(t)
	cluster := c.clusterID()
	for name, test := range map[string]struct {
		cluster *string
		node    int32
		want    int16
	}{
		"this node":       {&cluster, nodeID, none},
		"another node":    {&cluster, nodeID + 1, rebootstrapRequired},
		"another cluster": {new("elsewhere"), nodeID, rebootstrapRequired},
		"only a cluster":  {&cluster, -1, invalidRequest},
		"only a node":     {nil, nodeID, invalidRequest},
	} {
		c.run(name, func(c *client) {
			req := apiVersionsRequest()
			req.ClusterID, req.NodeID = test.cluster, test.node
			if resp := c.apiVersions(5, req); test.want == none {
				equal(c, "error", resp.ErrorCode, none)
			} else {
				expect(c, resp, apiVersionsFailure(test.want))
			}
		})
	}
}
