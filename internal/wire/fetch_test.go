package wire_test

import (
	"bytes"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

type payload struct {
	*bytes.Reader
	held *int
}

func (p payload) SendTo(w io.Writer) error { _, err := p.WriteTo(w); return err }
func (p payload) Release()                 { *p.held-- }

// spliced returns the bytes that a client would receive.
func spliced(t *rapid.T, replies *wire.Replies) []byte {
	var out bytes.Buffer
	next := 0
	for _, splice := range replies.Splices {
		out.Write(replies.Bytes[next:splice.At])
		next = splice.At
		if err := splice.Payload.SendTo(&out); err != nil {
			t.Fatal(err)
		}
	}
	return append(out.Bytes(), replies.Bytes[next:]...)
}

func TestFetchResponseEqualsKmsgsByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		version := rapid.Int16Range(4, 18).Draw(t, "version")
		ours := wire.FetchResponse{
			ThrottleMillis: rapid.Int32().Draw(t, "throttle"), ErrorCode: rapid.Int16().Draw(t, "code"),
			SessionID: rapid.Int32().Draw(t, "session"), Endpoints: drawEndpoints(t),
		}
		theirs := &kmsg.FetchResponse{Version: version, ThrottleMillis: ours.ThrottleMillis, ErrorCode: ours.ErrorCode, SessionID: ours.SessionID}
		for _, e := range ours.Endpoints {
			if version >= 16 {
				theirs.Brokers = append(theirs.Brokers, kmsg.FetchResponseBroker{NodeID: int32(e.ID), Host: e.Host, Port: e.Port, Rack: e.Rack})
			}
		}
		topics, held := drawTopics(t, version), 0
		if len(topics) > 1 {
			topics = append(topics, topics[0]) // a session can split a topic
		}
		for _, topic := range topics {
			entry := kmsg.FetchResponseTopic{Topic: topic.Name, TopicID: topic.ID}
			for range rapid.IntRange(1, 3).Draw(t, "partitions") {
				result, p := drawFetchResult(t)
				result.Topic = topic
				if len(p.RecordBatches) > 0 {
					result.Records = payload{bytes.NewReader(p.RecordBatches), &held}
					held++
				}
				ours.Partitions, entry.Partitions = append(ours.Partitions, result), append(entry.Partitions, p)
			}
			theirs.Topics = append(theirs.Topics, entry)
		}

		replies := wire.Replies{Bytes: []byte("earlier")}
		replies.AppendFetch(42, version, &ours)
		want, err := wire.Frame(42, theirs)
		if got := spliced(t, &replies); err != nil || string(got) != "earlier"+string(want) {
			t.Fatalf("got  %x\nwant %x, %v", got, want, err)
		}
		if replies.Reset(); held != 0 {
			t.Fatalf("%d payloads are still held", held)
		}
	})
}

func drawFetchResult(t *rapid.T) (wire.FetchResult, kmsg.FetchResponseTopicPartition) {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.ErrorCode = rapid.Int32().Draw(t, "index"), rapid.Int16().Draw(t, "code")
	p.HighWatermark, p.LastStableOffset = rapid.Int64().Draw(t, "watermark"), rapid.Int64().Draw(t, "stable")
	p.LogStartOffset = rapid.Int64().Draw(t, "start")
	p.RecordBatches = bytes.Repeat([]byte{byte(p.Partition)}, rapid.IntRange(0, 300).Draw(t, "size"))
	r := wire.FetchResult{
		Index: p.Partition, ErrorCode: p.ErrorCode, Leader: drawLeader(t), ListsAborted: rapid.Bool().Draw(t, "aborted"),
		HighWatermark: ids.Offset(p.HighWatermark), LastStable: ids.Offset(p.LastStableOffset), LogStart: ids.Offset(p.LogStartOffset),
	}
	if r.ListsAborted {
		p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		for range rapid.SampledFrom([]int{0, 1, 2, 130}).Draw(t, "aborts") {
			a := kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: rapid.Int64().Draw(t, "producer"), FirstOffset: rapid.Int64().Draw(t, "first")}
			p.AbortedTransactions = append(p.AbortedTransactions, a)
			r.Aborted = append(r.Aborted, wire.Aborted{Producer: ids.ProducerID(a.ProducerID), First: ids.Offset(a.FirstOffset)})
		}
	}
	if r.Leader != nil {
		p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = int32(r.Leader.ID), int32(r.Leader.Epoch)
	}
	if rapid.Bool().Draw(t, "redirected") {
		p.PreferredReadReplica = rapid.Int32Min(0).Draw(t, "preferred")
		r.Preferred = new(ids.NodeID(p.PreferredReadReplica))
	}
	if rapid.Bool().Draw(t, "diverging") {
		p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = rapid.Int32Min(0).Draw(t, "epoch"), rapid.Int64().Draw(t, "end")
		r.Diverging = &wire.EpochEnd{Epoch: ids.LeaderEpoch(p.DivergingEpoch.Epoch), End: ids.Offset(p.DivergingEpoch.EndOffset)}
	}
	return r, p
}

// A flexible request can carry a longer name than any reply may.
func TestAnOverlongTopicNameIsCutAndLeavesTheFrameWhole(t *testing.T) {
	name := strings.Repeat("x", math.MaxInt16+1)
	var replies wire.Replies
	replies.AppendFetch(42, 12, &wire.FetchResponse{Partitions: []wire.FetchResult{{Topic: wire.Topic{Name: name}, Index: 7}}})

	const header = wire.SizeLen + 4 + 1
	got := kmsg.FetchResponse{Version: 12}
	if err := got.ReadFrom(replies.Bytes[header:]); err != nil {
		t.Fatal(err)
	}
	if topic := got.Topics[0]; topic.Topic != name[:math.MaxInt16] || len(topic.Partitions) != 1 || topic.Partitions[0].Partition != 7 {
		t.Errorf("got a name of %d bytes, with %+v", len(topic.Topic), topic.Partitions)
	}
}
