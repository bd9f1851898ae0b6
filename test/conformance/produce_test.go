package conformance

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type produced = kmsg.ProduceResponseTopicPartition

// holding is a request's entry that gives the partition these bytes.
func (p partition) holding(records []byte) kmsg.ProduceRequestTopic {
	return kmsg.ProduceRequestTopic{
		Topic: p.name, TopicID: p.id, Partitions: list(kmsg.ProduceRequestTopicPartition{Partition: p.index, Records: records}),
	}
}

func produceRequest(entries ...kmsg.ProduceRequestTopic) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: entries}
}

func withAcks(acks int16, req *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	req.Acks = acks
	return req
}

func (c *client) produce(v int16, req *kmsg.ProduceRequest) *kmsg.ProduceResponse {
	c.Helper()
	return call[*kmsg.ProduceResponse](c, v, req)
}

// offer produces one batch and returns what became of it.
func (c *client) offer(p partition, b batch) produced {
	c.Helper()
	return only(c, only(c, c.produce(newest(kmsg.Produce), produceRequest(p.holding(b.bytes()))).Topics).Partitions)
}

// expectProduce produces one batch and compares the whole response.
func (c *client) expectProduce(p partition, b batch, want produced) {
	c.Helper()
	expect(c, c.produce(newest(kmsg.Produce), produceRequest(p.holding(b.bytes()))), produceResponse(p, want))
}

func appendedAt(offset int64) produced {
	result := kmsg.NewProduceResponseTopicPartition()
	result.BaseOffset = offset
	result.LogStartOffset = 0
	return result
}

// refused is the result of a batch that the broker turned down without a word about the log.
func refused(code int16) produced {
	result := kmsg.NewProduceResponseTopicPartition()
	result.ErrorCode, result.BaseOffset = code, -1
	return result
}

// refusedByLog is the result of a batch that a log starting at offset 0 turned down,
// because of the records at the given positions if there are any.
func refusedByLog(code int16, positions ...int32) produced {
	result := refused(code)
	result.LogStartOffset = 0
	for _, i := range positions {
		result.ErrorRecords = append(result.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: i})
	}
	return result
}

// produced is a response's entry with the results of the given partitions.
func (t topic) produced(results map[int32]produced) kmsg.ProduceResponseTopic {
	entry := kmsg.ProduceResponseTopic{Topic: t.name, TopicID: t.id}
	for index, result := range results {
		result.Partition = index
		entry.Partitions = append(entry.Partitions, result)
	}
	return entry
}

func produceResponse(p partition, result produced) *kmsg.ProduceResponse {
	return &kmsg.ProduceResponse{Topics: list(p.produced(map[int32]produced{p.index: result}))}
}

// unknownTopicCode is the error for a missing topic in Produce and Fetch, which name it by id from version 13.
func unknownTopicCode(version int16) int16 {
	if version >= 13 {
		return unknownTopicID
	}
	return unknownTopicOrPartition
}

func TestProduceAssignsConsecutiveOffsets(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		p := c.newPartition()
		expect(c, c.produce(v, produceRequest(p.holding(counted(3).bytes()))), produceResponse(p, appendedAt(0)))
		expect(c, c.produce(v, withAcks(1, produceRequest(p.holding(counted(2).bytes())))), produceResponse(p, appendedAt(3)))
		expect(c, c.produce(v, produceRequest(p.holding(counted(1).bytes()))), produceResponse(p, appendedAt(5)))
		equal(c, "log", c.readAll(p), list(counted(3).storedAt(0), counted(2).storedAt(3), counted(1).storedAt(5)))
	})
}

func TestProduceAnswersEachPartitionOnItsOwn(t *testing.T) {
	c := begin(t)
	missing := missingTopic()
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		known, good := c.newTopic(3), counted(1).bytes()
		resp := c.produce(v, produceRequest(
			known.partition(0).holding(good), known.partition(1).holding([]byte{}), missing.partition(0).holding(good),
			known.partition(2).holding(good), known.partition(3).holding([]byte{}), known.partition(-1).holding(good),
			known.partition(math.MaxInt32).holding(good), kmsg.ProduceRequestTopic{Topic: "empty", TopicID: [16]byte{1}},
		))
		unknown := refused(unknownTopicOrPartition)
		expectAnyOrder(c, resp, &kmsg.ProduceResponse{Topics: list(
			known.produced(map[int32]produced{0: appendedAt(0), 1: refused(invalidRecord), 2: appendedAt(0), 3: unknown, -1: unknown, math.MaxInt32: unknown}),
			missing.produced(map[int32]produced{0: refused(unknownTopicCode(v))}),
		)})
	})
	c.settle()
	equal(c, "producing created the topic", c.exists(missing.name), false)
}

func TestProduceTakesIllegalNamesAndTheZeroIDForUnknown(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		for _, name := range list("", "..") {
			p := topic{name: name}.partition(0)
			expect(c, c.produce(v, produceRequest(p.holding(counted(1).bytes()))), produceResponse(p, refused(unknownTopicCode(v))))
		}
	})
}

func TestProduceKeepsTheLastEntryOfARepeatedPartition(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	resp := c.produce(newest(kmsg.Produce), produceRequest(p.holding(counted(1).bytes()), p.holding(counted(2).bytes())))
	expect(c, resp, produceResponse(p, appendedAt(0)))
	equal(c, "log", c.readAll(p), list(counted(2).storedAt(0)))
}

