package conformance

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type epochEnd = kmsg.OffsetForLeaderEpochResponseTopicPartition

func (p partition) epochQuery(current, asked int32) kmsg.OffsetForLeaderEpochRequestTopic {
	return kmsg.OffsetForLeaderEpochRequestTopic{Topic: p.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{
		{Partition: p.index, CurrentLeaderEpoch: current, LeaderEpoch: asked},
	}}
}

func (c *client) offsetForLeaderEpoch(v int16, queries ...kmsg.OffsetForLeaderEpochRequestTopic) *kmsg.OffsetForLeaderEpochResponse {
	c.Helper()
	return call[*kmsg.OffsetForLeaderEpochResponse](c, v, &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: queries})
}

func (c *client) expectEpochEnd(v int16, p partition, current, asked int32, want epochEnd) {
	c.Helper()
	expect(c, c.offsetForLeaderEpoch(v, p.epochQuery(current, asked)), &kmsg.OffsetForLeaderEpochResponse{Topics: list(p.epochEntry(want))})
}

func (p partition) epochEntry(result epochEnd) kmsg.OffsetForLeaderEpochResponseTopic {
	result.Partition = p.index
	return kmsg.OffsetForLeaderEpochResponseTopic{Topic: p.name, Partitions: list(result)}
}

func endsAt(epoch int32, offset int64) epochEnd {
	return epochEnd{LeaderEpoch: epoch, EndOffset: offset}
}

func noEpochEnd(code int16) epochEnd {
	return epochEnd{ErrorCode: code, LeaderEpoch: -1, EndOffset: -1}
}

func TestOffsetForLeaderEpochEndsTheCurrentEpochAtTheEndOfTheLog(t *testing.T) {
	c := begin(t)
	empty, filled := c.newPartition(), c.newPartition()
	c.append(filled, counted(3))
	c.eachVersion(kmsg.OffsetForLeaderEpoch, func(c *client, v int16) {
		for p, end := range map[partition]int64{empty: 0, filled: 3} {
			c.expectEpochEnd(v, p, -1, 0, endsAt(0, end))
			c.expectEpochEnd(v, p, 0, 0, endsAt(0, end))
			c.expectEpochEnd(v, p, -1, -5, endsAt(-5, 0))
			for _, unknown := range []int32{-1, 1, math.MaxInt32} {
				c.expectEpochEnd(v, p, -1, unknown, noEpochEnd(none))
			}
		}
	})
}

func TestOffsetForLeaderEpochChecksTheCurrentEpoch(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersionFrom(kmsg.OffsetForLeaderEpoch, 2, func(c *client, v int16) {
		c.expectEpochEnd(v, p, 1, 0, noEpochEnd(unknownLeaderEpoch))
		c.expectEpochEnd(v, p, -2, 0, noEpochEnd(fencedLeaderEpoch))
	})
}

func TestOffsetForLeaderEpochEchoesTheRequest(t *testing.T) {
	c := begin(t)
	p, missing := c.newPartition(), missingTopic().partition(0)
	beyond, unknown := p.partition(1), noEpochEnd(unknownTopicOrPartition)
	c.eachVersion(kmsg.OffsetForLeaderEpoch, func(c *client, v int16) {
		resp := c.offsetForLeaderEpoch(v,
			missing.epochQuery(-1, 0), p.epochQuery(-1, 0), beyond.epochQuery(-1, 0), p.epochQuery(-1, 1),
			kmsg.OffsetForLeaderEpochRequestTopic{Topic: "empty"})
		expect(c, resp, &kmsg.OffsetForLeaderEpochResponse{Topics: list(
			missing.epochEntry(unknown), p.epochEntry(endsAt(0, 0)), beyond.epochEntry(unknown), p.epochEntry(noEpochEnd(none)),
			kmsg.OffsetForLeaderEpochResponseTopic{Topic: "empty"},
		)})
	})
}
