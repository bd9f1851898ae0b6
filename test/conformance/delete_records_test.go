package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type trimmed = kmsg.DeleteRecordsResponseTopicPartition

func (p partition) before(offset int64) kmsg.DeleteRecordsRequestTopic {
	return kmsg.DeleteRecordsRequestTopic{Topic: p.name, Partitions: list(kmsg.DeleteRecordsRequestTopicPartition{Partition: p.index, Offset: offset})}
}

func (c *client) deleteRecords(v int16, entries ...kmsg.DeleteRecordsRequestTopic) *kmsg.DeleteRecordsResponse {
	c.Helper()
	return call[*kmsg.DeleteRecordsResponse](c, v, &kmsg.DeleteRecordsRequest{Topics: entries, TimeoutMillis: int32(patience.Milliseconds())})
}

func (c *client) expectTrim(v int16, p partition, before int64, code int16, lowWatermark int64) {
	c.Helper()
	expect(c, c.deleteRecords(v, p.before(before)), &kmsg.DeleteRecordsResponse{Topics: []kmsg.DeleteRecordsResponseTopic{
		{Topic: p.name, Partitions: list(trimmed{Partition: p.index, ErrorCode: code, LowWatermark: lowWatermark})},
	}})
}

// trim moves the start of the log up to offset.
func (c *client) trim(p partition, offset int64) {
	c.Helper()
	c.expectTrim(newest(kmsg.DeleteRecords), p, offset, none, offset)
}

func TestDeleteRecordsMovesTheLogStartOnlyForward(t *testing.T) {
	begin(t).eachVersion(kmsg.DeleteRecords, func(c *client, v int16) {
		p := c.newPartition()
		c.expectTrim(v, p, 0, none, 0)
		c.expectTrim(v, p, -1, none, 0)
		c.append(p, counted(5))
		for _, outside := range []int64{6, math.MaxInt64, -2, math.MinInt64} {
			c.expectTrim(v, p, outside, offsetOutOfRange, -1)
		}
		c.expectTrim(v, p, 3, none, 3)
		c.expectTrim(v, p, 1, none, 3)
		c.expectTrim(v, p, -1, none, 5)
		equal(c, "start and end", list(c.startOffset(p), c.endOffset(p)), []int64{5, 5})
	})
}

func TestDeletedRecordsAreOutOfRange(t *testing.T) {
	c := begin(t)
	p, v := c.newPartition(), newest(kmsg.Fetch)
	stored := c.append(p, counted(2), counted(3))
	c.trim(p, 3)
	equal(c, "fetch before the start", c.fetchOne(v, p.at(2)), p.notFetched(offsetOutOfRange))

	whole := p.fetched(5, stored[1])
	whole.LogStartOffset = 3
	equal(c, "fetch at a start within a batch", c.fetchOne(v, p.at(3)), whole)

	next := appendedAt(5)
	next.LogStartOffset = 3
	c.expectProduce(p, counted(1), next)
}

func TestDeleteRecordsIsRefusedOnlyWhereThePolicyIsJustCompaction(t *testing.T) {
	c := begin(t)
	v := newest(kmsg.DeleteRecords)
	compacted := c.newPartition("cleanup.policy=compact")
	c.expectTrim(v, compacted, 0, policyViolation, -1)
	c.expectTrim(v, compacted, 99, policyViolation, -1)
	for _, policy := range list("compact,delete", "") {
		p := c.newPartition("cleanup.policy=" + policy)
		c.append(p, counted(2))
		c.expectTrim(v, p, 1, none, 1)
	}
}

func TestDeleteRecordsAnswersEachPartitionOnceByItsLastEntry(t *testing.T) {
	begin(t).eachVersion(kmsg.DeleteRecords, func(c *client, v int16) {
		known, missing := c.newTopic(2), missingTopic()
		c.append(known.partition(0), counted(5))
		resp := c.deleteRecords(v, known.partition(0).before(4), missing.partition(0).before(0), known.partition(1).before(1),
			known.partition(2).before(0), known.partition(0).before(2), kmsg.DeleteRecordsRequestTopic{Topic: "empty"})
		expectAnyOrder(c, resp, &kmsg.DeleteRecordsResponse{Topics: []kmsg.DeleteRecordsResponseTopic{
			{Topic: known.name, Partitions: []trimmed{
				{Partition: 0, LowWatermark: 2},
				{Partition: 1, LowWatermark: -1, ErrorCode: offsetOutOfRange},
				{Partition: 2, LowWatermark: -1, ErrorCode: unknownTopicOrPartition},
			}},
			{Topic: missing.name, Partitions: []trimmed{{LowWatermark: -1, ErrorCode: unknownTopicOrPartition}}},
		}})
	})
}
