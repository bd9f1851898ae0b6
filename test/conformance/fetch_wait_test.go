package conformance

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Waits for a fetch. One that may wait forever outlasts the test's patience, so
// any answer to it shows that the broker did not sit out the wait.
const (
	briefly = 100 * time.Millisecond
	forever = time.Hour
)

func waiting(wait time.Duration, minBytes int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.MaxWaitMillis, req.MinBytes = int32(wait.Milliseconds()), minBytes
	return req
}

// fetchAfterItsWait checks that a fetch is not answered early. Load can only make it later.
func (c *client) fetchAfterItsWait(minBytes int32, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	c.Helper()
	const clockResolution = 2 * time.Millisecond
	start := time.Now()
	resp := c.fetch(newest(kmsg.Fetch), waiting(briefly, minBytes, req))
	if elapsed := time.Since(start); elapsed < briefly-clockResolution {
		c.Errorf("the fetch was answered after %v of its %v", elapsed, briefly)
	}
	return resp
}

// park sends a fetch that may wait forever on a connection of its own, and
// returns a function that receives the response.
func (c *client) park(minBytes int32, req *kmsg.FetchRequest) func() *kmsg.FetchResponse {
	c.Helper()
	consumer := c.another()
	consumer.expectOpen()
	consumer.send(newest(kmsg.Fetch), waiting(forever, minBytes, req))
	c.expectOpen()
	return func() *kmsg.FetchResponse {
		resp := receive[*kmsg.FetchResponse](consumer)
		if onKafka() {
			c.coverRecords(resp)
		}
		return resp
	}
}

// coverRecords raises the watermark and the last stable offset to the end of the records.
// Kafka notes both before it reads, so they lag if an append overtakes a fetch on its way to waiting.
func (c *client) coverRecords(resp *kmsg.FetchResponse) {
	c.Helper()
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			for _, b := range c.decodeBatches(p.RecordBatches) {
				end := b.FirstOffset + int64(b.LastOffsetDelta) + 1
				p.HighWatermark, p.LastStableOffset = max(p.HighWatermark, end), max(p.LastStableOffset, end)
			}
		}
	}
}

func TestFetchReturnsWhatThereIsWhenItsWaitEnds(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	expect(c, c.fetchAfterItsWait(1, fetchRequest(p.at(0))), fetchResponse(p.entry(p.fetched(0))))
	stored := c.append(p, sized(200, t0))
	expect(c, c.fetchAfterItsWait(201, fetchRequest(p.at(0))), fetchResponse(p.entry(p.fetched(1, stored...))))
}

func TestFetchIsWokenOnceItsPartitionsHoldEnoughTogether(t *testing.T) {
	c := begin(t)
	known := c.newTopic(3)
	idle, a, b := known.partition(0), known.partition(1), known.partition(2)
	answer := c.park(400, fetchRequest(idle.at(0), a.at(0), b.at(0)))
	stored := c.append(a, sized(200, t0))
	c.append(b, sized(200, t0))
	expect(c, answer(), fetchResponse(known.entry(idle.fetched(0), a.fetched(1, stored...), b.fetched(1, stored...))))
}

func TestOneAppendWakesEveryWaitingFetch(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	var answers []func() *kmsg.FetchResponse
	for range 5 {
		answers = append(answers, c.park(1, fetchRequest(p.at(0))))
	}
	stored := c.append(p, counted(1))
	for _, answer := range answers {
		expect(c, answer(), fetchResponse(p.entry(p.fetched(1, stored...))))
	}
}

func TestFetchDoesNotWait(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	idle, full := known.partition(0), known.partition(1)
	c.append(full, sized(200, t0))
	for name, req := range map[string]*kmsg.FetchRequest{
		"for no bytes":                     waiting(forever, 0, fetchRequest(idle.at(0))),
		"for a negative count":             waiting(forever, -1, fetchRequest(idle.at(0))),
		"for a negative time":              waiting(-forever, 1, fetchRequest(idle.at(0))),
		"with exactly enough":              waiting(forever, 200, fetchRequest(idle.at(0), full.at(0))),
		"for more than it may return":      waiting(forever, 9999, limited(200, fetchRequest(full.at(0)))),
		"on no partitions":                 waiting(forever, 1, fetchRequest()),
		"on only unknown partitions":       waiting(forever, 1, fetchRequest(known.partition(2).at(0), missingTopic().partition(0).at(0))),
		"beside an offset out of range":    waiting(forever, 1, fetchRequest(idle.at(0), full.at(9))),
		"beside a leader epoch to come":    waiting(forever, 1, fetchRequest(idle.at(0), full.at(1).inEpoch(9))),
		"beside a reader that has strayed": waiting(forever, 1, fetchRequest(idle.at(0), full.at(9).afterEpoch(0))),
	} {
		c.run(name, func(c *client) { equal(c, "error", c.fetch(newest(kmsg.Fetch), req).ErrorCode, none) })
	}
}

func TestUnknownPartitionsWaitWithTheKnownOnes(t *testing.T) {
	c := begin(t)
	p, missing := c.newPartition(), missingTopic().partition(0)
	beyond := p.partition(1)
	expect(c, c.fetchAfterItsWait(1, fetchRequest(p.at(0), beyond.at(0), missing.at(0))), fetchResponse(
		p.entry(p.fetched(0)), missing.entry(missing.unknown(unknownTopicID)), p.entry(beyond.unknown(unknownTopicOrPartition))))
}

func TestDeletingATopicEndsItsWaitingFetches(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	answer := c.park(1, fetchRequest(p.at(0)))
	c.remove(p.topic)
	// Which error it is depends on how far the deletion has come; consumers retry all three.
	switch code := only(c, only(c, answer().Topics).Partitions).ErrorCode; code {
	case unknownTopicOrPartition, notLeaderOrFollower, unknownTopicID:
	default:
		c.Errorf("the fetch ended with error %d", code)
	}
}
