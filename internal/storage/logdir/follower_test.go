package logdir

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var followerSettings = config.Topic{SegmentBytes: 2000, SegmentAge: math.MaxInt64, IndexIntervalBytes: 1}

// follower is a log that is copied to, beside a list of what it should hold. It
// runs in a synctest bubble.
type follower struct {
	*writer
	t      *testing.T
	disk   *vfs.Mem
	host   *host
	synced bool // whether stored batches are to survive a power cut

	batches    []batch.Batch // since the last restart, also those that were trimmed
	start, end ids.Offset
	durable    ids.Offset // a power cut keeps all below it
	committed  ids.Offset // the most that was given to SetCommitted and not cut since
	// An operation that fails may have taken the log's start here, or emptied it there.
	mayStart, mayRestart ids.Offset

	epoch  ids.LeaderEpoch
	serial int32
}

func newFollower(t *testing.T, seed uint64, synced bool) *follower {
	f := &follower{t: t, disk: vfs.NewMem(seed), synced: synced, mayRestart: ids.NoOffset}
	must(t, f.open())
	t.Cleanup(func() { f.host.Close() })
	return f
}

func (f *follower) open() error {
	h, err := tryStart(f.disk, "data")
	if err != nil {
		return err
	}
	f.host, f.writer = h, h.take(small, f.synced)
	return nil
}

// shape describes a batch of three offsets, after a gap of some.
type shape struct {
	gap  ids.Offset
	size int
}

// next returns batches that continue the log, each unlike any before it.
func (f *follower) next(shapes ...shape) (batches []batch.Batch) {
	offset := f.end
	for _, s := range shapes {
		f.serial++
		h := batch.Anonymous(batch.None)
		h.ProducerID, h.ProducerEpoch, h.BaseSequence = ids.ProducerID(f.serial%4), 0, 3*f.serial
		b := batch.Build(h, batch.Record{Value: make([]byte, s.size)}, batch.Record{}, batch.Record{})
		b.SetBaseOffset(offset + s.gap)
		b.SetLeaderEpoch(f.epoch)
		batches, offset = append(batches, b), b.NextOffset()
	}
	return batches
}

func (f *follower) copy(shapes ...shape) error {
	batches := f.next(shapes...)
	err := f.AppendCopied(slices.Concat(batches...), &followerSettings, 0)
	f.batches, f.end = append(f.batches, batches...), batches[len(batches)-1].NextOffset()
	if err != nil && f.Dir().Err() == nil {
		f.cutList(f.End().Offset)
	}
	return err
}

// settle lets the syncer finish, and holds it to what it reports.
func (f *follower) settle() error {
	synctest.Wait()
	if f.stored >= f.end || f.start == f.end {
		return nil
	}
	return f.wait()
}

func (f *follower) checkpoint() error {
	time.Sleep(3 * CheckpointDelay)
	if err := f.Dir().Err(); err != nil {
		return err
	}
	f.durable = f.end
	return nil
}

func (f *follower) commit(offset ids.Offset) error {
	f.committed = max(f.committed, offset)
	f.SetCommitted(offset)
	return nil
}

func (f *follower) trim(offset ids.Offset) error {
	f.mayStart = offset
	err := f.Trim(offset)
	if err == nil {
		f.start = offset
	}
	return err
}

func (f *follower) truncate(offset ids.Offset) error {
	end := offset
	if b := f.holding(offset); b != nil && offset >= f.start {
		end = min(offset, b.BaseOffset())
	}
	if end < f.start {
		return f.empty(end, func() error { return f.Truncate(offset) })
	}
	err := f.Truncate(offset)
	f.triedCut(end)
	if err == nil && end < f.end {
		f.cutList(end)
		f.wasCut()
	}
	return err
}

func (f *follower) restart(at ids.Offset) error {
	return f.empty(at, func() error { return f.Restart(at) })
}

func (f *follower) empty(at ids.Offset, do func() error) error {
	f.mayRestart = at
	err := do()
	f.triedCut(0)
	if err == nil {
		f.batches, f.start, f.mayStart, f.end, f.mayRestart, f.committed = nil, at, at, at, ids.NoOffset, 0
		f.wasCut()
	}
	return err
}

// triedCut gives up the promises that a cut at offset ends.
func (f *follower) triedCut(offset ids.Offset) {
	synctest.Wait()
	f.epoch++
	f.durable, f.stored = min(f.durable, offset), min(f.stored, offset)
}

func (f *follower) wasCut() {
	f.durable, f.stored, f.committed = f.end, f.end, min(f.committed, f.end)
}

func (f *follower) cutList(end ids.Offset) {
	f.batches, f.end = slices.DeleteFunc(f.batches, func(b batch.Batch) bool { return b.NextOffset() > end }), end
}

// holding returns the first batch that ends at or after offset.
func (f *follower) holding(offset ids.Offset) batch.Batch {
	if i := slices.IndexFunc(f.batches, func(b batch.Batch) bool { return b.LastOffset() >= offset }); i >= 0 {
		return f.batches[i]
	}
	return nil
}

