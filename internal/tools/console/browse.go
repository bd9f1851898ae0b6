package console

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/records"
)

const (
	maxCount = 1000
	// maxGlance bounds the records that are read to fill a list, so that a topic with very many
	// partitions gives fewer of each.
	maxGlance = 50_000
	// reportInterval is the least time between two lines of a stream, and slotWait how long one waits for its turn.
	reportInterval = 250 * time.Millisecond
	slotWait       = 2 * time.Second
)

// report is a line of a stream. The page merges its records with those that it has, and keeps the best.
type report struct {
	Records []record `json:"records"`
	// These count from the stream's start.
	Scanned int64 `json:"scanned"`
	Matched int64 `json:"matched"`
	// Skipped names the partitions that have no leader.
	Skipped []int32 `json:"skipped"`
	Done    bool    `json:"done"`
}

// browser finds the first or the last few records that match, by their time.
type browser struct {
	report
	count  int
	newest bool
	text   []byte // in lower case
}

func (c *Console) streamRecords(w http.ResponseWriter, r *http.Request) {
	s, err := c.sessionOf(r)
	if err == nil {
		turn, cancel := context.WithTimeout(r.Context(), slotWait)
		defer cancel()
		err = c.streams.await(turn)
	}
	if err != nil {
		fail(w, err)
		return
	}
	defer c.streams.release()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errLoggedOut) })()

	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no")
	if err := browse(ctx, s.client, r, func(line report) error { s.touch(); return send(w, line) }); err != nil {
		_ = send(w, problemOf(err)) // nobody is left to tell
	}
}

func browse(ctx context.Context, c *admin.Client, r *http.Request, emit func(report) error) error {
	b := &browser{report: report{Records: []record{}, Skipped: []int32{}}, text: bytes.ToLower([]byte(r.FormValue("search")))}
	query, err := b.query(ctx, c, r)
	if err != nil {
		return err
	}
	var reported time.Time
	err = records.Read(ctx, c, query, func(some []*kgo.Record) error {
		if b.add(some); time.Since(reported) < reportInterval {
			return nil
		}
		line := b.report
		b.Records, reported = []record{}, time.Now()
		return emit(line)
	})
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

// query takes "newest", "live" or a position for where to read from.
func (b *browser) query(ctx context.Context, c *admin.Client, r *http.Request) (q records.Query, _ error) {
	count, err := numberIn(r, "count", 31)
	if err != nil || count < 1 || count > maxCount {
		return q, problem{http.StatusBadRequest, fmt.Sprintf("the count has to be from 1 to %d", maxCount)}
	}
	partitions, err := partitionsIn(ctx, c, r)
	if err != nil {
		return q, err
	}
	for _, p := range partitions {
		if p.Leader == admin.NoLeader {
			b.Skipped = append(b.Skipped, p.Index)
		} else {
			q.Partitions = append(q.Partitions, p)
		}
	}
	b.count, q.Keep = int(count), b.matches
	share := max(maxGlance/max(len(partitions), 1), 1)
	switch from := r.FormValue("from"); {
	case from == "live":
		b.newest, q.Follow, q.From = true, true, admin.BeforeEnd(0)
	case from == "newest" && len(b.text) > 0:
		b.newest = true
	case from == "newest":
		b.newest, q.From = true, admin.BeforeEnd(int64(min(2*b.count, share))) // each record may have a transaction's marker
	default:
		q.Each = min(b.count, share)
		q.From, err = admin.ParsePosition(from, time.Now())
	}
	return q, err
}

func (b *browser) matches(r *kgo.Record) bool {
	has := func(data []byte) bool { return bytes.Contains(bytes.ToLower(data), b.text) }
	b.Scanned++
	return len(b.text) == 0 || has(r.Key) || has(r.Value) || slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool {
		return has(h.Value) || strings.Contains(strings.ToLower(h.Key), string(b.text))
	})
}

// add keeps the best count of the records that are yet to be reported.
func (b *browser) add(some []*kgo.Record) {
	b.Matched += int64(len(some))
	for _, r := range best(some, b.count, b.newest, func(r *kgo.Record) place { return place{r.Timestamp.UnixMilli(), r.Offset, r.Partition} }) {
		b.Records = append(b.Records, shown(r, previewBytes))
	}
	b.Records = best(b.Records, b.count, b.newest, func(r record) place { return place{r.Timestamp, r.Offset, r.Partition} })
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
