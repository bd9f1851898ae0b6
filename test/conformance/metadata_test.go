package conformance

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Authorized operations, as bits: with no authorizer, all that apply to the resource.
const (
	notAsked          = math.MinInt32
	topicOperations   = 1<<3 | 1<<4 | 1<<5 | 1<<6 | 1<<7 | 1<<8 | 1<<10 | 1<<11
	clusterOperations = 1<<5 | 1<<7 | 1<<8 | 1<<9 | 1<<10 | 1<<11 | 1<<12
)

// metadataRequest names topics, and allows no creation where the version has a say.
func metadataRequest(names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func creating(req *kmsg.MetadataRequest) *kmsg.MetadataRequest {
	req.AllowAutoTopicCreation = true
	return req
}

// metadata sorts the brokers. Any of them may be named as the controller, since each
// takes admin requests, so a listed one is replaced with the client's own.
func (c *client) metadata(v int16, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	c.Helper()
	resp := call[*kmsg.MetadataResponse](c, v, req)
	slices.SortFunc(resp.Brokers, func(a, b kmsg.MetadataResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	if slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == resp.ControllerID }) {
		resp.ControllerID = c.node.id
	}
	return resp
}

func (c *client) metadataResponse(topics ...kmsg.MetadataResponseTopic) *kmsg.MetadataResponse {
	c.Helper()
	resp := &kmsg.MetadataResponse{ClusterID: new(c.clusterID()), ControllerID: c.node.id, Topics: topics, AuthorizedOperations: notAsked}
	for _, id := range c.node.ids() {
		resp.Brokers = append(resp.Brokers, c.advertised(id))
	}
	return resp
}

// metadata describes a topic that newTopic made on the node that a test begins on.
func (t topic) metadata(partitions int32) kmsg.MetadataResponseTopic {
	described := kmsg.MetadataResponseTopic{Topic: &t.name, TopicID: t.id, AuthorizedOperations: notAsked}
	for i := range partitions {
		described.Partitions = append(described.Partitions,
			kmsg.MetadataResponseTopicPartition{Partition: i, Leader: nodeID, Replicas: idsUpTo(*nodesFlag), ISR: idsUpTo(*nodesFlag)})
	}
	return described
}

// expectPlaced checks the metadata of a topic whose replicas the broker chose, in whole or in part.
func (c *client) expectPlaced(t topic, partitions int32, replicas int) {
	c.Helper()
	got, want := c.describe(t.name), t.metadata(partitions)
	require(c, "partitions", len(got.Partitions), len(want.Partitions))
	for i, p := range got.Partitions {
		require(c, "replicas, and distinct ones", list(len(p.Replicas), len(slices.Compact(sorted(p.Replicas)))), list(replicas, replicas))
		want.Partitions[i].Leader, want.Partitions[i].Replicas, want.Partitions[i].ISR = p.Replicas[0], p.Replicas, p.Replicas
	}
	equal(c, "metadata", got, want)
}

// defaultReplicas is how many replicas a topic gets that asks for no number.
func (c *client) defaultReplicas() int { return differs("default-replicas", len(c.node.addrs), 1) }

func noMetadata(name string, code int16) kmsg.MetadataResponseTopic {
	return kmsg.MetadataResponseTopic{Topic: &name, ErrorCode: code, AuthorizedOperations: notAsked}
}

func TestMetadataDescribesTheNodesAndEachNamedTopicOnce(t *testing.T) {
	c := begin(t)
	a, b := c.newTopic(3), c.newTopic(1)
	c.eachVersion(kmsg.Metadata, func(c *client, v int16) {
		expect(c, c.metadata(v, metadataRequest(a.name)), c.metadataResponse(a.metadata(3)))
		expectAnyOrder(c, c.metadata(v, metadataRequest(a.name, b.name, a.name)), c.metadataResponse(a.metadata(3), b.metadata(1)))
	})
}

func TestMetadataListsAllTopicsForNullAndNoneForEmpty(t *testing.T) {
	c := begin(t)
	ours := c.newTopic(2)
	c.eachVersion(kmsg.Metadata, func(c *client, v int16) {
		req := metadataRequest() // Version 0 has no null, and takes empty for all.
		if v > 0 {
			expect(c, c.metadata(v, req), c.metadataResponse())
			req.Topics = nil
		}
		all := c.metadata(v, req)
		all.Topics = slices.DeleteFunc(all.Topics, func(t kmsg.MetadataResponseTopic) bool { return *t.Topic != ours.name })
		expect(c, all, c.metadataResponse(ours.metadata(2)))
	})
}

func TestMetadataCreatesATopicAfterAnsweringThatItIsUnknown(t *testing.T) {
	begin(t).eachVersion(kmsg.Metadata, func(c *client, v int16) {
		name := freshName()
		expect(c, c.metadata(v, creating(metadataRequest(name))), c.metadataResponse(noMetadata(name, unknownTopicOrPartition)))
		eventually(c, "the topic exists", true, func() bool { return c.exists(name) })
		c.expectPlaced(topic{name, c.describe(name).TopicID}, 1, c.defaultReplicas())
	})
}

func TestMetadataCreatesNothingUnlessAllowed(t *testing.T) {
	c := begin(t)
	name := freshName()
	c.eachVersionFrom(kmsg.Metadata, 4, func(c *client, v int16) {
		expect(c, c.metadata(v, metadataRequest(name)), c.metadataResponse(noMetadata(name, unknownTopicOrPartition)))
	})
	c.settle()
	equal(c, "the topic exists", c.exists(name), false)
}

func TestMetadataRefusesIllegalNames(t *testing.T) {
	var want []kmsg.MetadataResponseTopic
	for _, name := range illegalNames() {
		want = append(want, noMetadata(name, invalidTopic))
	}
	begin(t).eachVersion(kmsg.Metadata, func(c *client, v int16) {
		expectAnyOrder(c, c.metadata(v, metadataRequest(illegalNames()...)), c.metadataResponse(want...))
		expectAnyOrder(c, c.metadata(v, creating(metadataRequest(illegalNames()...))), c.metadataResponse(want...))
	})
}

func TestMetadataDoesNotShowTheMetadataLog(t *testing.T) {
	c := begin(t)
	equal(c, "the metadata log", c.describe("__cluster_metadata"), noMetadata("__cluster_metadata", unknownTopicOrPartition))
}

func TestClientsCannotChangeTheRecordsOfAnInternalTopic(t *testing.T) {
	const name, partitions = "__share_group_state", 50 // The one that no other test makes Kafka create.
	c := begin(t)
	c.metadata(newest(kmsg.Metadata), creating(metadataRequest(name)))
	differs("internal-topics", func() { c.newTopicNamed(name, partitions) }, func() {})() // This fails if the topic exists.
	c.awaitPartitions(topic{name: name}, partitions)
	described := c.describe(name)
	equal(c, "the topic is internal", described.IsInternal, true)

	p := topic{name, described.TopicID}.partition(0)
	c = c.atLeader(p)
	c.expectProduce(p, counted(1), refused(invalidTopic))
	c.expectTrim(newest(kmsg.DeleteRecords), p, 0, invalidTopic, -1)
	c.remove(p.topic)
}

func TestMetadataFindsTopicsByID(t *testing.T) {
	c := begin(t)
	known, other, missing := c.newTopic(2), c.newTopic(1), missingTopic()
	c.eachVersionFrom(kmsg.Metadata, 12, func(c *client, v int16) {
		// One id in the request makes the broker ignore every name.
		req := creating(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{
			{TopicID: known.id}, {TopicID: known.id, Topic: &other.name}, {TopicID: missing.id, Topic: &missing.name}, {Topic: &other.name},
		}})
		expectAnyOrder(c, c.metadata(v, req), c.metadataResponse(known.metadata(2),
			kmsg.MetadataResponseTopic{TopicID: missing.id, ErrorCode: unknownTopicID, AuthorizedOperations: notAsked}))
	})
}

