package conformance

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	newTopicSpec = kmsg.CreateTopicsRequestTopic
	placement    = kmsg.CreateTopicsRequestTopicReplicaAssignment
)

// splitSetting parses key=value. A bare key has a null value.
func splitSetting(setting string) (string, *string) {
	if key, value, ok := strings.Cut(setting, "="); ok {
		return key, &value
	}
	return setting, nil
}

func creation(name string, partitions int32, replicas int16, settings ...string) newTopicSpec {
	spec := newTopicSpec{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, setting := range settings {
		key, value := splitSetting(setting)
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	}
	return spec
}

func placed(spec newTopicSpec, placements ...placement) newTopicSpec {
	spec.ReplicaAssignment = placements
	return spec
}

func on(index int32, replicas ...int32) placement {
	return placement{Partition: index, Replicas: replicas}
}

func createTopicsRequest(specs ...newTopicSpec) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: specs, TimeoutMillis: int32(patience.Milliseconds())}
}

func (c *client) createTopics(v int16, specs ...newTopicSpec) *kmsg.CreateTopicsResponse {
	c.Helper()
	return call[*kmsg.CreateTopicsResponse](c, v, createTopicsRequest(specs...))
}

func (c *client) validateTopic(v int16, spec newTopicSpec) kmsg.CreateTopicsResponseTopic {
	c.Helper()
	req := createTopicsRequest(spec)
	req.ValidateOnly = true
	return only(c, call[*kmsg.CreateTopicsResponse](c, v, req).Topics)
}

func notCreated(name string, code int16) kmsg.CreateTopicsResponseTopic {
	return kmsg.CreateTopicsResponseTopic{
		Topic: name, ErrorCode: code, NumPartitions: -1, ReplicationFactor: -1, Configs: []kmsg.CreateTopicsResponseTopicConfig{},
	}
}

func TestCreateTopicsReturnsTheTopicWithAllItsSettings(t *testing.T) {
	begin(t).eachVersion(kmsg.CreateTopics, func(c *client, v int16) {
		name := freshName()
		resp := c.createTopics(v, creation(name, 3, 1, "retention.ms=-1", "cleanup.policy=compact,delete"))
		c.awaitPartitions(topic{name: name}, 3)
		described := c.describe(name)
		c.expectPlaced(topic{name, described.TopicID}, 3, 1)
		equal(c, "overrides", c.overrides(topicResource(name)), settings{"retention.ms": "-1", "cleanup.policy": "compact,delete"})

		want := kmsg.CreateTopicsResponseTopic{Topic: name, TopicID: described.TopicID, NumPartitions: 3, ReplicationFactor: 1}
		for _, s := range c.configsOf(topicResource(name)) {
			want.Configs = append(want.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.Name, Value: s.Value, Source: int8(s.Source)})
		}
		expect(c, resp, &kmsg.CreateTopicsResponse{Topics: list(want)})
	})
}

func TestCreateTopicsAccepts(t *testing.T) {
	c := begin(t)
	long := freshName()
	for name, test := range map[string]struct {
		spec       newTopicSpec
		partitions int32
	}{
		"the broker's defaults":  {creation(freshName(), -1, -1), 1},
		"placement in any order": {placed(creation(freshName(), -1, -1), on(1, nodeID), on(0, nodeID)), 2},
		"the longest name":       {creation(long+strings.Repeat("x", 249-len(long)), 1, 1), 1},
		"every legal character":  {creation("..._-azAZ09"+freshName(), 1, 1), 1},
		"two underscores":        {creation("__"+freshName(), 1, 1), 1},
		"a name like a log's":    {creation(freshName()+"-0", 1, 1), 1},
		"a repeated setting":     {creation(freshName(), 1, 1, "retention.ms=soon", "retention.ms=-1"), 1},
	} {
		c.run(name, func(c *client) {
			result := only(c, c.createTopics(newest(kmsg.CreateTopics), test.spec).Topics)
			require(c, "error", result.ErrorCode, none)
			replicas := 1
			if test.spec.ReplicationFactor == -1 && test.spec.ReplicaAssignment == nil {
				replicas = c.defaultReplicas()
			}
			equal(c, "partitions and replicas", list(result.NumPartitions, int32(result.ReplicationFactor)), list(test.partitions, int32(replicas)))
			created := topic{test.spec.Topic, result.TopicID}
			c.awaitPartitions(created, test.partitions)
			c.expectPlaced(created, test.partitions, replicas)
			c.atLeader(created.partition(0)).expectProduce(created.partition(0), counted(1), appendedAt(0))
			c.remove(created)
		})
	}
}

