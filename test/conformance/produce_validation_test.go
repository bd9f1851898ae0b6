package conformance

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patched is a copy of b with some bytes overwritten and the checksum left alone.
func patched(b []byte, at int, with ...byte) []byte {
	b = slices.Clone(b)
	copy(b[at:], with)
	return b
}

// oldMessage is a record in the format that preceded batches.
func oldMessage() []byte {
	b := (&kmsg.MessageV1{Magic: 1, Timestamp: t0, Value: make([]byte, 100)}).AppendTo(nil)
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-lengthAt-4))
	binary.BigEndian.PutUint32(b[lengthAt+4:], crc32.ChecksumIEEE(b[magicAt:]))
	return b
}

func TestProduceRefusesBadBatches(t *testing.T) {
	c := begin(t)
	p, good := c.newPartition(), counted(2).bytes()
	changed := func(change func(*batch)) []byte { return counted(2).with(change).bytes() }
	for name, test := range map[string]struct {
		records []byte
		want    produced
	}{
		"no bytes":                 {[]byte{}, refused(invalidRecord)},
		"a few bytes":              {good[:5], refused(invalidRecord)},
		"part of a header":         {good[:40], refused(invalidRecord)},
		"all but one byte":         {good[:len(good)-1], refused(invalidRecord)},
		"two batches":              {slices.Concat(good, good), refused(invalidRecord)},
		"old format":               {oldMessage(), refused(invalidRecord)},
		"future format":            {patched(good, magicAt, 3), refused(corruptMessage)},
		"negative format":          {patched(good, magicAt, 0xff), refused(corruptMessage)},
		"negative length":          {patched(good, lengthAt, 0xff, 0xff, 0xff, 0xff), refused(corruptMessage)},
		"length zero":              {patched(good, lengthAt, 0, 0, 0, 0), refused(corruptMessage)},
		"length past the end":      {patched(good, lengthAt, 0x01, 0, 0, 0), refused(invalidRecord)},
		"length within the header": {patched(good[:42], lengthAt, 0, 0, 0, 30), refused(unknownServerError)},
		"wrong checksum":           {patched(good, checksumAt, ^good[checksumAt]), refused(corruptMessage)},
		"flipped bit":              {patched(good, len(good)-2, good[len(good)-2]^1), refused(corruptMessage)},
		"base offset":              {changed(func(b *batch) { b.FirstOffset = 5 }), refusedByLog(invalidRecord)},
		"negative base offset":     {changed(func(b *batch) { b.FirstOffset = -1 }), refusedByLog(invalidRecord)},
		"base offset and checksum": {patched(changed(func(b *batch) { b.FirstOffset = 5 }), checksumAt, 0, 0), refusedByLog(invalidRecord)},
		"no records":               {changed(func(b *batch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }), refusedByLog(invalidRecord)},
		"negative count":           {changed(func(b *batch) { b.NumRecords = -1 }), refusedByLog(invalidRecord)},
		"count against the delta":  {changed(func(b *batch) { b.LastOffsetDelta = 5 }), refusedByLog(invalidRecord)},
		"control batch":            {changed(func(b *batch) { b.Attributes = controlBit }), refusedByLog(invalidRecord)},
		"id without a sequence":    {changed(func(b *batch) { b.ProducerID, b.ProducerEpoch = 7, 0 }), refusedByLog(invalidRecord)},
	} {
		c.run(name, func(c *client) {
			for _, v := range list(3, 8, newest(kmsg.Produce)) {
				expect(c, c.produce(v, produceRequest(p.holding(test.records))), produceResponse(p, test.want))
			}
		})
	}
	c.expectProduce(p, counted(1), appendedAt(0))
}

func TestProduceRefusesNullRecords(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.send(newest(kmsg.Produce), produceRequest(p.holding(nil)))
	differs("unanswered-requests",
		func() { expect(c, receive[*kmsg.ProduceResponse](c), produceResponse(p, refused(invalidRecord))) },
		c.expectSilence)()
}

