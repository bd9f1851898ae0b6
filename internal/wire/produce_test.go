package wire_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/wire"
)

func produceVersions() *rapid.Generator[int16] { return rapid.Int16Range(3, 13) }

// drawTopics returns distinct topics, as the given version refers to them.
func drawTopics(t *rapid.T, version int16) []wire.Topic {
	topic := rapid.Custom(func(t *rapid.T) wire.Topic {
		if wire.UsesTopicIDs(version) {
			return wire.Topic{ID: rapid.Make[ids.TopicID]().Draw(t, "id")}
		}
		return wire.Topic{Name: rapid.StringN(0, 200, -1).Draw(t, "name")}
	})
	return rapid.SliceOfNDistinct(topic, 0, 3, rapid.ID).Draw(t, "topics")
}

func drawText(t *rapid.T) *string { return rapid.Ptr(rapid.StringN(0, 200, -1), true).Draw(t, "text") }

func drawTags(t *rapid.T) (tags kmsg.Tags) {
	for key, value := range rapid.MapOfN(rapid.Uint32(), rapid.SliceOf(rapid.Byte()), 0, 2).Draw(t, "tags") {
		tags.Set(key, value)
	}
	return tags
}

func drawLeader(t *rapid.T) *wire.Leader {
	if rapid.Bool().Draw(t, "no leader") {
		return nil
	}
	return &wire.Leader{ID: ids.NodeID(rapid.Int32().Draw(t, "leader")), Epoch: ids.LeaderEpoch(rapid.Int32Min(0).Draw(t, "epoch"))}
}

func drawEndpoints(t *rapid.T) []wire.Endpoint {
	return rapid.SliceOfN(rapid.Make[wire.Endpoint](), 0, 3).Draw(t, "endpoints")
}

// flatten returns what the hand-written decoder should make of req.
func flatten(req *kmsg.ProduceRequest) wire.ProduceRequest {
	flat := wire.ProduceRequest{Acks: req.Acks, TimeoutMillis: req.TimeoutMillis}
	if req.TransactionID != nil {
		flat.TransactionalID, flat.HasTransactionalID = *req.TransactionID, true
	}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			flat.Partitions = append(flat.Partitions,
				wire.ProducePartition{Topic: wire.Topic{Name: topic.Topic, ID: topic.TopicID}, Index: p.Partition, Records: p.Records})
		}
	}
	return flat
}

func drawProduceRequest(t *rapid.T) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{
		Version: produceVersions().Draw(t, "version"), TransactionID: drawText(t),
		Acks: rapid.Int16().Draw(t, "acks"), TimeoutMillis: rapid.Int32().Draw(t, "timeout"), UnknownTags: drawTags(t),
	}
	for _, topic := range drawTopics(t, req.Version) {
		entry := kmsg.ProduceRequestTopic{Topic: topic.Name, TopicID: topic.ID, UnknownTags: drawTags(t)}
		for _, index := range rapid.SliceOfN(rapid.Int32(), 0, 3).Draw(t, "partitions") {
			p := kmsg.ProduceRequestTopicPartition{Partition: index, UnknownTags: drawTags(t)}
			if size := rapid.IntRange(-1, 300).Draw(t, "size"); size >= 0 {
				p.Records = bytes.Repeat([]byte{byte(index)}, size)
			}
			entry.Partitions = append(entry.Partitions, p)
		}
		req.Topics = append(req.Topics, entry)
	}
	return req
}

func TestProduceRequestDecodesWhatKmsgEncodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := drawProduceRequest(t)
		body := append(req.AppendTo(nil), rapid.SliceOf(rapid.Byte()).Draw(t, "trailing")...)
		var got wire.ProduceRequest
		if err := got.Decode(req.Version, body); err != nil || !reflect.DeepEqual(got, flatten(req)) {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, flatten(req))
		}
	})
}

func TestProduceRequestCutAnywhereIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		req := drawProduceRequest(t)
		body := req.AppendTo(nil)
		var got wire.ProduceRequest
		for n := range body {
			if got.Decode(req.Version, body[:n]) == nil {
				t.Fatalf("%d of %d bytes were accepted", n, len(body))
			}
		}
	})
}

