package compact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var unlimited = Limits{MapBytes: 1 << 20, BytesPerSecond: math.MaxFloat64}

// tb is what *testing.T and *rapid.T share.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a compacted log beside a list of all that was written to it.
type fixture struct {
	t        tb
	disk     *vfs.Mem
	dirs     *logdir.Set
	log      *logdir.Log
	settings config.Topic
	spared   Spared
	nowMs    int64
	epoch    ids.LeaderEpoch
	written  []batch.Record // by offset
	logged   bytes.Buffer
}

func newFixture(t tb, seed uint64) *fixture {
	f := &fixture{t: t, disk: vfs.NewMem(seed), nowMs: 1000, settings: config.Topic{
		SegmentBytes: 400, SegmentAge: math.MaxInt64, MaxCompactionLagMs: math.MaxInt64, DeleteRetentionMs: 100,
	}}
	f.open()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f *fixture) open() {
	f.t.Helper()
	var err error
	f.logged.Reset()
	f.dirs, err = logdir.Open(logdir.Options{
		FS: f.disk, Paths: []string{"data"}, Now: time.Now, Fatal: func(error) {},
		Logger: slog.New(slog.NewTextHandler(&f.logged, nil)),
	})
	f.must(err)
	f.must(f.dirs.Recover(context.Background()))
	if strings.Contains(f.logged.String(), "level=ERROR") {
		f.t.Fatalf("compaction was taken for damage:\n%s", &f.logged)
	}
	f.log = f.dirs.Take(ids.Partition{Topic: "t", TopicID: ids.TopicID{1}}, logdir.Claim{Stored: func(log.Mark) {}})
	f.log.Lead(f.epoch)
}

func (f *fixture) close() { _ = f.dirs.Close() }

// restart opens what a crash has left.
func (f *fixture) restart(disk *vfs.Mem) {
	f.t.Helper()
	f.close()
	f.disk = disk
	f.open()
}

func (f *fixture) putAs(h batch.Header, pairs ...string) { f.putWith(producer.Claim{}, h, pairs...) }

// putWith appends and syncs one batch of records like "key=value", or "key" for a tombstone.
func (f *fixture) putWith(claim producer.Claim, h batch.Header, pairs ...string) {
	f.t.Helper()
	var records []batch.Record
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		r := batch.Record{Offset: ids.Offset(len(f.written)), Timestamp: f.nowMs, Key: []byte(key)}
		if ok {
			r.Value = []byte(value)
		}
		records, f.written = append(records, r), append(f.written, r)
	}
	_, err := f.log.Append(batch.Build(h, records...), claim, f.epoch, &f.settings, f.nowMs)
	f.must(err)
	_, err = f.log.Sync()
	f.must(err)
}

func (f *fixture) put(pairs ...string) { f.putAs(batch.Anonymous(batch.None), pairs...) }

func (f *fixture) seal() {
	extents := f.log.Extents()
	f.must(f.log.Seal(extents[len(extents)-1]))
}

// pass runs the pass that is due, and reports whether one was.
func (f *fixture) pass(limits Limits) (bool, error) {
	plan, err := Assess(f.log, &f.settings, f.spared, f.log.End().Offset, f.log.End().Offset, f.nowMs)
	if plan != nil {
		var outcome Outcome
		outcome, err = plan.Run(context.Background(), limits, f.nowMs)
		f.spared = outcome.Spared
	}
	return plan != nil, err
}

func (f *fixture) wantPass(want bool) {
	f.t.Helper()
	if ran, err := f.pass(unlimited); ran != want || err != nil {
		f.t.Fatalf("a pass was due: %t, with %v", ran, err)
	}
}

// fetchAll reads the log as a consumer would, up to where it ended at first.
func fetchAll(l *logdir.Log) (records []batch.Record, batches []batch.Batch, err error) {
	for from, end := l.Start(), l.End(); from < end.Offset; {
		limit := l.End()
		r, _, err := l.Read(from, limit, 1, true)
		if err == nil && r.Len() == 0 && l.End() != limit {
			continue // all below that limit has been replaced since
		}
		if err != nil || r.Len() == 0 {
			return nil, nil, fmt.Errorf("nothing at offset %d of %d: %w", from, end.Offset, err)
		}
		b := make(batch.Batch, r.Len())
		_, err = r.ReadAt(b, 0)
		r.Release()
		more, recordsErr := b.Records()
		if err := errors.Join(err, b.Verify(), recordsErr); err != nil {
			return nil, nil, err
		}
		more = slices.DeleteFunc(more, func(r batch.Record) bool { return r.Offset < from })
		records, batches, from = append(records, more...), append(batches, b), b.NextOffset()
	}
	return records, batches, nil
}

func table(records []batch.Record) map[string]string {
	values := make(map[string]string)
	for _, r := range records {
		if values[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(values, string(r.Key))
		}
	}
	return values
}

// check returns the log's offsets, having seen that each holds what was written
// there, and that together they give every key its last value.
func (f *fixture) check() (offsets []ids.Offset) {
	f.t.Helper()
	records, _, err := fetchAll(f.log)
	f.must(err)
	for _, r := range records {
		if want := f.written[r.Offset]; !reflect.DeepEqual(r, want) {
			f.t.Fatalf("read %v where %v was written", r, want)
		}
		offsets = append(offsets, r.Offset)
	}
	if got, want := table(records), table(f.written); !maps.Equal(got, want) || int(f.log.End().Offset) != len(f.written) {
		f.t.Fatalf("the log gives %v up to offset %d, want %v up to %d", got, f.log.End().Offset, want, len(f.written))
	}
	return offsets
}

func (f *fixture) wantOffsets(want ...ids.Offset) {
	f.t.Helper()
	if got := f.check(); !slices.Equal(got, want) {
		f.t.Fatalf("the log has offsets %v, want %v", got, want)
	}
}