func TestProduceDropsAFragmentAfterTheBatch(t *testing.T) {
	c := begin(t)
	p, good := c.newPartition(), counted(2).bytes()
	for i, fragment := range list(good[:3], good[:len(good)-1]) {
		resp := c.produce(newest(kmsg.Produce), produceRequest(p.holding(slices.Concat(good, fragment))))
		expect(c, resp, produceResponse(p, appendedAt(int64(2*i))))
	}
	equal(c, "log", c.readAll(p), list(counted(2).storedAt(0), counted(2).storedAt(2)))
}

func TestProduceRefusesBadRecordsInEveryEncoding(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	// A record's fields are zigzag varints: attributes, time, offset, key, value, headers.
	raw := func(fields ...byte) batch {
		return counted(1).with(func(b *batch) { b.Records = append(binary.AppendVarint(nil, int64(len(fields))), fields...) })
	}
	claiming := func(count int32) batch {
		return counted(2).with(func(b *batch) { b.NumRecords, b.LastOffsetDelta = count, count-1 })
	}
	for name, bad := range map[string]batch{
		"fewer records than counted": claiming(3),
		"more records than counted":  claiming(1),
		"two billion records":        claiming(math.MaxInt32),
		"record cut short":           counted(2).with(func(b *batch) { b.Records = b.Records[:len(b.Records)-3] }),
		"key past the end":           raw(0, 0, 0, 100, 'k', 1, 0),
		"value past the end":         raw(0, 0, 0, 1, 100, 'v', 0),
		"negative header count":      raw(0, 0, 0, 1, 1, 1),
		"false header count":         raw(0, 0, 0, 1, 1, 0xfe, 0xff, 0xff, 0xff, 0x0f),
		"null header key":            raw(0, 0, 0, 1, 1, 2, 1, 1),
	} {
		for _, encoding := range codecs {
			c.run(name+" "+encoding.name, func(c *client) { c.expectProduce(p, bad.compressed(encoding), refusedByLog(invalidRecord)) })
		}
	}
	c.expectProduce(p, raw(0, 0, 0, 1, 1, 0, 'x'), refusedByLog(invalidRecord))
	c.expectProduce(p, raw(0, 0, 0, 1, 1, 0), appendedAt(0))
}

func TestProduceJudgesRecordsThatKafkaReadsLoosely(t *testing.T) {
	c := begin(t)
	// Each is a zigzag length, then attributes, time, offset, key, value and headers.
	raw := func(record ...byte) batch { return counted(1).with(func(b *batch) { b.Records = record }) }
	c.expectProduce(c.newPartition(), raw(14, 0, 0, 0, 1, 1, 0).compressed(gzipCodec),
		differs("record-length", refusedByLog(invalidRecord), appendedAt(0)))
	c.expectProduce(c.newPartition(), raw(20, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x10, 1, 1, 0),
		differs("wide-varint", refusedByLog(invalidRecord), appendedAt(0)))
}

func TestProduceRefusesWhatItCannotDecompress(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	for _, encoding := range encodings[1:] {
		c.run(encoding.name, func(c *client) {
			notCompressed := counted(2).with(func(b *batch) { b.Attributes = encoding.id })
			halved := counted(2).compressed(encoding).with(func(b *batch) { b.Records = b.Records[:len(b.Records)/2] })
			for _, bad := range list(notCompressed, halved) {
				equal(c, "error", c.offer(p, bad).ErrorCode, unknownServerError)
			}
		})
	}
	c.run("unknown codec", func(c *client) {
		equal(c, "error", c.offer(p, counted(2).with(func(b *batch) { b.Attributes = 5 })).ErrorCode, unknownServerError)
	})
	c.expectProduce(p, counted(1), appendedAt(0))
}

