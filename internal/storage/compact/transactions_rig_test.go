package compact

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const commit, abort = true, false

// writer is a transactional producer.
type writer struct {
	ids.Producer
	v2          bool // each marker raises its epoch
	unsequenced bool // as a coordinator is

	sequence int32
	open     []ids.Offset // of its transaction's records
	known    bool         // the log has been told of its epoch
}

// ledger is a fixture that knows which of the records that were written are committed.
type ledger struct {
	*fixture
	writers []*writer
	hidden  map[ids.Offset]bool // markers, and records that are aborted or undecided
}

func newLedger(t tb, seed uint64, writers ...*writer) *ledger {
	return &ledger{fixture: newFixture(t, seed), writers: writers, hidden: make(map[ids.Offset]bool)}
}

// stage appends a batch to w's transaction.
func (l *ledger) stage(w *writer, pairs ...string) {
	l.t.Helper()
	guard, _, err := l.log.Guard(producer.Applicant{Producer: w.Producer, FirstSequence: w.sequence, V2: w.v2}, 0, l.nowMs)
	l.must(err)
	for i := range pairs {
		offset := ids.Offset(len(l.written) + i)
		w.open, l.hidden[offset] = append(w.open, offset), true
	}
	h := batch.Header{ProducerID: w.ID, ProducerEpoch: w.Epoch, BaseSequence: w.sequence, Transactional: true}
	l.putWith(producer.Claim{Guard: guard, Unsequenced: w.unsequenced}, h, pairs...)
	if w.known = true; !w.unsequenced {
		w.sequence += int32(len(pairs))
	}
}

// end appends and syncs w's marker.
func (l *ledger) end(w *writer, commit bool) {
	l.t.Helper()
	if w.v2 {
		w.Epoch, w.sequence = w.Epoch+1, 0
	}
	at, err := l.log.AppendMarker(producer.Ending{Producer: w.Producer, Marker: batch.Marker{Commit: commit}, V2: w.v2}, 0, &l.settings, l.nowMs)
	l.must(err)
	_, err = l.log.Sync()
	l.must(err)
	l.written, l.hidden[at.Base] = append(l.written, batch.Record{}), true
	for _, offset := range w.open {
		l.hidden[offset] = !commit
	}
	w.open, w.known = nil, true
}

// expire has the log forget the writers that have no transaction open. Others take their places.
func (l *ledger) expire() {
	l.log.ExpireProducers(time.Now().Add(time.Hour))
	for _, w := range l.writers {
		if w.open == nil {
			*w = writer{Producer: ids.Producer{ID: w.ID + ids.ProducerID(len(l.writers))}, v2: w.v2, unsequenced: w.unsequenced}
		}
	}
}

// clean runs a pass over all but a last record, which it adds, and lets delete.retention.ms go by.
func (l *ledger) clean() {
	l.t.Helper()
	l.put("z=1")
	l.seal()
	l.put("z=1")
	l.wantPass(true)
	l.nowMs += l.settings.DeleteRetentionMs
}

func (f *fixture) stable() ids.Offset { return f.log.LastStable(f.log.End().Offset) }

// passUpTo runs the pass that is due, if any, on a log that every replica has up to an offset.
func (f *fixture) passUpTo(replicated ids.Offset, limits Limits) error {
	plan, err := Assess(f.log, &f.settings, f.spared, f.stable(), min(f.stable(), replicated), f.nowMs)
	if plan != nil {
		_, err = plan.Run(context.Background(), limits, f.nowMs)
	}
	return err
}

// crashDuring ends the process at the n-th change that work makes to the disk, or else
// after it, and starts again. It reports whether there were that many.
func (f *fixture) crashDuring(crash func(*vfs.Mem) *vfs.Mem, n int64, work func()) bool {
	var changes atomic.Int64
	disk := f.disk
	disk.Intercept(func(op vfs.Op) error {
		if op.Mutates() && changes.Add(1) == n {
			crash(disk)
			return syscall.EIO
		}
		return nil
	})
	work()
	reached := changes.Load() >= n
	f.restart(crash(disk))
	return reached
}

// restartWithout stops the log, and starts it again without its files of some kinds.
func (f *fixture) restartWithout(extensions ...string) {
	f.t.Helper()
	const dir = "data/t-0"
	onDisk := f.log.OnDisk()
	f.close()
	if onDisk {
		names, err := f.disk.List(dir)
		f.must(err)
		for _, name := range names {
			if slices.Contains(extensions, path.Ext(name)) {
				f.must(f.disk.Remove(path.Join(dir, name)))
			}
		}
	}
	f.open()
}