func TestCreateTopicsRefuses(t *testing.T) {
	c := begin(t)
	name, existing := freshName(), c.newTopic(1).name
	dotted := c.newTopicNamed(freshName()+".x", 1).name
	unsized, tooMany := creation(name, -1, -1), int16(len(c.node.addrs)+1)
	type refusal struct {
		spec newTopicSpec
		want int16
	}
	tests := map[string]refusal{
		"an existing topic":            {creation(existing, 1, 1), topicAlreadyExists},
		"an existing topic first":      {creation(existing, 0, 0, "nonsense=1"), topicAlreadyExists},
		"an existing topic with a dot": {creation(dotted, 1, 1), topicAlreadyExists},
		"an underscore for a dot":      {creation(strings.ReplaceAll(dotted, ".", "_"), 1, 1), invalidTopic},
		"the metadata log":             {creation("__cluster_metadata", 1, 1), invalidRequest},
		"the name before the settings": {creation("..", 0, 0, "nonsense=1"), invalidTopic},
		"settings before counts":       {creation(name, 0, 0, "nonsense=1"), invalidConfig},
		"a null setting":               {creation(name, 1, 1, "retention.ms"), invalidConfig},
		"no partitions":                {creation(name, 0, 1), invalidPartitions},
		"negative partitions":          {creation(name, -2, 1), invalidPartitions},
		"no replicas first":            {creation(name, 0, 0), invalidReplicationFactor},
		"negative replicas":            {creation(name, 1, -2), invalidReplicationFactor},
		"more replicas than brokers":   {creation(name, 1, tooMany), invalidReplicationFactor},
		"partitions before brokers":    {creation(name, 0, tooMany), invalidPartitions},
		"over 10,000 partitions":       {creation(name, 10_001, 1), policyViolation},
		"two billion partitions":       {creation(name, math.MaxInt32, 1), policyViolation},
		"placement and partitions":     {placed(creation(name, 1, -1), on(0, nodeID)), invalidRequest},
		"placement and replicas":       {placed(creation(name, -1, 1), on(0, nodeID)), invalidRequest},
		"placement on no broker":       {placed(unsized, on(0)), invalidReplicaAssignment},
		"placement on an unknown one":  {placed(unsized, on(0, 7)), invalidReplicaAssignment},
		"placement on one twice":       {placed(unsized, on(0, nodeID, nodeID)), invalidReplicaAssignment},
		"a partition placed twice":     {placed(unsized, on(0, nodeID), on(0, nodeID)), invalidReplicaAssignment},
		"placement with a gap":         {placed(unsized, on(0, nodeID), on(2, nodeID)), invalidReplicaAssignment},
		"placement below zero":         {placed(unsized, on(-1, nodeID)), invalidReplicaAssignment},
	}
	for i, illegal := range illegalNames() {
		tests[fmt.Sprintf("illegal name %d", i)] = refusal{creation(illegal, 1, 1), invalidTopic}
	}
	for what, test := range tests {
		c.run(what, func(c *client) {
			for _, v := range list(2, newest(kmsg.CreateTopics)) {
				resp := c.createTopics(v, test.spec)
				c.explained(only(c, resp.Topics).ErrorMessage)
				expect(c, resp, &kmsg.CreateTopicsResponse{Topics: list(notCreated(test.spec.Topic, test.want))})
				equal(c, "error when validating", c.validateTopic(v, test.spec).ErrorCode, test.want)
			}
		})
	}
	c.settle()
	equal(c, "the refused topic exists", c.exists(name), false)
}

