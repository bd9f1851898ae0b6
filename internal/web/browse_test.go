package web_test

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// find returns the offsets that a stream reports, in order, and how many records it read.
func (s site) find(query string) (offsets []int64, scanned int) {
	s.t.Helper()
	for text := range strings.Lines(s.want("GET /api/records?topic=t&"+query, 200, `"done":true`)) {
		var line struct {
			Records []struct{ Offset int64 }
			Scanned int
		}
		must(s.t, json.Unmarshal([]byte(text), &line))
		for _, r := range line.Records {
			offsets = append(offsets, r.Offset)
		}
		scanned = line.Scanned
	}
	slices.Sort(offsets)
	return offsets, scanned
}

func TestTheNewestRecordsAreFoundBehindAbortedOnesAndFromTheEnd(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	client, _ := s.client(kgo.TransactionalID("id"))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		var some []*kgo.Record
		for i := range 5000 {
			some = append(some, &kgo.Record{Topic: "t", Value: fmt.Append(nil, "value ", i, ".")})
		}
		must(t, client.BeginTransaction(), client.ProduceSync(t.Context(), some...).FirstErr(), client.EndTransaction(t.Context(), commit))
	}
	s.await("GET /api/topic?name=t", 200, `"end_offset":10002`)
	for _, query := range []string{"from=newest&count=2", "from=newest&count=2&search=value"} {
		if got, _ := s.find(query); len(got) < 2 || !slices.Equal(got[len(got)-2:], []int64{4998, 4999}) {
			t.Errorf("%s gives %v", query, got)
		}
	}
	if got, scanned := s.find("from=newest&count=2&search=value+7."); !slices.Equal(got, []int64{7}) || scanned != 5000 {
		t.Errorf("a search gives %v of %d", got, scanned)
	}
}

func TestRecordsThatSwellAreReadAFewAtATime(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	client, _ := s.client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(32<<20))
	for i := range 40 {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: int32(i % 2), Value: make([]byte, 900_000)}).FirstErr())
	}
	if got, scanned := s.find("from=start&count=50"); len(got) != 40 || scanned != 40 {
		t.Errorf("it read %d, and reports %v", scanned, got)
	}
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: make([]byte, 17<<20)}).FirstErr())
	s.want("GET /api/record?topic=t&partition=0&offset=20", 422, "odradek consume")
}

func TestTailsAreLimitedAndFreedWhenTheirReaderGoes(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	var streams []io.ReadCloser
	for range 8 {
		streams = append(streams, s.stream(tail))
	}
	s.want(tail, 429, "busy")
	s.find("from=start&count=1")
	must(t, streams[0].Close())
	s.await("GET /api/records?topic=absent&from=live&count=1", 200, "there is no topic")
}

func TestATailEndsWhenItsTopicGetsOtherPartitions(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	rest := s.stream(tail)
	_, admin := s.client()
	_, err := admin.UpdatePartitions(t.Context(), 3, "t")
	must(t, err)
	if text, err := io.ReadAll(rest); err != nil || !strings.Contains(string(text), "other partitions") {
		t.Errorf("it ends with %q, %v", text, err)
	}
}
