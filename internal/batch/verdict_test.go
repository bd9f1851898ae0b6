package batch

import (
	"bytes"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

// verdict is what a client can send, and the error it gets; nil is none. Apache
// Kafka 4.4 gives the same answers, except in stricterVerdicts.
type verdict struct {
	name    string
	records []byte
	topic   func(*Rules)
	want    *kerr.Error
}

var (
	errCorrupt   = kerr.CorruptMessage
	errInvalid   = kerr.InvalidRecord
	errTimestamp = kerr.InvalidTimestamp
	errTooLarge  = kerr.MessageTooLarge
	errUnknown   = kerr.UnknownServerError
)

func compacted(r *Rules)     { r.Compacted = true }
func logAppendTime(r *Rules) { r.LogAppendTime = true }
func hourOld(r *Rules)       { r.TimestampBeforeMax = hour }
func small(r *Rules)         { r.MaxBytes = 1000 }

func storedAs(codec Codec) func(*Rules) {
	return func(r *Rules) { r.Recompress, r.Codec = true, codec }
}

func smallAndStoredAs(codec Codec) func(*Rules) {
	return func(r *Rules) { small(r); storedAs(codec)(r) }
}

func at(timestamps ...int64) Batch {
	var records []Record
	for _, ts := range timestamps {
		records = append(records, Record{Timestamp: ts})
	}
	return Build(Anonymous(None), records...)
}

func withByte(b []byte, at int, value byte) []byte {
	b = slices.Clone(b)
	b[at] = value
	return b
}

func withInt32(b Batch, at int, value int32) Batch {
	return edited(b, func(b Batch) { b.putInt32(at, value) })
}

func flagged(b Batch, flag byte) Batch {
	return edited(b, func(b Batch) { b.setAttributes(b.attributes() | flag) })
}

func framingVerdicts() []verdict {
	good := at(now, now)
	big := Build(Anonymous(None), textRecords(1, 2000)...)
	badChecksum := func(b []byte) []byte { return withByte(b, checksumAt, ^b[checksumAt]) }
	return []verdict{
		{"one batch", good, nil, nil},
		{"no bytes", []byte{}, nil, errInvalid},
		{"cut inside the length", good[:11], nil, errInvalid},
		{"cut inside the records", good[:len(good)-1], nil, errInvalid},
		{"two batches", slices.Concat(good, good), nil, errInvalid},
		{"a few trailing bytes", slices.Concat(good, make([]byte, 11)), nil, nil},
		{"a second batch that is cut off", slices.Concat(good, good[:30]), nil, nil},
		{"trailing zeros as long as a length", slices.Concat(good, make([]byte, 12)), nil, errCorrupt},
		{"length below any format's", withByte(good, lengthAt+3, 13), nil, errCorrupt},
		{"negative length", withByte(good, lengthAt, 0xff), nil, errCorrupt},
		{"length ends in the header", edited(good[:51], func(Batch) {}), nil, errCorrupt},
		{"old format", withByte(good, magicAt, 1), nil, errInvalid},
		{"future format", withByte(good, magicAt, 3), nil, errCorrupt},
		{"negative format", withByte(good, magicAt, 0x80), nil, errCorrupt},
		{"bad checksum", badChecksum(good), nil, errCorrupt},
		{"base offset comes before size", withByte(big, baseOffsetAt+7, 1), small, errInvalid},
		{"size comes before checksum", badChecksum(big), small, errTooLarge},
		{"checksum comes before codec", badChecksum(flagged(good, 5)), nil, errCorrupt},
		{"exactly the size limit", big, func(r *Rules) { r.MaxBytes = len(big) }, nil},
	}
}

func headerVerdicts() []verdict {
	good := at(now, now)
	from := func(h Header) Batch { return Build(h, Record{Timestamp: now}) }
	return []verdict{
		{"unknown codec", flagged(good, 7), nil, errUnknown},
		{"no records", around(None, 0, nil), nil, errInvalid},
		{"negative count", around(None, -1, nil), nil, errInvalid},
		{"count and offsets disagree", withInt32(good, lastOffsetDeltaAt, 5), nil, errInvalid},
		{"control batch", flagged(good, controlFlag), nil, errInvalid},
		{"unknown attributes", edited(good, func(b Batch) { b[attributesAt] = 0xff }), nil, nil},
		{"negative sequence", from(Header{ProducerID: 7, BaseSequence: -1}), nil, errInvalid},
		{"negative sequence and no producer", from(Header{ProducerID: -5, BaseSequence: -9}), nil, nil},
		{"no epoch", from(Header{ProducerID: 8, ProducerEpoch: -1}), nil, nil},
		{"no epoch, recompressed", from(Header{ProducerID: 9, ProducerEpoch: -1}), storedAs(Gzip), errUnknown},
	}
}

func recordVerdicts() []verdict {
	// A record is its length, attributes, timestamp, offset, key, value and headers.
	one := varints(6, 0, 0, 0, -1, -1, 0)
	endless := bytes.Repeat([]byte{0xff}, 12)
	var verdicts []verdict
	for _, codec := range []Codec{None, Gzip} {
		add := func(name string, count int32, body []byte, want *kerr.Error) {
			verdicts = append(verdicts, verdict{codec.String() + ": " + name, packed(codec, count, body), nil, want})
		}
		add("smallest record", 1, one, nil)
		add("too few records", 2, one, errInvalid)
		add("two billion records", 1<<31-1, one, errInvalid)
		add("too many records", 1, slices.Concat(one, one), errInvalid)
		add("a byte after the records", 1, append(slices.Clone(one), 0), errInvalid)
		add("any negative length is null", 1, varints(6, 0, 0, 0, -7, -9, 0), nil)
		add("padded varint", 1, []byte{14, 0, 0x80, 0, 0, 1, 1, 0}, nil)
		add("key past the end", 1, varints(6, 0, 0, 0, 50, -1, 0), errInvalid)
		add("value past the end", 1, varints(10, 0, 0, 0, -1, 1<<31-1, 0), errInvalid)
		add("negative header count", 1, varints(6, 0, 0, 0, -1, -1, -1), errInvalid)
		add("two billion headers", 1, varints(10, 0, 0, 0, -1, -1, 1<<31-1), errInvalid)
		add("null header key", 1, varints(8, 0, 0, 0, -1, -1, 1, -1, -1), errInvalid)
		add("null header value", 1, varints(8, 0, 0, 0, -1, -1, 1, 0, -1), nil)
		add("endless timestamp", 1, slices.Concat(varints(13, 0), endless), errInvalid)
		add("length cut off", 1, endless[:2], errInvalid)
	}
	misnumbered := slices.Concat(one, varints(6, 0, 0, 5, -1, -1, 0))
	zeros := Record{Timestamp: now, Value: make([]byte, 100_000)}
	return append(verdicts, []verdict{
		{"endless length", packed(None, 1, endless), nil, errUnknown},
		{"endless length, compressed", packed(Gzip, 1, endless), nil, errInvalid},
		{"negative length of a record", packed(None, 1, varints(-6, 0, 0, 0, -1, -1, 0)), nil, errInvalid},
		{"length too short", packed(None, 1, varints(5, 0, 0, 0, -1, -1, 0)), nil, errInvalid},
		{"length too long", packed(None, 1, varints(7, 0, 0, 0, -1, -1, 0, 0)), nil, errInvalid},
		{"misnumbered", packed(None, 2, misnumbered), nil, nil},
		{"misnumbered, compressed", packed(LZ4, 2, misnumbered), nil, errUnknown},
		{"misnumbered, recompressed", packed(LZ4, 2, misnumbered), storedAs(Zstd), nil},
		{"too large once decompressed", Build(Anonymous(Zstd), zeros), smallAndStoredAs(None), errTooLarge},
		{"too large once recompressed", Build(Anonymous(Zstd), zeros), smallAndStoredAs(Snappy), errTooLarge},
		{"too large until compressed", Build(Anonymous(None), zeros), smallAndStoredAs(Zstd), errTooLarge},
	}...)
}

func topicVerdicts() []verdict {
	keyed := func(key []byte, ts int64) Record { return Record{Key: key, Timestamp: ts} }
	plain := func(records ...Record) Batch { return Build(Anonymous(None), records...) }
	return []verdict{
		{"a bomb over the record limit", zeroValue(1 << 30), func(r *Rules) { r.MaxRecordBytes = 1000 }, errInvalid},
		{"no key", plain(keyed(nil, now)), compacted, errInvalid},
		{"empty key", plain(keyed([]byte{}, now)), compacted, nil},
		{"key comes before timestamp", plain(keyed(nil, now+2*hour)), compacted, errInvalid},
		{"any bad timestamp sets the code", plain(keyed(nil, now), keyed([]byte("k"), now+2*hour), keyed(nil, now)), compacted, errTimestamp},
		{"too far ahead", at(now, now+2*hour), nil, errTimestamp},
		{"too far behind", at(now-2*hour, now), hourOld, errTimestamp},
		{"no timestamp", at(-1), hourOld, nil},
		{"negative timestamp", at(-2), nil, nil},
		{"negative timestamp, recompressed", at(-2), storedAs(LZ4), errUnknown},
		{"any timestamp when the broker stamps", at(now + 2*hour), logAppendTime, nil},
		{"client claims append time", flagged(at(now), logAppendTimeFlag), nil, nil},
		{"client claims append time with none", flagged(at(-1), logAppendTimeFlag), nil, errTimestamp},
		{"client claims append time where the broker stamps", flagged(at(now), logAppendTimeFlag), logAppendTime, errTimestamp},
	}
}

func codecVerdicts() []verdict {
	const count = 1000 // Several blocks in every framing.
	body := bodyOf(textRecords(count, 100)...)
	head, tail := body[:50_000], body[50_000:]
	payload := func(codec Codec, data []byte) []byte { return packed(codec, count, data)[HeaderSize:] }
	junk := []byte("these bytes are no codec's work")
	spoiled := func(b []byte, fromEnd int) []byte { return withByte(b, len(b)-fromEnd, ^b[len(b)-fromEnd]) }
	javaLZ4 := payload(LZ4, body)
	literals := append([]byte{7 << 4}, varints(6, 0, 0, 0, -1, -1, 0)...)

	var verdicts []verdict
	add := func(codec Codec, name string, want *kerr.Error, parts ...[]byte) {
		verdicts = append(verdicts, verdict{codec.String() + ": " + name, around(codec, count, slices.Concat(parts...)), nil, want})
	}
	for _, codec := range allCodecs[1:] {
		whole := payload(codec, body)
		add(codec, "as written here", nil, whole)
		add(codec, "cut in half", errUnknown, whole[:len(whole)/2])
		add(codec, "junk", errUnknown, junk)
	}
	add(Gzip, "empty", errUnknown)
	add(Gzip, "two members", nil, gzipMember(head), gzipMember(tail))
	add(Gzip, "trailing junk", nil, gzipMember(body), junk)
	add(Gzip, "bad checksum", errUnknown, spoiled(gzipMember(body), 5))
	add(Snappy, "empty", errUnknown)
	add(Snappy, "raw", nil, snappyBlock(body))
	add(Snappy, "two streams", nil, payload(Snappy, head), payload(Snappy, tail))
	add(Snappy, "a few trailing bytes", nil, payload(Snappy, body), junk[:3])
	add(Snappy, "any version", nil, withByte(payload(Snappy, body), len(xerialMagic)+3, 0))
	add(LZ4, "empty", errUnknown)
	add(LZ4, "4 MiB blocks and a content checksum", nil, lz4Stream(body))
	add(LZ4, "content size", nil, lz4Stream(body, lz4.SizeOption(uint64(len(body)))))
	add(LZ4, "block checksums", nil, lz4Stream(body, lz4.BlockChecksumOption(true), lz4.BlockSizeOption(lz4.Block64Kb)))
	add(LZ4, "bad block checksum", errUnknown, spoiled(lz4Stream(body, lz4.BlockChecksumOption(true)), 9))
	add(LZ4, "bad content checksum", nil, spoiled(lz4Stream(body), 1))
	add(LZ4, "bad header checksum", errUnknown, withByte(javaLZ4, 6, ^javaLZ4[6]))
	add(LZ4, "no end mark", errUnknown, javaLZ4[:len(javaLZ4)-4])
	add(LZ4, "trailing junk", nil, javaLZ4, junk)
	add(LZ4, "two frames", errInvalid, lz4Stream(head), lz4Stream(tail))
	add(Zstd, "empty", errInvalid)
	add(Zstd, "content size", nil, zstdSized(body))
	add(Zstd, "no content size", nil, zstdUnsized(21, body, 0))
	add(Zstd, "largest window", nil, zstdUnsized(27, body, 0))
	add(Zstd, "window too large", errUnknown, zstdUnsized(28, body, 0))
	add(Zstd, "two frames", nil, zstdSized(head), zstdSized(tail))
	add(Zstd, "trailing junk", errUnknown, zstdSized(body), junk)
	add(Zstd, "a gigabyte after the records", errInvalid, zstdUnsized(21, body, 1<<30))
	add(Zstd, "a gigabyte of zeros", errInvalid, zstdUnsized(21, nil, 1<<30))
	// The record's last four bytes are copied from the zero before them.
	endsInMatch := slices.Concat([]byte{3 << 4}, varints(6, 0, 0), []byte{1, 0, 0})
	// A value of nine zeros: one literal, a copy, and a copy from offset 0, which
	// in S2 means the offset before.
	repeats := slices.Concat([]byte{16, 6 << 2}, varints(15, 0, 0, 0, -1, 9, 0), []byte{1, 1, 1, 0, 0, 0})
	return append(verdicts, []verdict{
		{"snappy: by hand", around(Snappy, 1, withByte(repeats, 12, 1)), nil, nil},
		{"snappy: S2's extension", around(Snappy, 1, repeats), nil, errUnknown},
		{"lz4: by hand", around(LZ4, 1, lz4ByHand(0x60, 0x40, literals)), nil, nil},
		{"lz4: linked blocks", around(LZ4, 1, lz4ByHand(0x40, 0x40, literals)), nil, errUnknown},
		{"lz4: bad block size", around(LZ4, 1, lz4ByHand(0x60, 0x30, literals)), nil, errUnknown},
		{"lz4: block ends in a match", around(LZ4, 1, lz4ByHand(0x60, 0x40, endsInMatch)), nil, errUnknown},
		{"zstd: a value of 9 MiB", zeroValue(9 << 20), nil, nil},
	}...)
}

// stricterVerdicts are refused here and stored by Kafka, whose consumers then
// cannot read them, or run out of memory trying.
func stricterVerdicts() []verdict {
	return []verdict{
		{"wrong record length, compressed", packed(Gzip, 1, varints(5, 0, 0, 0, -1, -1, 0)), nil, errInvalid},
		{"varint wider than 32 bits", packed(None, 1, []byte{20, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x10, 1, 1, 0}), nil, errInvalid},
		{"a value over the unpacking limit", zeroValue(MaxUnpackedBytes), nil, errTooLarge},
	}
}

func allVerdicts() []verdict {
	return slices.Concat(framingVerdicts(), headerVerdicts(), recordVerdicts(), topicVerdicts(), codecVerdicts(), stricterVerdicts())
}

func (v verdict) rules() *Rules {
	rules := defaultRules()
	if v.topic != nil {
		v.topic(rules)
	}
	return rules
}

func TestAdmitGivesKafkasVerdicts(t *testing.T) {
	for _, v := range allVerdicts() {
		t.Run(v.name, func(t *testing.T) {
			var b Batch
			err := CheckFraming(v.records, firstZstdProduceVersion)
			if err == nil {
				b, err = Admit(slices.Clone(v.records), v.rules(), now, new(Allowance))
			}
			if v.want == nil {
				if err != nil {
					t.Fatalf("refused with code %d: %v", reject.Code(err), err)
				}
				checkAdmitted(t, b)
			} else if reject.Code(err) != v.want.Code || reject.Message(err) == nil {
				t.Fatalf("got code %d (%v), want %s with a message", reject.Code(err), err, v.want.Message)
			}
		})
	}
}

func TestCheckFramingAllowsZstdFromVersion7(t *testing.T) {
	b := Build(Anonymous(Zstd), Record{})
	for _, c := range []struct {
		records []byte
		version int16
		want    int16
	}{
		{b, 7, 0},
		{b, 6, kerr.UnsupportedCompressionType.Code},
		{slices.Concat(b, b), 6, kerr.UnsupportedCompressionType.Code},
		{slices.Concat(b, b), 7, errInvalid.Code},
		{at(now), 3, 0},
		{nil, 3, errInvalid.Code},
		{edited(at(now)[:producerEpochAt-1], func(Batch) {}), 3, errUnknown.Code},
	} {
		if got := reject.Code(CheckFraming(c.records, c.version)); got != c.want {
			t.Errorf("%d bytes at version %d: got code %d, want %d", len(c.records), c.version, got, c.want)
		}
	}
}