func TestProduceRefusesUnknownAcksAfterItsOtherChecks(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		for _, acks := range []int16{2, -2, math.MaxInt16} {
			good := counted(1).bytes()
			req := produceRequest(known.partition(0).holding(good), known.partition(1).holding([]byte{}), known.partition(2).holding(good))
			expectAnyOrder(c, c.produce(v, withAcks(acks, req)), &kmsg.ProduceResponse{Topics: list(known.produced(map[int32]produced{
				0: refused(invalidRequiredAcks), 1: refused(invalidRecord), 2: refused(unknownTopicOrPartition),
			}))})
		}
	})
	equal(c, "end offset", c.endOffset(known.partition(0)), 0)
}

func TestProduceWithoutAcksGetsNoResponse(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		p := c.newPartition()
		c.write(frame(v, withAcks(0, produceRequest(p.holding(counted(2).bytes()))), 0))
		c.expectProduce(p, counted(1), appendedAt(2))
	})
}

func TestProduceWithoutAcksClosesTheConnectionWhenAPartitionFails(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		known, sender := c.newTopic(1), c.another()
		good := counted(1).bytes()
		sender.write(frame(v, withAcks(0, produceRequest(known.partition(1).holding(good), known.partition(0).holding(good))), 0))
		sender.expectClosed()
		eventually(c, "end offset of the sound partition", 1, func() int64 { return c.endOffset(known.partition(0)) })
	})
}

func TestProduceCapsTheMinimumISRAtTheReplicaCount(t *testing.T) {
	c := begin(t)
	p := c.newPartition("min.insync.replicas=9")
	c.expectProduce(p, counted(1), appendedAt(0))
	equal(c, "end offset", c.endOffset(p), 1)
}

func TestProduceStoresRecordsUnchangedInEveryEncoding(t *testing.T) {
	c := begin(t)
	sent := batchOf(
		record{timestamp: t0 + 5, key: []byte("key"), value: []byte("value")},
		record{timestamp: t0},
		record{timestamp: t0 + 9, key: []byte{}, value: []byte{}},
		record{timestamp: 0, value: bytes.Repeat([]byte("spans several blocks "), 10_000)},
		record{timestamp: t0, headers: []kmsg.Header{{Key: "twice", Value: []byte{1}}, {Key: "twice"}, {Key: "", Value: []byte{}}, {Key: "größe"}}},
	)
	for _, encoding := range encodings {
		c.run(encoding.name, func(c *client) {
			p := c.newPartition()
			stored := c.append(p, sent.compressed(encoding), counted(1).compressed(encoding))
			equal(c, "log", c.readAll(p), stored)
		})
	}
}

func TestProduceTakesZstdFromVersion7(t *testing.T) {
	begin(t).eachVersion(kmsg.Produce, func(c *client, v int16) {
		p, want := c.newPartition(), appendedAt(0)
		if v < 7 {
			want = refused(unsupportedCompressionType)
		}
		expect(c, c.produce(v, produceRequest(p.holding(counted(1).compressed(zstdCodec).bytes()))), produceResponse(p, want))
	})
}

func TestProduceRecompressesToTheTopicsCodec(t *testing.T) {
	c := begin(t)
	sent := stamped(t0+1, t0+7, t0+3)
	for _, target := range codecs {
		c.run(target.name, func(c *client) {
			p, who := c.newPartition("compression.type="+target.name), c.newProducer()
			var want []batch
			for i, source := range encodings {
				c.append(p, sent.from(who, int32(3*i)).compressed(source))
				want = append(want, sent.from(who, int32(3*i)).storedAt(int64(3*i)))
			}
			var got []batch
			for _, b := range c.readAll(p) {
				equal(c, "codec", b.Attributes&codecBits, target.id)
				got = append(got, c.decompressed(b))
			}
			equal(c, "log", got, want)
		})
	}
}

func TestProduceCorrectsTheLeaderEpochAndMaxTimestamp(t *testing.T) {
	c := begin(t)
	for _, encoding := range list(uncompressed, gzipCodec) {
		c.run(encoding.name, func(c *client) {
			p, right := c.newPartition(), stamped(t0+1, t0+7, t0+3).compressed(encoding)
			c.append(p,
				right.with(func(b *batch) { b.MaxTimestamp, b.PartitionLeaderEpoch = -1, 0 }),
				right.with(func(b *batch) { b.MaxTimestamp, b.PartitionLeaderEpoch = math.MaxInt64, 77 }))
			equal(c, "log", c.readAll(p), list(right.storedAt(0), right.storedAt(3)))
		})
	}
}

func TestProduceStampsTheAppendTime(t *testing.T) {
	c := begin(t)
	sent := stamped(t0, t0+(48*time.Hour).Milliseconds()) // The producer's times are not checked.
	for _, encoding := range codecs {
		c.run(encoding.name, func(c *client) {
			p := c.newPartition("message.timestamp.type=LogAppendTime")
			before := time.Now().UnixMilli()
			at := c.offer(p, sent.compressed(encoding)).LogAppendTime
			if after := time.Now().UnixMilli(); at < before || at > after {
				c.Errorf("append time is %d, want one from %d to %d", at, before, after)
			}
			want := sent.compressed(encoding).storedAt(0).with(func(b *batch) { b.Attributes, b.MaxTimestamp = b.Attributes|logAppendTimeBit, at })
			equal(c, "log", c.readAll(p), list(want))
			equal(c, "lookup by time", c.lookUp(p, t0+1), found(0, at))
			equal(c, "lookup past the append time", c.lookUp(p, at+1), notFound(none))
			equal(c, "lookup of the largest time", c.lookUp(p, maxTimestamp), found(0, at))
		})
	}
}