func TestProduceTakesMisnumberedRecordsUnlessTheyStayCompressed(t *testing.T) {
	c := begin(t)
	sound := batchOf(record{timestamp: t0}, record{timestamp: t0})
	gapped := sound.with(func(b *batch) {
		b.Records = slices.Concat(encodeRecord(kmsg.Record{OffsetDelta: 4}), encodeRecord(kmsg.Record{OffsetDelta: 9}))
	})

	p := c.newPartition()
	c.expectProduce(p, gapped.compressed(gzipCodec), refusedByLog(unknownServerError))
	c.expectProduce(p, gapped, appendedAt(0))
	equal(c, "uncompressed batch", only(c, c.readAll(p)), differs("misnumbered-records", sound, gapped).storedAt(0))

	p = c.newPartition("compression.type=lz4")
	c.expectProduce(p, gapped.compressed(gzipCodec), appendedAt(0))
	equal(c, "recompressed batch", c.decompressed(only(c, c.readAll(p))), sound.storedAt(0))
}

func TestProduceLimitsTheSizeOfABatch(t *testing.T) {
	const defaultLimit, segmentBytes = 1<<20 + 12, 1 << 20
	c := begin(t)
	c.run("by default", func(c *client) {
		p := c.newPartition()
		c.expectProduce(p, sized(defaultLimit+1, t0), refused(messageTooLarge))
		c.expectProduce(p, sized(defaultLimit, t0), appendedAt(0))
	})
	c.run("as sent, before the checksum", func(c *client) {
		p := c.newPartition("max.message.bytes=1000")
		damaged := patched(sized(1001, t0).bytes(), checksumAt, 0, 0)
		expect(c, c.produce(newest(kmsg.Produce), produceRequest(p.holding(damaged))), produceResponse(p, refused(messageTooLarge)))
		c.expectProduce(p, sized(50_000, t0).compressed(gzipCodec), appendedAt(0))
	})
	c.run("again after recompression", func(c *client) {
		p := c.newPartition("max.message.bytes=1000", "compression.type=uncompressed")
		c.expectProduce(p, sized(1001, t0).compressed(gzipCodec), refused(messageTooLarge))
		c.expectProduce(p, sized(1000, t0).compressed(gzipCodec), appendedAt(0))
	})
	c.run("to one segment", func(c *client) {
		p := c.newPartition("max.message.bytes=5000000", "segment.bytes=1048576")
		c.expectProduce(p, sized(segmentBytes+1, t0), refused(recordListTooLarge))
		c.expectProduce(p, sized(segmentBytes, t0), appendedAt(0))
	})
}

func TestProduceNamesTheRecordsWithBadTimestamps(t *testing.T) {
	c := begin(t)
	now, minute := time.Now().UnixMilli(), time.Minute.Milliseconds()
	c.run("an hour ahead by default", func(c *client) {
		p := c.newPartition()
		c.eachVersion(kmsg.Produce, func(c *client, v int16) {
			for _, encoding := range list(uncompressed, lz4Codec) {
				ahead := stamped(now, now+80*minute, now, math.MaxInt64).compressed(encoding)
				expect(c, c.produce(v, produceRequest(p.holding(ahead.bytes()))), produceResponse(p, refusedByLog(invalidTimestamp, 1, 3)))
			}
		})
		result := c.offer(p, stamped(now+80*minute))
		c.explained(result.ErrorMessage)
		c.explained(only(c, result.ErrorRecords).ErrorMessage)
		c.expectProduce(p, stamped(now+59*minute, 0, -1, -5), appendedAt(0))
	})
	c.run("within the topic's limits", func(c *client) {
		p := c.newPartition("message.timestamp.before.max.ms=1800000", "message.timestamp.after.max.ms=600000")
		c.expectProduce(p, stamped(now-31*minute, now, now+30*minute), refusedByLog(invalidTimestamp, 0, 2))
		c.expectProduce(p, stamped(now-10*minute, now+9*minute, -1), appendedAt(0))
	})
	c.run("claiming an append time", func(c *client) {
		p := c.newPartition("message.timestamp.type=LogAppendTime")
		c.expectProduce(p, counted(2).with(func(b *batch) { b.Attributes = logAppendTimeBit }), refusedByLog(invalidTimestamp, 0, 1))
	})
}

