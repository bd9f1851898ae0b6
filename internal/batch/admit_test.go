package batch

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/ids"
)

// checkAdmitted holds b to what the log relies on, and to kmsg's reading of it.
func checkAdmitted(t *testing.T, b Batch) {
	t.Helper()
	if err := b.Verify(); err != nil {
		t.Fatal(err)
	}
	body, s, err := b.unpack(anyLength, new(Allowance))
	if err != nil {
		t.Fatal(err)
	}
	defer s.release()
	records, err := parseWithKmsg(body)
	if err != nil || len(records) != int(b.Count()) || b.NextOffset() != ids.Offset(len(records)) {
		t.Fatalf("kmsg reads %d of %d records, up to offset %d: %v", len(records), b.Count(), b.LastOffset(), err)
	}
	for i, r := range records {
		if int(r.OffsetDelta) != i {
			t.Fatalf("record %d has offset delta %d", i, r.OffsetDelta)
		}
	}
}

func admitted(t rapid.TB, b Batch, topic func(*Rules)) Batch {
	t.Helper()
	b, err := Admit(b, verdict{topic: topic}.rules(), now, new(Allowance))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func drawRecords(t *rapid.T) []Record {
	field := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 0, 200))
	header := rapid.Custom(func(t *rapid.T) RecordHeader {
		return RecordHeader{Key: rapid.String().Draw(t, "key"), Value: field.Draw(t, "value")}
	})
	records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Record {
		return Record{
			Timestamp: rapid.Int64Range(-1, now+hour).Draw(t, "timestamp"),
			Key:       field.Draw(t, "key"),
			Value:     field.Draw(t, "value"),
			Headers:   append([]RecordHeader(nil), rapid.SliceOfN(header, 0, 3).Draw(t, "headers")...),
		}
	}), 1, 20).Draw(t, "records")
	for i := range records {
		records[i].Offset = ids.Offset(i)
	}
	return records
}

func TestRecordsSurviveEveryChangeOfCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		h := Header{
			ProducerID:    ids.ProducerID(rapid.Int64Min(0).Draw(t, "producer")),
			ProducerEpoch: ids.ProducerEpoch(rapid.Int16Min(0).Draw(t, "epoch")),
			BaseSequence:  rapid.Int32Min(0).Draw(t, "sequence"),
			Codec:         rapid.SampledFrom(allCodecs).Draw(t, "sent"),
			Transactional: rapid.Bool().Draw(t, "transactional"),
		}
		stored := rapid.SampledFrom(allCodecs).Draw(t, "stored")
		b := admitted(t, Build(h, records...), storedAs(stored))

		if got, err := b.Records(); err != nil || !reflect.DeepEqual(got, records) {
			t.Fatalf("read back %v, %v", got, err)
		}
		header, theirs, err := decodeWithKmsg(b)
		if err != nil || b.Verify() != nil || len(theirs) != len(records) {
			t.Fatalf("franz-go reads %d records: %v, %v", len(theirs), err, b.Verify())
		}
		for i, r := range theirs {
			if header.FirstTimestamp+r.TimestampDelta64 != records[i].Timestamp || !bytes.Equal(r.Value, records[i].Value) {
				t.Fatalf("franz-go reads record %d as %v", i, r)
			}
		}
		h.Codec = stored
		got := Header{
			ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), BaseSequence: b.BaseSequence(),
			Codec: b.Codec(), Transactional: b.Transactional(),
		}
		if got != h || header.ProducerID != int64(h.ProducerID) || header.FirstSequence != h.BaseSequence {
			t.Fatalf("header is %+v, want %+v", got, h)
		}
	})
}

func TestAdmitLeavesACorrectBatchAsItIs(t *testing.T) {
	for _, codec := range allCodecs {
		sent := Build(Anonymous(codec), textRecords(100, 50)...)
		before := slices.Clone(sent)
		if b := admitted(t, sent, storedAs(codec)); &b[0] != &sent[0] || !bytes.Equal(b, before) {
			t.Errorf("%v: the batch was copied or changed", codec)
		}
	}
}

func TestAdmitComputesTheMaxTimestamp(t *testing.T) {
	for _, stated := range []int64{-1, now - 9, now + 9*hour} {
		b := admitted(t, edited(at(now-9, now-1, now-5), func(b Batch) { b.putInt64(maxTimestampAt, stated) }), nil)
		if b.MaxTimestamp() != now-1 || b.Verify() != nil {
			t.Errorf("stated %d: got %d, %v", stated, b.MaxTimestamp(), b.Verify())
		}
	}
}