func TestFalseCountsAndNullsAreRefusedWithoutMemory(t *testing.T) {
	const start = "\xff\xff\x00\x01\x00\x00\x00\x00" // no transaction, acks, time-out
	const oneTopic = "\x00\x00\x00\x01\x00\x01t"
	for name, body := range map[string]string{
		"two billion topics":     start + "\x7f\xff\xff\xff",
		"two billion partitions": start + oneTopic + "\x7f\xff\xff\xff",
		"null topics":            start + "\xff\xff\xff\xff",
		"null partitions":        start + oneTopic + "\xff\xff\xff\xff",
		"null name":              start + "\x00\x00\x00\x01\xff\xff\x00\x00\x00\x00",
	} {
		var got wire.ProduceRequest
		if err := got.Decode(3, []byte(body)); err == nil || cap(got.Partitions) > 0 {
			t.Errorf("%s: error %v, with room for %d partitions", name, err, cap(got.Partitions))
		}
	}
}

func TestProduceRequestIsBoundedInPartitions(t *testing.T) {
	for n, ok := range map[int]bool{wire.MaxProducePartitions: true, wire.MaxProducePartitions + 1: false} {
		req := kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, n)}}}
		if err := new(wire.ProduceRequest).Decode(9, req.AppendTo(nil)); (err == nil) != ok {
			t.Errorf("%d partitions: %v", n, err)
		}
	}
}

func TestProduceResponseEqualsKmsgsByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		version := produceVersions().Draw(t, "version")
		ours := wire.ProduceResponse{ThrottleMillis: rapid.Int32().Draw(t, "throttle"), Endpoints: drawEndpoints(t)}
		theirs := &kmsg.ProduceResponse{Version: version, ThrottleMillis: ours.ThrottleMillis}
		for _, e := range ours.Endpoints {
			if version >= 10 {
				theirs.Brokers = append(theirs.Brokers, kmsg.ProduceResponseBroker{NodeID: int32(e.ID), Host: e.Host, Port: e.Port, Rack: e.Rack})
			}
		}
		for _, topic := range drawTopics(t, version) {
			entry := kmsg.ProduceResponseTopic{Topic: topic.Name, TopicID: topic.ID}
			for _, result := range rapid.SliceOfN(rapid.Make[wire.ProduceResult](), 1, 3).Draw(t, "results") {
				result.Topic, result.Leader = topic, drawLeader(t)
				ours.Partitions = append(ours.Partitions, result)
				entry.Partitions = append(entry.Partitions, kmsgProduceResult(version, result))
			}
			theirs.Topics = append(theirs.Topics, entry)
		}

		got := wire.Replies{Bytes: []byte("earlier")}
		got.AppendProduce(42, version, &ours)
		want, err := wire.Frame(42, theirs)
		if err != nil || string(got.Bytes) != "earlier"+string(want) {
			t.Fatalf("got  %x\nwant %x, %v", got.Bytes, want, err)
		}
	})
}

func kmsgProduceResult(version int16, r wire.ProduceResult) kmsg.ProduceResponseTopicPartition {
	p := kmsg.NewProduceResponseTopicPartition()
	p.Partition, p.ErrorCode, p.ErrorMessage = r.Index, r.ErrorCode, r.ErrorMessage
	p.BaseOffset, p.LogAppendTime, p.LogStartOffset = int64(r.BaseOffset), r.LogAppendTime, int64(r.LogStart)
	for _, fault := range r.RecordErrors {
		p.ErrorRecords = append(p.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: fault.Index, ErrorMessage: fault.Message})
	}
	// kmsg would write this tag at any flexible version.
	if r.Leader != nil && version >= 10 {
		p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = int32(r.Leader.ID), int32(r.Leader.Epoch)
	}
	return p
}

// FuzzProduceRequest holds the decoder to kmsg, which accepts a little more.
func FuzzProduceRequest(f *testing.F) {
	for version := int16(3); version <= 13; version++ {
		req := kmsg.ProduceRequest{Version: version, TransactionID: new("txn"), Topics: []kmsg.ProduceRequestTopic{
			{Topic: "t", TopicID: [16]byte{1}, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("abc")}, {Partition: 1}}},
		}}
		f.Add(uint8(version-3), req.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, pick uint8, body []byte) {
		version := 3 + int16(pick%11)
		var got wire.ProduceRequest
		err := got.Decode(version, body)
		if len(got.Partitions) > len(body)/6+1 {
			t.Fatalf("%d bytes gave %d partitions", len(body), len(got.Partitions))
		}
		if err != nil {
			return
		}
		theirs := &kmsg.ProduceRequest{Version: version}
		if err := theirs.ReadFrom(body); err != nil || !reflect.DeepEqual(got, flatten(theirs)) {
			t.Fatalf("got %+v\nkmsg has %+v, %v", got, flatten(theirs), err)
		}
	})
}
