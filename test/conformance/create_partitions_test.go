package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	growth = kmsg.CreatePartitionsRequestTopic
	grown  = kmsg.CreatePartitionsResponseTopic
)

// growTo asks for count partitions in all, with the new ones on the given replicas if there are any.
func (t topic) growTo(count int32, replicas ...[]int32) growth {
	g := growth{Topic: t.name, Count: count}
	for _, r := range replicas {
		g.Assignment = append(g.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: r})
	}
	return g
}

func (c *client) createPartitions(v int16, validateOnly bool, growths ...growth) *kmsg.CreatePartitionsResponse {
	c.Helper()
	return call[*kmsg.CreatePartitionsResponse](c, v,
		&kmsg.CreatePartitionsRequest{Topics: growths, ValidateOnly: validateOnly, TimeoutMillis: int32(patience.Milliseconds())})
}

func TestCreatePartitionsAddsEmptyPartitionsWithTheTopicsSettings(t *testing.T) {
	begin(t).eachVersion(kmsg.CreatePartitions, func(c *client, v int16) {
		known := c.newTopic(1, "max.message.bytes=500")
		stored := c.append(known.partition(0), counted(1))
		done := &kmsg.CreatePartitionsResponse{Topics: list(grown{Topic: known.name})}
		expect(c, c.createPartitions(v, true, known.growTo(9)), done)
		expect(c, c.createPartitions(v, false, known.growTo(2)), done)
		expect(c, c.createPartitions(v, false, known.growTo(4, c.everyNode(), c.everyNode())), done)

		c.awaitPartitions(known, 4)
		c.expectPlaced(known, 4, len(c.node.addrs))
		equal(c, "the old partition", c.readAll(known.partition(0)), stored)
		c.expectProduce(known.partition(3), sized(501, t0), refused(messageTooLarge))
		c.expectProduce(known.partition(3), sized(500, t0), appendedAt(0))
	})
}

func TestCreatePartitionsRefuses(t *testing.T) {
	c := begin(t)
	known, here := c.newTopic(2), c.everyNode()
	unplaced := growth{Topic: known.name, Count: 3, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{}}
	for name, test := range map[string]struct {
		growth growth
		want   int16
	}{
		"an unknown topic":            {missingTopic().growTo(0), unknownTopicOrPartition},
		"an illegal name":             {topic{name: ".."}.growTo(2), unknownTopicOrPartition},
		"the same count":              {known.growTo(2), invalidPartitions},
		"a lower count":               {known.growTo(1, here), invalidPartitions},
		"a negative count":            {known.growTo(math.MinInt32), invalidPartitions},
		"over 10,000 more":            {known.growTo(10_003), policyViolation},
		"two billion partitions":      {known.growTo(math.MaxInt32), policyViolation},
		"an empty placement":          {unplaced, invalidReplicaAssignment},
		"too few placements":          {known.growTo(4, here), invalidReplicaAssignment},
		"too many placements":         {known.growTo(3, here, here), invalidReplicaAssignment},
		"placement on no broker":      {known.growTo(3, nil), invalidReplicaAssignment},
		"placement on an unknown one": {known.growTo(4, here, []int32{7}), invalidReplicaAssignment},
		"placement on one twice":      {known.growTo(3, []int32{nodeID, nodeID}), invalidReplicaAssignment},
	} {
		c.run(name, func(c *client) {
			for _, validateOnly := range list(true, false) {
				expect(c, c.createPartitions(newest(kmsg.CreatePartitions), validateOnly, test.growth),
					&kmsg.CreatePartitionsResponse{Topics: list(grown{Topic: test.growth.Topic, ErrorCode: test.want})})
			}
		})
	}
	c.settle()
	equal(c, "metadata", c.describe(known.name), known.metadata(2))
}

func TestCreatePartitionsAnswersEachNameOnceAndOnItsOwn(t *testing.T) {
	begin(t).eachVersion(kmsg.CreatePartitions, func(c *client, v int16) {
		good, twice, missing := c.newTopic(1), c.newTopic(1), missingTopic()
		expectAnyOrder(c, c.createPartitions(v, false, twice.growTo(2), missing.growTo(2), good.growTo(2), twice.growTo(3)),
			&kmsg.CreatePartitionsResponse{Topics: []grown{
				{Topic: good.name}, {Topic: twice.name, ErrorCode: invalidRequest}, {Topic: missing.name, ErrorCode: unknownTopicOrPartition},
			}})
		c.awaitPartitions(good, 2)
		equal(c, "the repeated topic", c.describe(twice.name), twice.metadata(1))
	})
}
