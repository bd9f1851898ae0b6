package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const readCommitted = 1

type fetched = kmsg.FetchResponseTopicPartition

// A position is a partition's entry in a fetch request. Its methods return changed copies.
type position struct {
	topic
	kmsg.FetchRequestTopicPartition
}

func (p partition) at(offset int64) position {
	entry := kmsg.NewFetchRequestTopicPartition()
	entry.Partition, entry.FetchOffset, entry.PartitionMaxBytes = p.index, offset, math.MaxInt32
	return position{p.topic, entry}
}

func (p position) limit(bytes int32) position {
	p.PartitionMaxBytes = bytes
	return p
}

func (p position) inEpoch(current int32) position {
	p.CurrentLeaderEpoch = current
	return p
}

func (p position) afterEpoch(lastFetched int32) position {
	p.LastFetchedEpoch = lastFetched
	return p
}

// fetchRequest is a consumer's request that neither waits nor opens a session.
func fetchRequest(positions ...position) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch = -1, -1
	for _, p := range positions {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: p.name, TopicID: p.id, Partitions: list(p.FetchRequestTopicPartition)})
	}
	return req
}

func limited(maxBytes int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.MaxBytes = maxBytes
	return req
}

func (c *client) fetch(v int16, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	c.Helper()
	return call[*kmsg.FetchResponse](c, v, req)
}

func (c *client) fetchOne(v int16, p position) fetched {
	c.Helper()
	return only(c, only(c, c.fetch(v, fetchRequest(p)).Topics).Partitions)
}

// fetched is the result of reading batches from a log that holds offsets 0 to end.
func (p partition) fetched(end int64, batches ...batch) fetched {
	result := p.notFetched(none)
	result.HighWatermark, result.LastStableOffset, result.LogStartOffset = end, end, 0
	for _, b := range batches {
		result.RecordBatches = append(result.RecordBatches, b.bytes()...)
	}
	return result
}

// notFetched is the result of a read that the partition refused.
func (p partition) notFetched(code int16) fetched {
	result := kmsg.NewFetchResponseTopicPartition()
	result.Partition, result.ErrorCode, result.HighWatermark, result.RecordBatches = p.index, code, -1, []byte{}
	return result
}

// unknown is the result for a partition that does not exist. Unlike other
// errors, these have an empty list of aborted transactions, not a null one.
func (p partition) unknown(code int16) fetched {
	result := p.notFetched(code)
	result.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
	return result
}

// entry is the topic's part of a fetch response.
func (t topic) entry(results ...fetched) kmsg.FetchResponseTopic {
	return kmsg.FetchResponseTopic{Topic: t.name, TopicID: t.id, Partitions: results}
}

func fetchResponse(entries ...kmsg.FetchResponseTopic) *kmsg.FetchResponse {
	return &kmsg.FetchResponse{Topics: entries}
}

func TestFetchReturnsWholeBatchesFromTheOneThatHoldsTheOffset(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	stored := c.append(p, counted(3), counted(2).compressed(zstdCodec), counted(1))
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		for offset, first := range []int{0, 0, 0, 1, 1, 2, 3} {
			expect(c, c.fetch(v, fetchRequest(p.at(int64(offset)))), fetchResponse(p.entry(p.fetched(6, stored[first:]...))))
		}
	})
}

func TestFetchOfAnEmptyLogHasAnEmptyRecordSet(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		expect(c, c.fetch(v, fetchRequest(p.at(0))), fetchResponse(p.entry(p.fetched(0))))
	})
}

func TestFetchOfCommittedRecordsListsNoAbortedTransactions(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	stored := c.append(p, counted(2))
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		for offset, want := range map[int64]fetched{0: p.fetched(2, stored...), 2: p.fetched(2)} {
			req := fetchRequest(p.at(offset))
			req.IsolationLevel = readCommitted
			want.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
			expect(c, c.fetch(v, req), fetchResponse(p.entry(want)))
		}
	})
}

func TestFetchOutsideTheLogIsOutOfRange(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.append(p, counted(2))
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		for _, offset := range []int64{3, -1, -2, math.MaxInt64, math.MinInt64} {
			expect(c, c.fetch(v, fetchRequest(p.at(offset))), fetchResponse(p.entry(p.notFetched(offsetOutOfRange))))
		}
	})
}