// wholeBatches returns and releases what a read found.
func (f *fixture) wholeBatches(r log.Range) (batches []batch.Batch) {
	f.t.Helper()
	defer r.Release()
	if r.Len() == 0 {
		f.t.Fatalf("a read below the end of the log found nothing")
	}
	rest := make(batch.Batch, r.Len())
	_, err := r.ReadAt(rest, 0)
	f.must(err)
	for len(rest) >= batch.HeaderSize && len(rest) >= rest.Size() {
		batches, rest = append(batches, rest[:rest.Size()]), rest[rest.Size():]
	}
	return batches
}

// readCommitted reads as a consumer does, in fetches of a size: it drops a producer's
// batches from an abort's first offset to its marker, or to the end of the fetch. It
// also returns where it would fetch from next.
func (f *fixture) readCommitted(fetchBytes int) (records []batch.Record, from ids.Offset) {
	f.t.Helper()
	for stable := f.stable(); from < stable; {
		got, err := f.log.ReadCommitted(from, stable, fetchBytes, true)
		f.must(err)
		if got.Records.Len() == 0 {
			break
		}
		ahead := slices.SortedFunc(slices.Values(got.Aborts), func(a, b producer.Abort) int { return cmp.Compare(a.First, b.First) })
		aborting := make(map[ids.ProducerID]bool)
		for _, b := range f.wholeBatches(got.Records) {
			for from = b.NextOffset(); len(ahead) > 0 && ahead[0].First < from; ahead = ahead[1:] {
				aborting[ahead[0].Producer] = true
			}
			if b.Control() {
				if marker, _ := b.Marker(); !marker.Commit {
					delete(aborting, b.ProducerID())
				}
			} else if !b.Transactional() || !aborting[b.ProducerID()] {
				more, err := b.Records()
				f.must(err)
				records = append(records, more...)
			}
		}
	}
	return records, from
}

// audit checks that a replica, which may be l itself, shows only committed records.
// If it has reached l's end, it has to show every key's last one, and to know the writers.
func (l *ledger) audit(replica *fixture) {
	l.t.Helper()
	whole := int(replica.log.End().Offset) == len(l.written)
	stable := ids.Offset(len(l.written))
	for _, w := range l.writers {
		if w.open != nil {
			stable = min(stable, w.open[0])
		}
	}
	if whole && replica.stable() != stable {
		l.t.Fatalf("the last stable offset is %d, want %d", replica.stable(), stable)
	}
	want := table(slices.DeleteFunc(slices.Clone(l.written[:stable]), func(r batch.Record) bool { return r.Key == nil || l.hidden[r.Offset] }))
	for _, fetchBytes := range []int{1, 1 << 20} {
		records, reached := replica.readCommitted(fetchBytes)
		if replica == l.fixture && reached != stable {
			l.t.Fatalf("a consumer gets to offset %d of %d", reached, stable)
		}
		for _, r := range records {
			if l.hidden[r.Offset] || !reflect.DeepEqual(r, l.written[r.Offset]) {
				l.t.Fatalf("read %v where %v was written, and hidden: %t", r, l.written[r.Offset], l.hidden[r.Offset])
			}
		}
		if got := table(records); whole && !maps.Equal(got, want) {
			l.t.Fatalf("fetches of %d bytes give %v, want %v", fetchBytes, got, want)
		}
	}
	live := replica.log.Producers()
	for _, w := range l.writers {
		if whole && w.known && !slices.ContainsFunc(live, w.is) {
			l.t.Fatalf("the producers are %+v, want %+v among them", live, *w)
		}
	}
}

func (w *writer) is(p producer.Info) bool {
	return p.ID == w.ID && p.Epoch == w.Epoch && (w.unsequenced || p.LastSequence == w.sequence-1)
}

// outline spells the batches of the log, but for those that clean adds: a batch of
// records as its pairs, in brackets if it is transactional, and a marker as its kind.
func (f *fixture) outline() string {
	f.t.Helper()
	_, batches, err := fetchAll(f.log)
	f.must(err)
	var words []string
	for _, b := range batches {
		records, err := b.Records()
		f.must(err)
		var pairs []string
		for _, r := range records {
			pairs = append(pairs, strings.TrimSuffix(fmt.Sprintf("%s=%s", r.Key, r.Value), "="))
		}
		switch word := strings.Join(pairs, ","); {
		case b.Control():
			marker, _ := b.Marker()
			words = append(words, map[bool]string{commit: "commit", abort: "abort"}[marker.Commit])
		case b.Transactional():
			words = append(words, "["+word+"]")
		case word != "z=1":
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func (l *ledger) wantOutline(want string) {
	l.t.Helper()
	l.audit(l.fixture)
	if got := l.outline(); got != want {
		l.t.Fatalf("the log has %q, want %q", got, want)
	}
}