func TestMetadataRefusesIDsBeforeVersion12(t *testing.T) {
	c := begin(t)
	known := c.newTopic(1)
	for _, v := range []int16{10, 11} {
		for name, asked := range map[string]kmsg.MetadataRequestTopic{"": {TopicID: known.id}, known.name: {TopicID: known.id, Topic: &known.name}} {
			want := noMetadata(name, invalidRequest)
			want.TopicID = known.id
			expect(c, c.metadata(v, &kmsg.MetadataRequest{Topics: list(asked)}),
				&kmsg.MetadataResponse{ControllerID: -1, Topics: list(want), AuthorizedOperations: notAsked})
		}
	}
}

func TestMetadataRefusesATopicWithNeitherNameNorID(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.Metadata, 10, func(c *client, v int16) {
		code := int16(invalidRequest)
		if v >= 12 {
			code = differs[int16]("clearer-errors", invalidRequest, unknownServerError)
		}
		expect(c, c.metadata(v, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{}}}),
			&kmsg.MetadataResponse{ErrorCode: code, ControllerID: -1, Topics: list(noMetadata("", code)), AuthorizedOperations: notAsked})
	})
}

func TestMetadataReportsAuthorizedOperationsOnRequest(t *testing.T) {
	c := begin(t)
	known, missing := c.newTopic(1), freshName()
	c.eachVersionFrom(kmsg.Metadata, 8, func(c *client, v int16) {
		req := metadataRequest(known.name, missing)
		req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
		want := c.metadataResponse(known.metadata(1), noMetadata(missing, unknownTopicOrPartition))
		want.AuthorizedOperations = clusterOperations
		want.Topics[0].AuthorizedOperations, want.Topics[1].AuthorizedOperations = topicOperations, topicOperations
		expectAnyOrder(c, c.metadata(v, req), want)
	})
}
