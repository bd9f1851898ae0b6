package conformance

import (
	"fmt"
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps that stand for a question.
const (
	latest                = -1
	earliest              = -2
	maxTimestamp          = -3
	earliestLocal         = -4
	latestTiered          = -5
	earliestPendingUpload = -6
)

type listed = kmsg.ListOffsetsResponseTopicPartition

func (p partition) query(timestamp int64) kmsg.ListOffsetsRequestTopic {
	return p.queryInEpoch(timestamp, -1)
}

func (p partition) queryInEpoch(timestamp int64, currentEpoch int32) kmsg.ListOffsetsRequestTopic {
	return kmsg.ListOffsetsRequestTopic{Topic: p.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
		{Partition: p.index, Timestamp: timestamp, CurrentLeaderEpoch: currentEpoch, MaxNumOffsets: 1},
	}}
}

func listOffsetsRequest(queries ...kmsg.ListOffsetsRequestTopic) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: queries}
}

func (c *client) listOffsets(v int16, queries ...kmsg.ListOffsetsRequestTopic) *kmsg.ListOffsetsResponse {
	c.Helper()
	return call[*kmsg.ListOffsetsResponse](c, v, listOffsetsRequest(queries...))
}

func (c *client) lookUp(p partition, timestamp int64) listed {
	c.Helper()
	return only(c, only(c, c.listOffsets(newest(kmsg.ListOffsets), p.query(timestamp)).Topics).Partitions)
}

// found is an offset in leader epoch 0.
func found(offset, timestamp int64) listed { return listed{Offset: offset, Timestamp: timestamp} }

func notFound(code int16) listed {
	return listed{ErrorCode: code, Offset: -1, Timestamp: -1, LeaderEpoch: -1}
}

// listed is a response's entry with the results of the given partitions.
func (t topic) listed(results map[int32]listed) kmsg.ListOffsetsResponseTopic {
	entry := kmsg.ListOffsetsResponseTopic{Topic: t.name}
	for index, result := range results {
		result.Partition = index
		if result.Offset >= 0 {
			result.OldStyleOffsets = list(result.Offset)
		}
		entry.Partitions = append(entry.Partitions, result)
	}
	return entry
}

func listOffsetsResponse(p partition, result listed) *kmsg.ListOffsetsResponse {
	return &kmsg.ListOffsetsResponse{Topics: list(p.listed(map[int32]listed{p.index: result}))}
}

func TestListOffsetsAnswersEachQuestionFromItsFirstVersion(t *testing.T) {
	c := begin(t)
	empty, filled := c.newPartition(), c.newPartition()
	c.append(filled, stamped(t0+1, t0+9), stamped(t0+5))
	c.eachVersion(kmsg.ListOffsets, func(c *client, v int16) {
		for _, test := range []struct {
			timestamp     int64
			since         int16
			empty, filled listed
		}{
			{latest, 0, found(0, -1), found(3, -1)},
			{earliest, 0, found(0, -1), found(0, -1)},
			{maxTimestamp, 7, notFound(none), found(1, t0+9)},
			{earliestLocal, 8, found(0, -1), found(0, -1)},
			{latestTiered, 9, notFound(none), notFound(none)},
			{earliestPendingUpload, 11, notFound(none), notFound(none)},
			{timestamp: -7, since: math.MaxInt16},
			{timestamp: math.MinInt64, since: math.MaxInt16},
		} {
			if v < test.since {
				test.empty, test.filled = notFound(unsupportedVersion), notFound(unsupportedVersion)
			}
			expect(c, c.listOffsets(v, empty.query(test.timestamp)), listOffsetsResponse(empty, test.empty))
			expect(c, c.listOffsets(v, filled.query(test.timestamp)), listOffsetsResponse(filled, test.filled))
		}
	})
}

func TestListOffsetsIsTheSameForEveryKindOfReader(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.append(p, counted(2))
	c.eachVersion(kmsg.ListOffsets, func(c *client, v int16) {
		for _, replica := range []int32{-1, -2, 7} {
			req := listOffsetsRequest(p.query(latest))
			req.ReplicaID, req.IsolationLevel = replica, readCommitted
			expect(c, call[*kmsg.ListOffsetsResponse](c, v, req), listOffsetsResponse(p, found(2, -1)))
		}
	})
}

func TestListOffsetsFindsTheFirstRecordAtOrAfterATime(t *testing.T) {
	c := begin(t)
	for _, encoding := range encodings {
		c.run(encoding.name, func(c *client) {
			p := c.newPartition()
			equal(c, "in an empty log", c.lookUp(p, 0), notFound(none))
			for _, b := range list(stamped(t0+10, t0+30, t0+20), stamped(t0+5, t0+15), stamped(t0+40, t0+50, t0+50), stamped(t0+50, t0+45)) {
				c.append(p, b.compressed(encoding))
			}
			c.eachVersionFrom(kmsg.ListOffsets, 1, func(c *client, v int16) {
				for timestamp, want := range map[int64]listed{
					0: found(0, t0+10), t0 + 5: found(0, t0+10), t0 + 10: found(0, t0+10), t0 + 11: found(1, t0+30), t0 + 20: found(1, t0+30),
					t0 + 31: found(5, t0+40), t0 + 45: found(6, t0+50), t0 + 50: found(6, t0+50), t0 + 51: notFound(none), math.MaxInt64: notFound(none),
				} {
					expect(c, c.listOffsets(v, p.query(timestamp)), listOffsetsResponse(p, want))
				}
			})
			equal(c, "first record with the largest time", c.lookUp(p, maxTimestamp), found(6, t0+50))
		})
	}
}