func TestProduceNamesABoundedNumberOfRecords(t *testing.T) {
	c := begin(t)
	result := c.offer(c.newPartition(), stamped(slices.Repeat([]int64{math.MaxInt64}, 1000)...))
	equal(c, "error", result.ErrorCode, invalidTimestamp)
	equal(c, "records named", len(result.ErrorRecords), differs("record-errors", 256, 1000))
}

func TestProduceNamesTheRecordsThatLackAKeyOnACompactedTopic(t *testing.T) {
	c := begin(t)
	keyed, emptyKey, keyless := record{timestamp: t0, key: []byte("k")}, record{timestamp: t0, key: []byte{}}, record{timestamp: t0}
	for _, policy := range list("compact", "compact,delete") {
		c.run(policy, func(c *client) {
			p := c.newPartition("cleanup.policy=" + policy)
			for _, encoding := range list(uncompressed, zstdCodec) {
				c.expectProduce(p, batchOf(keyless, keyed, keyless).compressed(encoding), refusedByLog(invalidRecord, 0, 2))
			}
			c.expectProduce(p, batchOf(keyless, record{timestamp: math.MaxInt64, key: []byte("k")}), refusedByLog(invalidTimestamp, 0, 1))
			c.expectProduce(p, batchOf(keyed, emptyKey), appendedAt(0))
		})
	}
}

func TestProduceRefusesAWholeRequestWithATransactionalBatchAndNoTransactionalID(t *testing.T) {
	c := begin(t)
	known := c.newTopic(2)
	transactional := counted(1).from(c.newProducer(), 0).with(func(b *batch) { b.Attributes = transactionalBit })
	c.eachVersion(kmsg.Produce, func(c *client, v int16) {
		resp := c.produce(v, produceRequest(known.partition(0).holding(counted(1).bytes()), known.partition(1).holding(transactional.bytes())))
		failed := refused(transactionalIDAuthFailed)
		expectAnyOrder(c, resp, &kmsg.ProduceResponse{Topics: list(known.produced(map[int32]produced{0: failed, 1: failed}))})
	})
	equal(c, "end offset", c.endOffset(known.partition(0)), 0)
}

func TestProduceLimitsTheSizeOfADecompressedRecord(t *testing.T) {
	c := begin(t)
	p := c.newPartition("max.decompressed.message.bytes=1000")
	fits := record{timestamp: t0, value: make([]byte, 900)}
	for i, encoding := range encodings[1:] {
		c.expectProduce(p, sized(1100, t0).compressed(encoding), refusedByLog(invalidRecord))
		c.expectProduce(p, batchOf(fits, fits).compressed(encoding), appendedAt(int64(2*i)))
	}
	equal(c, "error without compression", c.offer(p, sized(1100, t0)).ErrorCode, none)
}

func TestProduceSurvivesACompressionBomb(t *testing.T) {
	const records, recordBytes = 1024, 1 << 20
	c := begin(t)
	p := c.newPartition()
	// Frames that follow each other are one stream, so the zeros are compressed only once.
	zeros := zstdCodec.compress(make([]byte, recordBytes))
	bomb := counted(records).with(func(b *batch) {
		b.Attributes, b.Records = zstdCodec.id, nil
		for i := range int64(records) {
			fields := binary.AppendVarint(append(binary.AppendVarint([]byte{0, 0}, i), 1), recordBytes-1) // The last zero counts the headers.
			start := append(binary.AppendVarint(nil, int64(len(fields)+recordBytes)), fields...)
			b.Records = append(append(b.Records, zstdCodec.compress(start)...), zeros...)
		}
	})
	c.expectProduce(p, bomb, differs("decompression-limit", refused(messageTooLarge), appendedAt(0)))
	equal(c, "error of the next batch", c.offer(p, counted(1)).ErrorCode, none)
}
