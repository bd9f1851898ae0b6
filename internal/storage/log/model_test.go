package log

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
)

// model is a log as a plain list, beside the real one.
type model struct {
	*fixture
	batches []batch.Batch // from offset 0, also those that were trimmed
	times   []int64       // by offset
	start   ids.Offset
	synced  ids.Offset
}

func (m *model) end() ids.Offset { return ids.Offset(len(m.times)) }

// from returns the batches from the one that holds offset.
func (m *model) from(offset ids.Offset) []batch.Batch {
	i := slices.IndexFunc(m.batches, func(b batch.Batch) bool { return b.LastOffset() >= offset })
	if i < 0 {
		return nil
	}
	return m.batches[i:]
}

func (m *model) cut(offset ids.Offset) {
	if gone := m.from(offset); gone != nil {
		m.batches, m.times = m.batches[:len(m.batches)-len(gone)], m.times[:gone[0].BaseOffset()]
	}
}

func (m *model) appendSome(t *rapid.T) {
	size := rapid.SampledFrom([]int{1, 100, 3000}).Draw(t, "size")
	times := rapid.SliceOfN(rapid.Int64Range(0, 1000), 1, 3).Draw(t, "times")
	for range rapid.SampledFrom([]int{1, 1, 5, 70}).Draw(t, "batches") {
		m.batches, m.times = append(m.batches, m.add(size, times...)), append(m.times, times...)
		times[0] += 3
	}
}

func (m *model) read(t *rapid.T) {
	from, maxBytes := drawOffset(t, m.start-1, m.end()+1), rapid.IntRange(0, 10_000).Draw(t, "maxBytes")
	atLeastOne := rapid.Bool().Draw(t, "atLeastOne")
	r, _, err := m.Read(from, m.End(), maxBytes, atLeastOne)
	if from < m.start || from > m.end() {
		if !errors.Is(err, kerr.OffsetOutOfRange) {
			t.Fatalf("reading at %d of [%d, %d] gave %v", from, m.start, m.end(), err)
		}
		return
	}
	m.must(err)
	got, want := m.bytesOf(r), m.from(from)
	least := 0
	if len(want) > 0 && (atLeastOne || len(want[0]) <= maxBytes) {
		least = len(want[0])
	}
	if !bytes.HasPrefix(slices.Concat(want...), got) || len(got) < least || len(got) > max(least, maxBytes) || least == 0 && len(got) > 0 {
		t.Fatalf("reading %d bytes at %d gave %d wrong ones", maxBytes, from, len(got))
	}
}

func (m *model) findTime(t *rapid.T) {
	timestamp := rapid.Int64Range(0, 1300).Draw(t, "timestamp")
	want := NotFound
	if i := slices.IndexFunc(m.times[m.start:], func(ts int64) bool { return ts >= timestamp }); i >= 0 {
		offset := m.start + ids.Offset(i)
		want = Found{Offset: offset, Timestamp: m.times[offset], Epoch: m.from(offset)[0].LeaderEpoch()}
	}
	if got, err := m.FindTime(timestamp); err != nil || got != want {
		t.Fatalf("the first record at time %d is %+v, %v; want %+v", timestamp, got, err, want)
	}
}

func (m *model) crash(t *rapid.T) {
	if rapid.Bool().Draw(t, "power") {
		m.restart(m.disk.PowerCut())
		if got := m.End().Offset; got < m.synced {
			t.Fatalf("a power cut left the end at %d, below the sync at %d", got, m.synced)
		}
		m.cut(m.End().Offset)
	} else {
		m.restart(m.disk.Kill())
	}
	m.synced = m.end()
}

func (m *model) check(t *rapid.T) {
	if m.Start() != m.start || m.End().Offset != m.end() {
		t.Fatalf("the log spans [%d, %d], want [%d, %d]", m.Start(), m.End().Offset, m.start, m.end())
	}
	if strings.Contains(m.logged.String(), "level=ERROR") {
		t.Fatalf("a crash was taken for damage:\n%s", &m.logged)
	}
	for _, b := range m.from(m.start) {
		if got := m.EpochAt(b.LastOffset()); got != b.LeaderEpoch() {
			t.Fatalf("offset %d has epoch %d, want %d", b.LastOffset(), got, b.LeaderEpoch())
		}
	}
}

func TestLogBehavesLikeAListThroughCrashesTrimsAndTruncations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{fixture: newFixture(t, rapid.Uint64().Draw(t, "disk"))}
		defer func() { m.Close() }()
		m.settings.SegmentBytes = rapid.SampledFrom([]int64{10_000, 100_000, 1 << 30}).Draw(t, "segment.bytes")
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "append": m.appendSome, "read": m.read, "find": m.findTime, "crash": m.crash,
			"sync": func(*rapid.T) {
				_, err := m.Sync()
				m.must(err)
				m.synced = m.end()
			},
			"checkpoint": func(t *rapid.T) {
				m.checkpoint(rapid.Bool().Draw(t, "final"))
				m.synced = m.end()
			},
			"trim": func(t *rapid.T) {
				m.start = drawOffset(t, m.start, m.end())
				m.must(m.Trim(m.start))
				m.synced = max(m.synced, m.start)
			},
			"truncate": func(t *rapid.T) {
				offset := drawOffset(t, m.start, m.end())
				m.must(m.Truncate(offset, m.record))
				m.cut(offset)
				m.start, m.synced = min(m.start, m.end()), min(m.synced, m.end())
				m.epoch++
				m.Lead(m.epoch)
			},
		})
		m.wantBatches(m.from(m.start))
	})
}