func TestFetchAnswersInRequestOrderWithUnknownPartitionsLast(t *testing.T) {
	c := begin(t)
	a, b, missing := c.newTopic(3), c.newPartition(), missingTopic().partition(0)
	a0, a1, a2, a3, negative := a.partition(0), a.partition(1), a.partition(2), a.partition(3), a.partition(-1)
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		expect(c, c.fetch(v, fetchRequest(missing.at(0), a2.at(0), a3.at(0), a0.at(9), b.at(0), negative.at(0), a1.at(0))), fetchResponse(
			a.entry(a2.fetched(0), a0.notFetched(offsetOutOfRange)), b.entry(b.fetched(0)), a.entry(a1.fetched(0)),
			missing.entry(missing.unknown(unknownTopicCode(v))), a.entry(a3.unknown(unknownTopicOrPartition), negative.unknown(unknownTopicOrPartition)),
		))
	})
	c.settle()
	equal(c, "fetching created the topic", c.exists(missing.name), false)
}

func TestFetchKeepsTheLastEntryOfARepeatedPartitionInTheFirstOnesPlace(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	p, other := known.partition(0), known.partition(1)
	stored := c.append(p, counted(1), counted(1))
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		expect(c, c.fetch(v, fetchRequest(p.at(0), other.at(0), p.at(1))), fetchResponse(known.entry(p.fetched(2, stored[1]), other.fetched(0))))
	})
}

func TestFetchObeysItsSizeLimitsExceptForOneBatch(t *testing.T) {
	const size, all = 200, math.MaxInt32
	c := begin(t)
	known := c.newTopic(4) // Partition 0 stays empty.
	for i := range int32(3) {
		c.append(known.partition(i+1), slices.Repeat(list(sized(size, t0)), 3)...)
	}
	for name, test := range map[string]struct {
		total, each int32
		want        []int // bytes for each partition
	}{
		"no limit":                       {all, all, []int{0, 600, 600, 600}},
		"partition limit":                {all, 400, []int{0, 400, 400, 400}},
		"partition limit within a batch": {all, 450, []int{0, 450, 450, 450}},
		"partition limit below a batch":  {all, 199, []int{0, 200, 0, 0}},
		"partition limit zero":           {all, 0, []int{0, 200, 0, 0}},
		"total limit":                    {800, all, []int{0, 600, 200, 0}},
		"total limit within a batch":     {900, all, []int{0, 600, 300, 0}},
		"total leaves less than a batch": {799, all, []int{0, 600, 0, 0}},
		"total limit below a batch":      {1, all, []int{0, 200, 0, 0}},
		"total limit zero":               {0, all, []int{0, 200, 0, 0}},
		"both limits":                    {1000, 400, []int{0, 400, 400, 200}},
	} {
		c.run(name, func(c *client) {
			var positions []position
			for i := range int32(4) {
				positions = append(positions, known.partition(i).at(0).limit(test.each))
			}
			for _, v := range list(4, newest(kmsg.Fetch)) {
				var got []int
				for _, result := range only(c, c.fetch(v, limited(test.total, fetchRequest(positions...))).Topics).Partitions {
					equal(c, "error", result.ErrorCode, none)
					got = append(got, len(result.RecordBatches))
				}
				equal(c, "bytes", got, test.want)
			}
		})
	}
}

func TestFetchSkipsABatchThatDoesNotFitForALaterOneThatDoes(t *testing.T) {
	c := begin(t)
	known := c.newTopic(3)
	first, large, small := known.partition(0), known.partition(1), known.partition(2)
	stored := c.append(first, sized(200, t0))
	c.append(large, sized(900, t0))
	c.append(small, sized(200, t0))
	expect(c, c.fetch(newest(kmsg.Fetch), limited(500, fetchRequest(first.at(0), large.at(0), small.at(0)))),
		fetchResponse(known.entry(first.fetched(1, stored...), large.fetched(1), small.fetched(1, stored...))))
}

func TestFetchChecksTheLeaderEpochBeforeTheOffset(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	stored := c.append(p, counted(1))
	c.eachVersionFrom(kmsg.Fetch, 9, func(c *client, v int16) {
		expect(c, c.fetch(v, fetchRequest(p.at(0).inEpoch(0))), fetchResponse(p.entry(p.fetched(1, stored...))))
		expect(c, c.fetch(v, fetchRequest(p.at(9).inEpoch(1))), fetchResponse(p.entry(p.notFetched(unknownLeaderEpoch))))
		// Any negative epoch is none.
		expect(c, c.fetch(v, fetchRequest(p.at(0).inEpoch(-2).afterEpoch(-2))), fetchResponse(p.entry(p.fetched(1, stored...))))
	})
}

