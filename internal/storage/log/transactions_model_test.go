package log

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// ledger is every batch that a log was given, beside the log. It works out the
// transactions from the whole list each time.
type ledger struct {
	*fixture
	batches   []batch.Batch
	compacted map[ids.Offset]bool // by base offset
	cleaned   ids.Offset
	watermark ids.Offset
	// passed is the highest watermark so far. A restart may come back with a lower one.
	passed ids.Offset
}

// never is the offset of what has not happened, or is no longer there.
const never ids.Offset = math.MaxInt64

// dealing is a transaction in a ledger. Once its first batches are gone the log may
// have it begin anywhere from first to firstKept; until then the two are equal.
type dealing struct {
	producer                 ids.ProducerID
	first, firstKept, marker ids.Offset
	aborted                  bool
	batches                  []ids.Offset
}

func (m *ledger) kept(b batch.Batch) bool {
	return !m.compacted[b.BaseOffset()] && b.LastOffset() >= m.Start()
}

func (m *ledger) dealings() (all []*dealing) {
	open := make(map[ids.ProducerID]*dealing)
	for _, b := range m.batches {
		d := open[b.ProducerID()]
		switch {
		case !b.Transactional(), b.Control() && d == nil:
		case b.Control():
			marker, _ := b.Marker()
			d.marker, d.aborted = b.BaseOffset(), !marker.Commit
			delete(open, d.producer)
		default:
			if d == nil {
				d = &dealing{producer: b.ProducerID(), first: b.BaseOffset(), firstKept: never, marker: never}
				open[d.producer], all = d, append(all, d)
			}
			if d.batches = append(d.batches, b.BaseOffset()); m.kept(b) {
				d.firstKept = min(d.firstKept, b.BaseOffset())
			}
		}
	}
	return all
}

func drawOffset(t *rapid.T, from, to ids.Offset) ids.Offset {
	return ids.Offset(rapid.Int64Range(int64(from), int64(to)).Draw(t, "offset"))
}

func (m *ledger) write(t *rapid.T) {
	for _, step := range rapid.SliceOfN(rapid.IntRange(0, 17), 1, 25).Draw(t, "writes") {
		switch id, kind := ids.ProducerID(step%3), step/3; kind {
		case 0, 1:
			m.batches = append(m.batches, m.transact(id, kind+1))
		case 2, 3:
			m.batches = append(m.batches, m.abort(id))
		case 4:
			m.batches = append(m.batches, m.commit(id))
		default:
			m.batches = append(m.batches, m.add(10, 0))
		}
	}
}

func (m *ledger) setWatermark(offset ids.Offset) {
	m.watermark, m.passed = offset, min(max(m.passed, offset), m.End().Offset)
	m.SetCommitted(offset)
}

func (m *ledger) replicate(t *rapid.T) {
	offset := m.End().Offset - drawOffset(t, 0, m.End().Offset-m.watermark)
	if i := slices.IndexFunc(m.batches, func(b batch.Batch) bool { return b.NextOffset() >= offset }); i >= 0 {
		m.setWatermark(max(m.watermark, m.batches[i].NextOffset()))
	}
}

// forgetTail drops the batches that the log has just lost.
func (m *ledger) forgetTail() {
	m.batches = slices.DeleteFunc(m.batches, func(b batch.Batch) bool { return b.BaseOffset() >= m.End().Offset })
}

func (m *ledger) truncate(t *rapid.T) {
	m.must(m.Truncate(m.End().Offset-drawOffset(t, 0, m.End().Offset-max(m.Start(), m.cleaned)), m.record))
	m.forgetTail()
	m.setWatermark(min(m.watermark, m.End().Offset))
	m.epoch++
	m.Lead(m.epoch)
}

func (m *ledger) crash(t *rapid.T) {
	if rapid.Bool().Draw(t, "power") {
		m.restart(m.disk.PowerCut())
	} else {
		m.restart(m.disk.Kill())
	}
	m.forgetTail()
	m.setWatermark(m.Committed())
}

// needFiles skips a step on a log that a power cut has taken back to before its first record.
func (m *ledger) needFiles(t *rapid.T) {
	if !m.laidOut {
		t.Skip("the log is not on disk")
	}
}

// spoil damages a derived file. A snapshot may be deleted only while the log is closed.
func (m *ledger) spoil(t *rapid.T) {
	m.needFiles(t)
	paths := slices.Concat(m.files(abortsExt), m.files(snapshotExt))
	if len(paths) == 0 {
		t.Skip("there is no derived file")
	}
	path, at := rapid.SampledFrom(paths).Draw(t, "file"), rapid.IntRange(0, 1000).Draw(t, "position")
	switch rapid.SampledFrom([]string{"flip", "shorten", "delete"}).Draw(t, "damage") {
	case "flip":
		m.edit(path, func(data []byte) []byte { return flip(at % (len(data) + 1))(append(data, 0)) })
	case "shorten":
		m.edit(path, func(data []byte) []byte { return data[:at%(len(data)+1)] })
	default:
		m.must(m.disk.Remove(path))
		if strings.HasSuffix(path, snapshotExt) {
			m.crash(t)
		}
	}
}

