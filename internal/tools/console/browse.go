package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/records"
)

// Where to read from, besides a position.
const (
	newest = "newest"
	live   = "live"
)

const (
	maxCount = 1000
	// maxGlance bounds the offsets that are read at first, so that very many partitions give fewer
	// each. Only a search goes back by more than maxLookBack in all.
	maxGlance   = 50_000
	maxLookBack = 1_000_000
	// reportInterval is the least time between two reports, and topicInterval between a tail's looks at its topic.
	reportInterval = 250 * time.Millisecond
	topicInterval  = 3 * time.Second
)

// report is a line of a stream. The page merges its records with those that it has, and keeps the best.
type report struct {
	Records []record `json:"records"`
	// These count from the stream's start.
	Scanned int64 `json:"scanned"`
	Matched int64 `json:"matched"`
	// Skipped counts the partitions that have no leader, and Short says that it gave up looking back.
	Skipped int  `json:"skipped"`
	Short   bool `json:"short"`
	Done    bool `json:"done"`
}

// browser finds the first or the last few records that match, by their time.
type browser struct {
	client *admin.Client
	query  records.Query
	count  int
	newest bool
	text   []byte // in lower case

	report
	found    map[int32]int // by partition
	emit     func(report) error
	reported time.Time
}

func browse(ctx context.Context, c *admin.Client, r *http.Request, emit func(report) error) error {
	count, err := numberIn(r, "count", 31)
	if err != nil || count < 1 || count > maxCount {
		return problem{http.StatusBadRequest, fmt.Sprintf("the count has to be from 1 to %d", maxCount)}
	}
	partitions, err := partitionsIn(ctx, c, r)
	if err != nil {
		return err
	}
	led, from := slices.DeleteFunc(slices.Clone(partitions), func(p admin.Partition) bool { return p.Leader == admin.NoLeader }), r.FormValue("from")
	b := &browser{
		client: c, count: int(count), newest: from == newest || from == live, text: bytes.ToLower([]byte(r.FormValue("search"))),
		report: report{Records: []record{}, Skipped: len(partitions) - len(led)}, found: map[int32]int{}, emit: emit,
	}
	b.query = records.Query{Partitions: led, Keep: b.matches, Budget: fetchBytes}
	switch each := min(b.count, max(maxGlance/max(len(led), 1), 1)); from {
	case live:
		err = b.follow(ctx, r.FormValue("topic"))
	case newest:
		err = b.lookBack(ctx, each)
	default:
		b.query.Each = each
		if b.query.From, err = admin.ParsePosition(from, time.Now()); err == nil {
			err = records.Read(ctx, c, b.query, b.take)
		}
	}
	if err != nil {
		return err
	}
	b.Done = true
	return emit(b.report)
}

func partitionsIn(ctx context.Context, c *admin.Client, r *http.Request) ([]admin.Partition, error) {
	var only []int32
	if r.FormValue("partition") != "" {
		index, err := numberIn(r, "partition", 31)
		if err != nil {
			return nil, err
		}
		only = []int32{int32(index)}
	}
	return c.Partitions(ctx, []string{r.FormValue("topic")}, only)
}

// follow ends with an error, also once it would miss records.
func (b *browser) follow(ctx context.Context, topic string) error {
	before, err := b.client.Topics(ctx, topic)
	if err != nil {
		return err
	}
	b.query.Follow, b.query.From = true, admin.BeforeEnd(0)
	looked := time.Now()
	return records.Read(ctx, b.client, b.query, func(some []*kgo.Record) error {
		if time.Since(looked) > topicInterval {
			looked = time.Now()
			if now, err := b.client.Topics(ctx, topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
				return err
			} else if err == nil && (now[0].ID != before[0].ID || len(now[0].Partitions) > len(before[0].Partitions)) {
				return errors.New("the topic now has other partitions; press Find to follow them")
			}
		}
		return b.take(some)
	})
}

// lookBack reads ever longer stretches, towards the start, of the partitions that have not given each
// records. Not every offset has one, or one that matches.
func (b *browser) lookBack(ctx context.Context, each int) error {
	unread, err := b.client.Spans(ctx, b.query.Partitions, admin.Position{}, true)
	if err != nil {
		return err
	}
	for stretch, covered := int64(each), int64(0); ; stretch *= 8 {
		b.query.Spans = map[admin.PartitionID]admin.Span{}
		for id, span := range unread {
			if span.End > span.Start && b.found[id.Index] < each {
				span.At = max(span.End-stretch, span.Start)
				b.query.Spans[id], unread[id], covered = span, admin.Span{Start: span.Start, End: span.At}, covered+span.End-span.At
			}
		}
		if b.Short = covered > maxLookBack && len(b.text) == 0; b.Short || len(b.query.Spans) == 0 {
			return nil
		}
		if err := records.Read(ctx, b.client, b.query, b.take); err != nil {
			return err
		}
	}
}

func (b *browser) matches(r *kgo.Record) bool {
	has := func(data []byte) bool { return bytes.Contains(bytes.ToLower(data), b.text) }
	b.Scanned++
	return len(b.text) == 0 || has(r.Key) || has(r.Value) || slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool {
		return has(h.Value) || strings.Contains(strings.ToLower(h.Key), string(b.text))
	})
}

// take keeps the best count of the records that are yet to be reported, and reports if it is time.
func (b *browser) take(some []*kgo.Record) error {
	for _, r := range some {
		b.Matched++
		b.found[r.Partition]++
	}
	for _, r := range best(some, b.count, b.newest, func(r *kgo.Record) place { return place{r.Timestamp.UnixMilli(), r.Offset, r.Partition} }) {
		b.Records = append(b.Records, shown(r, previewBytes))
	}
	b.Records = best(b.Records, b.count, b.newest, func(r record) place { return place{r.Timestamp, r.Offset, r.Partition} })
	if time.Since(b.reported) < reportInterval {
		return nil
	}
	line := b.report
	b.Records, b.reported = []record{}, time.Now()
	return b.emit(line)
}

// place orders records of several partitions.
type place struct {
	time, offset int64
	partition    int32
}

func best[T any](items []T, count int, newest bool, placeOf func(T) place) []T {
	slices.SortFunc(items, func(x, y T) int {
		a, b := placeOf(x), placeOf(y)
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.offset, b.offset), cmp.Compare(a.partition, b.partition))
	})
	if newest {
		slices.Reverse(items)
	}
	return items[:min(len(items), count)]
}