// fencedFetch is the response to a stale leader epoch, which names the leader from version 16.
func (c *client) fencedFetch(v int16, p partition, currentEpoch int32) *kmsg.FetchResponse {
	c.Helper()
	resp := fetchResponse(p.entry(p.notFetched(fencedLeaderEpoch)))
	if v >= 16 {
		resp.Topics[0].Partitions[0].CurrentLeader = kmsg.FetchResponseTopicPartitionCurrentLeader{LeaderID: c.node.id, LeaderEpoch: currentEpoch}
		resp.Brokers = list(kmsg.FetchResponseBroker(c.advertised(c.node.id)))
	}
	return resp
}

// diverging is the result that tells a reader where its copy of the log parts from the broker's.
func (p partition) diverging(end int64, epoch int32, epochEnd int64) fetched {
	result := p.fetched(end)
	result.DivergingEpoch = kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: epochEnd}
	return result
}

func TestFetchComparesTheLastFetchedEpochWithTheLog(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	stored := c.append(p, counted(1), counted(1))
	c.eachVersionFrom(kmsg.Fetch, 12, func(c *client, v int16) {
		equal(c, "within the epoch", c.fetchOne(v, p.at(1).afterEpoch(0)), p.fetched(2, stored[1]))
		equal(c, "past the epoch", c.fetchOne(v, p.at(5).afterEpoch(0)), p.diverging(2, 0, 2))
		equal(c, "in an unknown epoch", c.fetchOne(v, p.at(1).afterEpoch(1)), p.notFetched(offsetOutOfRange))
		equal(c, "before the log", c.fetchOne(v, p.at(-1).afterEpoch(0)), p.notFetched(offsetOutOfRange))
	})
}

func TestFetchRefusesAFollowerThatIsNoReplica(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.append(p, counted(1))
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		errorFor := func(at position) int16 {
			return only(c, only(c, c.fetch(v, asReplica(v, 7, fetchRequest(at))).Topics).Partitions).ErrorCode
		}
		equal(c, "error", errorFor(p.at(0)), notLeaderOrFollower)
		if v >= 9 {
			equal(c, "error with a leader epoch", errorFor(p.at(0).inEpoch(0)), unknownLeaderEpoch)
		}
	})
}

func TestFetchIgnoresTheRackAndClusterID(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	stored := c.append(p, counted(1))
	req := fetchRequest(p.at(0))
	req.Rack, req.ClusterID = "elsewhere", new("another")
	expect(c, c.fetch(newest(kmsg.Fetch), req), fetchResponse(p.entry(p.fetched(1, stored...))))
}

func TestFetchFindsEveryOffsetThroughTheIndex(t *testing.T) {
	c := begin(t)
	p := c.newPartition("index.interval.bytes=300")
	var stored []batch
	for i := range 30 {
		stored = append(stored, c.append(p, counted(1+i%4))...)
	}
	for _, b := range stored {
		for i := range int64(b.NumRecords) {
			equal(c, "records", c.fetchOne(newest(kmsg.Fetch), p.at(b.FirstOffset+i).limit(1)).RecordBatches, b.bytes())
		}
	}
}

func TestFetchRefusesANegativeLimitOnlyWhereThereAreRecords(t *testing.T) {
	c := begin(t)
	p, v := c.newPartition(), newest(kmsg.Fetch)
	c.append(p, counted(1))
	for offset, want := range map[int64]fetched{0: p.notFetched(unknownServerError), 1: p.fetched(1)} {
		expect(c, c.fetch(v, fetchRequest(p.at(offset).limit(-1))), fetchResponse(p.entry(want)))
		expect(c, c.fetch(v, limited(-1, fetchRequest(p.at(offset)))), fetchResponse(p.entry(want)))
	}
}

func TestFetchFailsWholeOnAnUnknownIsolationLevel(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.eachVersion(kmsg.Fetch, func(c *client, v int16) {
		req, want := fetchRequest(p.at(0)), &kmsg.FetchResponse{ErrorCode: unknownServerError}
		req.IsolationLevel = 2
		if v < 13 {
			want.Topics = list(p.entry(p.unknown(unknownServerError)))
		}
		expect(c, c.fetch(v, req), want)
	})
}