func TestListOffsetsSearchesAcrossIndexEntriesAndSegments(t *testing.T) {
	c := begin(t)
	p := c.newPartition("segment.bytes=1048576")
	// Five batches fill a segment. The times rise overall, but fall back within and between segments.
	times := []int64{10, 30, 20, 40, 35, 15, 25, 38, 12, 11, 50, 45, 70, 60, 70, 70, 65}
	for _, ms := range times {
		c.append(p, sized(200_000, t0+ms))
	}
	for ms := range int64(72) {
		want := notFound(none)
		for offset, stamp := range times {
			if stamp >= ms {
				want = found(int64(offset), t0+stamp)
				break
			}
		}
		equal(c, fmt.Sprintf("lookup of time %d", ms), c.lookUp(p, t0+ms), want)
	}
	equal(c, "first record with the largest time", c.lookUp(p, maxTimestamp), found(12, t0+70))
}

func TestListOffsetsPassesOverRecordsWithoutATime(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.append(p, stamped(-1, -1))
	equal(c, "lookup by time", c.lookUp(p, 0), notFound(none))
	equal(c, "lookup of the largest time", c.lookUp(p, maxTimestamp), found(0, -1))
	c.append(p, stamped(t0))
	equal(c, "lookup by time", c.lookUp(p, 0), found(2, t0))
}

func TestListOffsetsPassesOverDeletedRecords(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.append(p, stamped(t0+10, t0+20), stamped(t0+30, t0+40, t0+50), stamped(t0+60))
	c.trim(p, 3)
	for timestamp, want := range map[int64]listed{
		earliest: found(3, -1), earliestLocal: found(3, -1), latest: found(6, -1), maxTimestamp: found(5, t0+60),
		0: found(3, t0+40), t0 + 30: found(3, t0+40), t0 + 41: found(4, t0+50),
	} {
		equal(c, fmt.Sprintf("lookup of %d", timestamp), c.lookUp(p, timestamp), want)
	}
	c.trim(p, 6)
	equal(c, "earliest with nothing left", c.lookUp(p, earliest), found(6, -1))
	equal(c, "lookup by time with nothing left", c.lookUp(p, 0), notFound(none))
}

func TestListOffsetsLooksPastASegmentWhoseMatchesAreDeleted(t *testing.T) {
	c := begin(t)
	p := c.newPartition("segment.ms=100")
	c.append(p, stamped(t0+50, t0+10), stamped(t0+500))
	c.trim(p, 1)
	equal(c, "lookup by time", c.lookUp(p, t0+20), differs("time-after-deletion", found(2, t0+500), notFound(none)))
}

func TestListOffsetsAnswersEachPartitionOnItsOwn(t *testing.T) {
	c := begin(t)
	known, missing, illegal := c.newTopic(2), missingTopic(), topic{name: ".."}
	c.eachVersionFrom(kmsg.ListOffsets, 1, func(c *client, v int16) {
		resp := c.listOffsets(v,
			known.partition(0).query(latest), known.partition(1).query(latest), known.partition(2).query(latest), known.partition(-1).query(latest),
			missing.partition(0).query(latest), missing.partition(1).query(-9), missing.partition(2).query(-9), missing.partition(2).query(-9),
			known.partition(1).query(earliest), illegal.partition(0).query(latest), kmsg.ListOffsetsRequestTopic{Topic: "empty"})
		unknown, repeated := notFound(unknownTopicOrPartition), notFound(invalidRequest)
		expectAnyOrder(c, resp, &kmsg.ListOffsetsResponse{Topics: list(
			known.listed(map[int32]listed{0: found(0, -1), 1: repeated, 2: unknown, -1: unknown}),
			missing.listed(map[int32]listed{0: unknown, 1: notFound(unsupportedVersion), 2: repeated}),
			illegal.listed(map[int32]listed{0: unknown}),
		)})
	})
}

func TestListOffsetsChecksTheLeaderEpoch(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersionFrom(kmsg.ListOffsets, 4, func(c *client, v int16) {
		for epoch, want := range map[int32]listed{0: found(0, -1), 1: notFound(unknownLeaderEpoch), -2: notFound(fencedLeaderEpoch)} {
			expect(c, c.listOffsets(v, p.queryInEpoch(latest, epoch)), listOffsetsResponse(p, want))
		}
	})
}

func TestListOffsetsRefusesAnUnknownIsolationLevel(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersionFrom(kmsg.ListOffsets, 2, func(c *client, v int16) {
		req := listOffsetsRequest(p.query(latest))
		req.IsolationLevel = 2
		expect(c, call[*kmsg.ListOffsetsResponse](c, v, req), listOffsetsResponse(p, notFound(unknownServerError)))
	})
}