func TestAdmitStampsTheAppendTimeOnEveryRecord(t *testing.T) {
	for _, codec := range []Codec{None, LZ4} {
		b := admitted(t, at(5, 9), func(r *Rules) { logAppendTime(r); storedAs(codec)(r) })
		records, err := b.Records()
		if err != nil || b.Verify() != nil || !b.LogAppendTime() || records[0].Timestamp != now || records[1].Timestamp != now {
			t.Errorf("%v: got %v, %v, %v", codec, records, err, b.Verify())
		}
	}
}

func TestRecompressionKeepsATimeThatTheClientStamped(t *testing.T) {
	b := admitted(t, flagged(at(5, 9), logAppendTimeFlag), storedAs(Gzip))
	records, err := b.Records()
	if err != nil || b.LogAppendTime() || records[0].Timestamp != 9 || records[1].Timestamp != 9 {
		t.Errorf("got %v, %v", records, err)
	}
}

func TestTimestampLimitsAreInclusive(t *testing.T) {
	rules := verdict{topic: hourOld}.rules()
	_, err := Admit(at(now-hour-1, now-hour, now+hour, now+hour+1), rules, now, new(Allowance))
	faults, ok := errors.AsType[*RecordErrors](err)
	if !ok || len(faults.Records) != 2 || faults.Records[0].Index != 0 || faults.Records[1].Index != 3 {
		t.Fatalf("got %v, want faults in records 0 and 3", err)
	}
}

func TestRecordErrorsAreBoundedButAllCount(t *testing.T) {
	records := append(make([]Record, 2*MaxRecordErrors), Record{Key: []byte("k"), Timestamp: now + 2*hour})
	_, err := Admit(Build(Anonymous(Zstd), records...), verdict{topic: compacted}.rules(), now, new(Allowance))
	faults, ok := errors.AsType[*RecordErrors](err)
	if !ok || len(faults.Records) != MaxRecordErrors || !errors.Is(err, kerr.InvalidTimestamp) {
		t.Fatalf("got %v, want INVALID_TIMESTAMP and %d faults", err, MaxRecordErrors)
	}
}

func TestHigherLevelsCompressBetter(t *testing.T) {
	sent := Build(Anonymous(None), textRecords(500, 200)...)
	for codec, levels := range map[Codec][2]int{Gzip: {1, 9}, LZ4: {9, 17}, Zstd: {-131072, 22}} {
		var sizes [2]int
		for i, level := range levels {
			b := admitted(t, sent, func(r *Rules) {
				storedAs(codec)(r)
				r.GzipLevel, r.LZ4Level, r.ZstdLevel = level, level, level
			})
			checkAdmitted(t, b)
			sizes[i] = len(b)
		}
		if sizes[1] >= sizes[0] {
			t.Errorf("%v: levels %v give sizes %v", codec, levels, sizes)
		}
	}
}

func FuzzAdmit(f *testing.F) {
	for _, v := range allVerdicts() {
		if len(v.records) < 200 {
			f.Add(v.records, byte(0))
		}
	}
	records := textRecords(3, 60)
	records[1].Key, records[1].Headers = []byte("key"), []RecordHeader{{"name", []byte("value")}}
	for i, codec := range allCodecs {
		f.Add([]byte(Build(Anonymous(codec), records...)), byte(i<<4))
	}
	f.Add([]byte(around(Snappy, 3, snappyBlock(bodyOf(records...)))), byte(0))

	f.Fuzz(func(t *testing.T, data []byte, options byte) {
		data = slices.Clone(data)
		// Hardly a mutation would get past the checksum.
		if options&1 == 0 && len(data) >= HeaderSize {
			Batch(data).seal()
		}
		rules := defaultRules()
		rules.Compacted, rules.LogAppendTime = options&2 != 0, options&4 != 0
		rules.Recompress, rules.Codec = options&8 != 0, allCodecs[int(options>>4)%len(allCodecs)]

		framing := CheckFraming(data, firstZstdProduceVersion)
		b, err := Admit(data, rules, now, new(Allowance))
		if err != nil {
			if _, ok := errors.AsType[*kerr.Error](err); !ok {
				t.Fatalf("the error has no code: %v", err)
			}
			return
		}
		if framing != nil || len(b) > rules.MaxBytes {
			t.Fatalf("admitted %d bytes, whose framing gives %v", len(b), framing)
		}
		checkAdmitted(t, b)
		if _, err := b.Records(); err != nil {
			t.Fatal(err)
		}
	})
}

// BenchmarkAdmit has the batches of the "tiny" load.
func BenchmarkAdmit(b *testing.B) {
	const count, size = 150, 100
	for _, codec := range allCodecs {
		b.Run(codec.String(), func(b *testing.B) {
			sent, rules := Build(Anonymous(codec), textRecords(count, size)...), defaultRules()
			b.SetBytes(count * size)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Admit(sent, rules, now, new(Allowance)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