func TestCreateTopicsAnswersEachNameOnceAndOnItsOwn(t *testing.T) {
	begin(t).eachVersion(kmsg.CreateTopics, func(c *client, v int16) {
		good, bad, twice := freshName(), freshName(), freshName()
		resp := c.createTopics(v, creation(twice, 1, 1), creation(bad, 0, 1), creation(good, 1, 1), creation(twice, 2, 1))
		codes := map[string][]int16{}
		for _, result := range resp.Topics {
			codes[result.Topic] = append(codes[result.Topic], result.ErrorCode)
		}
		equal(c, "errors", codes, map[string][]int16{good: {none}, bad: {invalidPartitions}, twice: {invalidRequest}})
		c.awaitPartitions(topic{name: good}, 1)
		equal(c, "the repeated topic exists", c.exists(twice), false)
	})
}

func TestCreateTopicsLimitsThePartitionsOfAWholeRequest(t *testing.T) {
	c := begin(t)
	a, b := freshName(), freshName()
	expectAnyOrder(c, c.createTopics(newest(kmsg.CreateTopics), creation(a, 1, 1), creation(b, 10_000, 1)),
		&kmsg.CreateTopicsResponse{Topics: list(notCreated(a, policyViolation), notCreated(b, policyViolation))})
}

func TestCreateTopicsAtExactlyThePartitionLimit(t *testing.T) {
	c := beginAlone(t, settings{})
	result := only(c, c.createTopics(newest(kmsg.CreateTopics), creation(freshName(), 10_000, 1)).Topics)
	equal(c, "error", result.ErrorCode, differs[int16]("partition-limit", none, policyViolation))
}

func TestCreateTopicsOnlyValidatesOnRequest(t *testing.T) {
	c := begin(t)
	name := freshName()
	c.eachVersionFrom(kmsg.CreateTopics, 1, func(c *client, v int16) {
		result := c.validateTopic(v, creation(name, 4, -1, "retention.ms=5"))
		equal(c, "error", result.ErrorCode, none)
		if v >= 5 {
			equal(c, "partitions and replicas", list(result.NumPartitions, int32(result.ReplicationFactor)), list(4, int32(c.defaultReplicas())))
			equal(c, "the setting is listed", slices.ContainsFunc(result.Configs, func(s kmsg.CreateTopicsResponseTopicConfig) bool {
				return s.Name == "retention.ms" && *s.Value == "5"
			}), true)
		}
	})
	c.settle()
	equal(c, "the topic exists", c.exists(name), false)
}

func TestOneOfSeveralConcurrentCreationsWins(t *testing.T) {
	c := begin(t)
	name, rivals := freshName(), list(c.another(), c.another(), c.another())
	for _, rival := range rivals {
		rival.send(newest(kmsg.CreateTopics), createTopicsRequest(creation(name, 1, 1)))
	}
	var codes []int16
	for _, rival := range rivals {
		codes = append(codes, only(c, receive[*kmsg.CreateTopicsResponse](rival).Topics).ErrorCode)
	}
	slices.Sort(codes)
	equal(c, "errors", codes, []int16{none, topicAlreadyExists, topicAlreadyExists})
}

func TestChangesToTopicsTimeOutWhenGivenNoTime(t *testing.T) {
	c := begin(t)
	known, name := c.newTopic(1), freshName()
	for _, millis := range []int32{0, -1} {
		expect(c, call[*kmsg.CreateTopicsResponse](c, 5, &kmsg.CreateTopicsRequest{TimeoutMillis: millis, Topics: list(creation(name, 1, 1))}),
			&kmsg.CreateTopicsResponse{Topics: list(notCreated(name, requestTimedOut))})
		expect(c, call[*kmsg.CreatePartitionsResponse](c, 3, &kmsg.CreatePartitionsRequest{TimeoutMillis: millis, Topics: list(known.growTo(2))}),
			&kmsg.CreatePartitionsResponse{Topics: list(grown{Topic: known.name, ErrorCode: requestTimedOut})})
		expect(c, call[*kmsg.DeleteTopicsResponse](c, 5, &kmsg.DeleteTopicsRequest{TimeoutMillis: millis, TopicNames: list(known.name)}),
			&kmsg.DeleteTopicsResponse{Topics: list(deleted{Topic: &known.name, ErrorCode: requestTimedOut})})
	}
	c.settle()
	equal(c, "the new topic exists", c.exists(name), false)
	equal(c, "the old topic", c.describe(known.name), known.metadata(1))
}