// compact rewrites some segments as a cleaner may: without aborted batches, some
// of the others, and the markers of transactions that have no batch left.
func (m *ledger) compact(t *rapid.T) {
	extents, stable := m.Extents(), m.LastStable(m.watermark)
	first := extents[0].Base
	extents = slices.DeleteFunc(extents[:len(extents)-1], func(e Extent) bool { return e.Next > stable })
	if len(extents) == 0 {
		t.Skip("no sealed segment is stable")
	}
	from := rapid.IntRange(0, len(extents)-1).Draw(t, "from")
	run := extents[from:rapid.IntRange(from+1, len(extents)).Draw(t, "to")]
	dealings, eager := m.dealings(), rapid.Bool().Draw(t, "eager")
	left := func(o ids.Offset) bool { return o >= first && !m.compacted[o] }
	m.must(m.Rewrite(run, func(b batch.Batch) (batch.Batch, error) {
		offset := b.BaseOffset()
		goes := eager || offset%2 == 0
		for _, d := range dealings {
			goes = goes && (d.marker != offset || !slices.ContainsFunc(d.batches, left)) || d.aborted && slices.Contains(d.batches, offset)
		}
		if m.compacted[offset] = goes; goes {
			return nil, nil
		}
		return b, nil
	}, m.record))
	m.cleaned = max(m.cleaned, run[len(run)-1].Next)
}

func (m *ledger) read(t *rapid.T) {
	m.checkRead(drawOffset(t, m.Start(), m.End().Offset), rapid.IntRange(0, 1500).Draw(t, "maxBytes"))
}

// checkRead returns the offset that a consumer would ask for next.
func (m *ledger) checkRead(from ids.Offset, maxBytes int) ids.Offset {
	stable := max(m.LastStable(m.watermark), m.Start())
	got, err := m.ReadCommitted(from, stable, maxBytes, true)
	m.must(err)
	data := m.bytesOf(got.Records)
	due := slices.DeleteFunc(slices.Clone(m.batches), func(b batch.Batch) bool {
		return !m.kept(b) || b.LastOffset() < from || b.BaseOffset() >= stable || from >= stable
	})
	if !bytes.HasPrefix(slices.Concat(due...), data) || len(due) > 0 && len(data) < len(due[0]) {
		m.t.Fatalf("reading from %d below %d gave %d wrong bytes", from, stable, len(data))
	}
	if len(data) == 0 {
		return never
	}
	next := from
	for size := 0; size < len(data); due = due[1:] {
		size, next = size+len(due[0]), due[0].NextOffset()
	}
	beyond := stable
	if len(due) > 0 {
		beyond = due[0].BaseOffset()
	}
	m.checkAborts(got.Aborts, from, next, beyond)
	return next
}

// checkAborts judges the list for a reply that ends at next, with a gap up to beyond.
func (m *ledger) checkAborts(got []producer.Abort, from, next, beyond ids.Offset) {
	rest, dealings := got, m.dealings()
	slices.SortFunc(dealings, func(a, b *dealing) int { return cmp.Compare(a.marker, b.marker) })
	for _, d := range dealings {
		if !d.aborted || d.marker < from || m.compacted[d.marker] {
			continue
		}
		if len(rest) > 0 && rest[0].Last == d.marker {
			if a := rest[0]; a.Producer != d.producer || a.First < d.first || a.First > d.firstKept || a.First >= beyond {
				m.t.Fatalf("[%d, %d) has the abort %+v for %+v", from, next, a, d)
			}
			rest = rest[1:]
		} else if d.firstKept < next {
			m.t.Fatalf("[%d, %d) has the aborts %+v, which lack %+v\n%s", from, next, got, d, &m.logged)
		}
	}
	if len(rest) > 0 {
		m.t.Fatalf("[%d, %d) has the false abort %+v", from, next, rest[0])
	}
}

func (m *ledger) check(t *rapid.T) {
	least, most := m.watermark, m.watermark
	opened := make(map[ids.ProducerID]ids.Offset)
	for _, info := range m.Producers() {
		if info.TransactionStart != ids.NoOffset {
			opened[info.ID] = info.TransactionStart
		}
	}
	for _, d := range m.dealings() {
		if d.marker >= m.watermark {
			least = min(least, d.first)
		}
		if d.marker >= m.passed {
			most = min(most, d.firstKept)
		}
		if d.marker == never {
			first, ok := opened[d.producer]
			if ok && (first < d.first || first > d.firstKept) || !ok && d.firstKept != never {
				t.Fatalf("the open transactions are %v, want %+v among them", opened, d)
			}
			delete(opened, d.producer)
		}
	}
	if len(opened) > 0 {
		t.Fatalf("the transactions %v have ended, and are described as open", opened)
	}
	if got := m.LastStable(m.watermark); got < least || got > most {
		t.Fatalf("the last stable offset at %d is %d, want one in [%d, %d]", m.watermark, got, least, most)
	}
	if strings.Contains(m.logged.String(), "level=ERROR") {
		t.Fatalf("sound segments were taken for damaged:\n%s", &m.logged)
	}
}

func TestStableOffsetAndAbortsFollowFromTheBatchesWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &ledger{fixture: newFixture(t, rapid.Uint64().Draw(t, "disk")), compacted: make(map[ids.Offset]bool)}
		defer func() { m.Close() }()
		m.settings.SegmentBytes = rapid.SampledFrom([]int64{400, 1500, 1 << 30}).Draw(t, "segment.bytes")
		m.write(t)
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "write": m.write, "replicate": m.replicate, "read": m.read,
			"truncate": m.truncate, "crash": m.crash, "spoil": m.spoil, "compact": m.compact,
			"write and replicate": func(t *rapid.T) {
				m.write(t)
				m.replicate(t)
			},
			"checkpoint": func(*rapid.T) { m.checkpoint(false) },
			"snapshot": func(t *rapid.T) {
				m.needFiles(t)
				m.snapshot()
			},
			"trim": func(t *rapid.T) { m.must(m.Trim(drawOffset(t, m.Start(), m.watermark))) },
		})
		for id := range ids.ProducerID(3) {
			m.batches = append(m.batches, m.abort(id))
		}
		m.setWatermark(m.End().Offset)
		m.check(t)
		for from := m.Start(); from != never; {
			from = m.checkRead(from, 1000)
		}
	})
}
