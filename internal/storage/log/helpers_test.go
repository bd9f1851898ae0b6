package log

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/filecache"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// tb is what *testing.T and *rapid.T share.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
}

var testID = ids.Partition{Topic: "t", TopicID: ids.TopicID{1}, Index: 0}

// fixture is one log on a disk in memory, with what logdir would keep for it.
type fixture struct {
	*Log
	t        tb
	disk     *vfs.Mem
	settings config.Topic
	epoch    ids.LeaderEpoch
	recorded State
	now      time.Time
	logged   bytes.Buffer
}

func newFixture(t tb, seed uint64) *fixture {
	f := &fixture{t: t, disk: vfs.NewMem(seed), now: time.UnixMilli(1_000_000), settings: config.Topic{
		SegmentBytes: 1 << 30, SegmentAge: math.MaxInt64, IndexIntervalBytes: 1, RetentionBytes: -1, RetentionMs: -1,
	}}
	f.must(vfs.MkdirAll(f.disk, "data"))
	f.Log = New(f.newEnv(), testID)
	f.Lead(0)
	return f
}

func (f *fixture) newEnv() *Env {
	return &Env{
		FS: f.disk, Dir: "data", Files: filecache.New(f.disk, 3),
		Now: func() time.Time { return f.now }, Logger: slog.New(slog.NewTextHandler(&f.logged, nil)),
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v\n%s", err, &f.logged)
	}
}

func (f *fixture) record() error {
	f.recorded = f.State()
	return nil
}

func (f *fixture) checkpoint(final bool) {
	f.t.Helper()
	_, err := f.Checkpoint(final)
	f.must(err)
	f.must(f.record())
}

// restart recovers the log from disk, which is what a kill or a power cut left.
func (f *fixture) restart(disk *vfs.Mem, journaled ...batch.Batch) {
	f.t.Helper()
	f.Close()
	f.disk = disk
	f.logged.Reset()
	l, err := Recover(f.newEnv(), testID, f.recorded, journaled)
	f.must(err)
	f.Log = l
	f.must(f.record())
	f.epoch++
	f.Lead(f.epoch)
}

// newBatch returns a batch with a record for each timestamp.
func newBatch(h batch.Header, valueSize int, timestamps ...int64) batch.Batch {
	records := make([]batch.Record, len(timestamps))
	for i, ts := range timestamps {
		records[i] = batch.Record{Timestamp: ts, Value: fmt.Appendf(nil, "%0*d", valueSize, ts)}
	}
	return batch.Build(h, records...)
}

func (f *fixture) tryAppend(b batch.Batch) (Appended, error) {
	return f.Append(b, producer.Claim{}, f.epoch, &f.settings, f.now.UnixMilli(), func(Run, Mark) {})
}

// add appends a batch that has no producer, and returns it as stored.
func (f *fixture) add(valueSize int, timestamps ...int64) batch.Batch {
	f.t.Helper()
	b := newBatch(batch.Anonymous(batch.None), valueSize, timestamps...)
	_, err := f.tryAppend(b)
	f.must(err)
	return b
}

// addMany appends n batches of one record.
func (f *fixture) addMany(n, valueSize int) (added []batch.Batch) {
	f.t.Helper()
	for range n {
		added = append(added, f.add(valueSize, int64(f.End().Offset)))
	}
	return added
}

func (f *fixture) bytesOf(r Range) []byte {
	f.t.Helper()
	defer r.Release()
	var buf bytes.Buffer
	f.must(r.SendTo(&buf))
	return buf.Bytes()
}

// all reads the log as a consumer would.
func (f *fixture) all() (batches []batch.Batch) {
	f.t.Helper()
	for from := f.Start(); ; from = batches[len(batches)-1].NextOffset() {
		r, _, err := f.Read(from, f.End(), math.MaxInt32, true)
		f.must(err)
		if r.Len() == 0 {
			return batches
		}
		for rest := f.bytesOf(r); len(rest) > 0; {
			b := batch.Batch(rest[:batch.Batch(rest).Size()])
			f.must(b.Verify())
			batches, rest = append(batches, b), rest[len(b):]
		}
	}
}

func (f *fixture) wantBatches(want []batch.Batch) {
	f.t.Helper()
	if got := f.all(); !slices.EqualFunc(got, want, func(a, b batch.Batch) bool { return bytes.Equal(a, b) }) {
		f.t.Fatalf("the log has batches at %v, want %v\n%s", bases(got), bases(want), &f.logged)
	}
}

func bases(batches []batch.Batch) (offsets []ids.Offset) {
	for _, b := range batches {
		offsets = append(offsets, b.BaseOffset())
	}
	return offsets
}

func (f *fixture) wantLogged(text string) {
	f.t.Helper()
	if !strings.Contains(f.logged.String(), text) {
		f.t.Fatalf("the broker's log lacks %q:\n%s", text, &f.logged)
	}
}

// files returns the paths in the log's directory that end in ext.
func (f *fixture) files(ext string) (paths []string) {
	f.t.Helper()
	names, err := f.disk.List(f.dir())
	f.must(err)
	for _, name := range names {
		if strings.HasSuffix(name, ext) {
			paths = append(paths, f.dir()+"/"+name)
		}
	}
	return paths
}

// edit durably changes a file behind the log's back.
func (f *fixture) edit(path string, change func([]byte) []byte) {
	f.t.Helper()
	file, err := f.disk.Open(path)
	f.must(err)
	defer file.Close()
	data, err := vfs.ReadAll(file)
	f.must(err)
	data = change(data)
	f.must(file.Truncate(int64(len(data))))
	_, err = file.WriteAt(data, 0)
	f.must(err)
	f.must(file.Sync())
}

func flip(position int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[position] ^= 0x01
		return data
	}
}
