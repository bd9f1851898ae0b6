package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	activeProducer     = kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	partitionProducers = kmsg.DescribeProducersResponseTopicPartition
)

func (c *client) describeProducers(topics ...kmsg.DescribeProducersRequestTopic) *kmsg.DescribeProducersResponse {
	c.Helper()
	return call[*kmsg.DescribeProducersResponse](c, 0, &kmsg.DescribeProducersRequest{Topics: topics})
}

func (c *client) producersOf(p partition) []activeProducer {
	c.Helper()
	resp := c.describeProducers(kmsg.DescribeProducersRequestTopic{Topic: p.name, Partitions: list(p.index)})
	result := only(c, only(c, resp.Topics).Partitions)
	require(c, "DescribeProducers error", result.ErrorCode, none)
	return result.ActiveProducers
}

func (p producer) active(lastSequence int32, lastTimestamp int64) activeProducer {
	return activeProducer{
		ProducerID: p.id, ProducerEpoch: int32(p.epoch), LastSequence: lastSequence, LastTimestamp: lastTimestamp,
		CoordinatorEpoch: -1, CurrentTxnStartOffset: -1,
	}
}

func TestDescribeProducersShowsEachProducersLastBatch(t *testing.T) {
	c := begin(t)
	known, steady, bumped, wrapped := c.newTopic(2), c.newProducer(), c.newProducer(), c.newProducer()
	p := known.partition(0)
	c.append(p, counted(1), stamped(t0+50).from(steady, 0), stamped(t0+9, t0+2).from(steady, 1), counted(5).from(bumped, 0))
	bumped.epoch = 4
	c.append(p, stamped(t0+3).from(bumped, 0), counted(3).from(wrapped, math.MaxInt32))

	expectAnyOrder(c, c.describeProducers(kmsg.DescribeProducersRequestTopic{Topic: known.name, Partitions: []int32{0, 1}}),
		&kmsg.DescribeProducersResponse{Topics: []kmsg.DescribeProducersResponseTopic{{Topic: known.name, Partitions: []partitionProducers{
			{Partition: 0, ActiveProducers: list(steady.active(2, t0+9), bumped.active(0, t0+3), wrapped.active(1, t0))},
			{Partition: 1},
		}}}})
}

func TestDescribeProducersShowsNoProducerWhoseBatchWasRefused(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.expectProduce(p, stamped(math.MaxInt64).from(c.newProducer(), 0), refusedByLog(invalidTimestamp, 0))
	equal(c, "producers", c.producersOf(p), nil)
}

func TestDescribeProducersEchoesTheRequestAndCreatesNothing(t *testing.T) {
	c := begin(t)
	known, missing := c.newTopic(1), freshName()
	resp := c.describeProducers([]kmsg.DescribeProducersRequestTopic{
		{Topic: missing, Partitions: []int32{0}},
		{Topic: known.name, Partitions: []int32{1, 0, -1, 0}},
		{Topic: "..", Partitions: []int32{3}},
		{Topic: known.name},
	}...)
	expect(c, resp, &kmsg.DescribeProducersResponse{Topics: []kmsg.DescribeProducersResponseTopic{
		{Topic: missing, Partitions: []partitionProducers{{ErrorCode: unknownTopicOrPartition}}},
		{Topic: known.name, Partitions: []partitionProducers{
			{Partition: 1, ErrorCode: unknownTopicOrPartition}, {}, {Partition: -1, ErrorCode: unknownTopicOrPartition}, {},
		}},
		{Topic: "..", Partitions: []partitionProducers{{Partition: 3, ErrorCode: invalidTopic}}},
		{Topic: known.name},
	}})
	c.settle()
	equal(c, "the unknown topic exists", c.exists(missing), false)
}