// crash ends the process and starts the next, after strike has had its way with
// the disk. It checks that the log lost only what it was free to.
func (f *follower) crash(power bool, strike func(*vfs.Mem)) {
	f.t.Helper()
	f.disk.Intercept(nil)
	next := f.disk.Kill
	if power {
		next = f.disk.PowerCut
	}
	f.disk = next()
	f.host.Close()
	least := f.durable
	if f.synced || !power {
		least = max(least, f.stored)
	}
	if strike != nil {
		strike(f.disk)
	}
	if err := f.open(); err != nil {
		// What a kill left may not have been synced yet.
		if !f.synced {
			least = f.durable
		}
		f.disk = f.disk.PowerCut()
		must(f.t, f.open())
	}
	f.disk.Intercept(nil)

	switch start, end := f.Start(), f.End().Offset; {
	case start == f.mayRestart && end == start && start != f.start:
		f.batches, f.start, f.end = nil, start, end
	case start != f.start && start != f.mayStart || end < least || end > f.end:
		f.failf("the log spans [%d, %d], and had [%d, %d] with all below %d safe", start, end, f.start, f.end, least)
	default:
		f.start = start
		f.cutList(end)
	}
	if got := f.Committed(); got > max(f.committed, f.start) {
		f.failf("the log is committed up to %d, past %d", got, f.committed)
	}
	f.mayStart, f.mayRestart, f.epoch = f.start, ids.NoOffset, f.epoch+1
	f.wasCut()
	f.check()
}

func (f *follower) failf(format string, args ...any) {
	f.t.Helper()
	f.t.Fatalf("%s\n%s", fmt.Sprintf(format, args...), &f.host.logged)
}

// check holds the log against the list.
func (f *follower) check() {
	f.t.Helper()
	if f.Start() != f.start || f.End().Offset != f.end {
		f.failf("the log spans [%d, %d], want [%d, %d]", f.Start(), f.End().Offset, f.start, f.end)
	}
	if strings.Contains(f.host.logged.String(), "level=ERROR") {
		f.failf("a crash was taken for damage")
	}
	lastEpoch, sequences := ids.NoLeaderEpoch, map[ids.ProducerID]int32{}
	from := f.start
	for _, want := range f.batches {
		if want.LastOffset() < f.start {
			continue
		}
		if got := f.read(from, f.End()); !bytes.Equal(got, want) {
			f.failf("a read at %d does not give the batch at %d", from, want.BaseOffset())
		}
		if got := f.EpochAt(want.LastOffset()); got != want.LeaderEpoch() {
			f.failf("offset %d has epoch %d, want %d", want.LastOffset(), got, want.LeaderEpoch())
		}
		f.checkMark(from, want)
		from, lastEpoch, sequences[want.ProducerID()] = want.NextOffset(), want.LeaderEpoch(), want.LastSequence()
	}
	if got := f.read(from, f.End()); got != nil {
		f.failf("the log has a batch at %d that it should not", got.BaseOffset())
	}
	// A gap at the end may count for a later epoch.
	if got := f.LastEpoch(); got < lastEpoch || got > lastEpoch && from == f.end {
		f.failf("the last epoch is %d, want %d", got, lastEpoch)
	}
	f.checkProducers(sequences)
}

// checkMark sees that a limit inside b hides it, and one after it does not.
func (f *follower) checkMark(from ids.Offset, b batch.Batch) {
	f.t.Helper()
	before, err := f.MarkAt(b.LastOffset())
	must(f.t, err)
	after, err := f.MarkAt(b.NextOffset())
	must(f.t, err)
	if before.Offset != max(b.BaseOffset(), f.start) || after.Offset != b.NextOffset() || f.read(from, before) != nil || f.read(from, after) == nil {
		f.failf("the batch at %d lies between %+v and %+v", b.BaseOffset(), before, after)
	}
}

// checkProducers allows for others than those given, whose batches were trimmed.
func (f *follower) checkProducers(sequences map[ids.ProducerID]int32) {
	f.t.Helper()
	known := f.Producers()
	for id, want := range sequences {
		if !slices.ContainsFunc(known, func(p producer.Info) bool { return p.ID == id && p.LastSequence == want }) {
			f.failf("producer %d is not at sequence %d: %+v", id, want, known)
		}
	}
	for _, p := range known {
		if !slices.ContainsFunc(f.batches, func(b batch.Batch) bool { return b.LastSequence() == p.LastSequence }) {
			f.failf("the last batch of %+v was removed", p)
		}
	}
}

// read returns the first batch from an offset on, or nil.
func (f *follower) read(from ids.Offset, limit log.Mark) batch.Batch {
	f.t.Helper()
	r, _, err := f.Read(from, limit, 1, true)
	must(f.t, err)
	defer r.Release()
	if r.Len() == 0 {
		return nil
	}
	b := make(batch.Batch, r.Len())
	_, err = r.ReadAt(b, 0)
	must(f.t, err)
	return b
}

// fillDisk leaves no room at all, until the function that it returns is called.
func (f *follower) fillDisk() (free func()) {
	f.disk.SetCapacity(0)
	return func() { f.disk.SetCapacity(math.MaxInt64 / 2) }
}
