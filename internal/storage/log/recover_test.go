package log

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// magicField is where a batch has its format version.
const magicField = 16

func TestRecoveryReadsLittleOfWhatWasSynced(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes, f.settings.IndexIntervalBytes = 4<<20, defaultIndexInterval
	want := f.addMany(1000, 10_000)
	f.checkpoint(true)

	disk, reads := f.disk.Kill(), 0
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpRead {
			reads++
		}
		if op.Mutates() {
			t.Errorf("a clean start did %v", op)
		}
		return nil
	})
	f.restart(disk)
	if reads > pageEntries+5 {
		t.Errorf("a clean start of 1000 batches took %d reads", reads)
	}
	disk.Intercept(nil)
	f.wantBatches(want)
}

func TestATornTailIsCutAndReported(t *testing.T) {
	f := newFixture(t, 1)
	want := f.addMany(3, 100)
	f.checkpoint(false)
	want = append(want, f.addMany(2, 100)[0])
	f.edit(f.path(0, segmentExt), func(data []byte) []byte { return data[:len(data)-10] })

	f.restart(f.disk.Kill())
	f.wantBatches(want)
	f.wantLogged("torn tail")
}

func TestWhatRecoveryKeepsIsDurable(t *testing.T) {
	for seed := range uint64(20) {
		f := newFixture(t, seed)
		f.settings.SegmentBytes = 1000
		want := f.addMany(20, 100)
		f.restart(f.disk.Kill())
		f.recorded = State{}
		f.restart(f.disk.PowerCut())
		f.wantBatches(want)
	}
}

func TestTheJournalContinuesTheLogButNeverSkips(t *testing.T) {
	for seed := range uint64(20) {
		f := newFixture(t, seed)
		written := f.addMany(4, 100)
		unreachable := newBatch(batch.Anonymous(batch.None), 100, 0)
		unreachable.SetBaseOffset(5)
		f.restart(f.disk.PowerCut(), append(slices.Clone(written), unreachable)...)
		f.wantBatches(written)
	}
}

func TestAnyFlippedByteBelowTheSyncPointCostsOneBatchAndIsSetAside(t *testing.T) {
	size := len(newBatch(batch.Anonymous(batch.None), 10, 0))
	for position := range 5 * size {
		const epochField = 12 // no checksum covers it, and no record depends on it
		if at := position % size; at >= epochField && at < epochField+4 {
			continue
		}
		f := newFixture(t, 1)
		want := f.addMany(5, 10)
		f.checkpoint(true)
		want = append(want, f.addMany(position%2, 10)...)
		f.edit(f.path(0, segmentExt), flip(position))

		f.restart(f.disk.Kill())
		damaged := flip(position % size)(slices.Clone(want[position/size]))
		want = slices.Delete(want, position/size, position/size+1)
		f.wantBatches(want)
		f.wantLogged("records are lost")
		if aside, err := vfs.ReadFile(f.disk, f.files(damagedExt)[0]); err != nil || !bytes.Equal(aside, damaged) {
			t.Fatalf("byte %d: %d bytes were set aside, %v", position, len(aside), err)
		}

		f.restart(f.disk.PowerCut())
		f.wantBatches(want)
		if f.logged.Len() > 0 {
			t.Fatalf("byte %d: the repair did not last:\n%s", position, &f.logged)
		}
	}
}

func TestMissingRecordsAreReportedAndTheirOffsetsNotReused(t *testing.T) {
	for name, c := range map[string]struct {
		lose     func(*fixture)
		from, to int
	}{
		"first segment":  {func(f *fixture) { f.must(f.disk.Remove(f.path(0, segmentExt))) }, 0, 3},
		"middle segment": {func(f *fixture) { f.must(f.disk.Remove(f.path(3, segmentExt))) }, 3, 6},
		"last segment":   {func(f *fixture) { f.must(f.disk.Remove(f.path(6, segmentExt))) }, 6, 9},
		"directory":      {func(f *fixture) { f.must(f.disk.RemoveAll(f.dir())) }, 0, 9},
		"end of a sealed segment": {func(f *fixture) {
			f.edit(f.path(3, segmentExt), func(data []byte) []byte { return data[:len(data)/3] })
		}, 4, 6},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.settings.SegmentBytes = 600
			want := f.addMany(9, 100)
			f.checkpoint(true)
			c.lose(f)

			f.restart(f.disk.Kill())
			f.wantLogged("records are lost")
			f.restart(f.disk.PowerCut())
			if offset, lost := f.FirstLost(); !lost || offset != ids.Offset(c.from) {
				t.Errorf("the first lost offset is %d, %t", offset, lost)
			}
			f.must(f.ForgetLoss())
			f.restart(f.disk.PowerCut())
			if offset, lost := f.FirstLost(); lost {
				t.Errorf("the loss at %d is remembered", offset)
			}
			next := f.add(100, 0)
			if next.BaseOffset() != 9 {
				t.Errorf("the next offset is %d, want 9", next.BaseOffset())
			}
			f.wantBatches(append(slices.Delete(want, c.from, c.to), next))
		})
	}
}

func TestANewerSnapshotDoesNotHideAMissingSegment(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes = 600
	f.addMany(9, 100)
	f.checkpoint(true)
	f.addMany(3, 100)
	_, err := f.Checkpoint(true)
	f.must(errors.Join(err, f.disk.Remove(f.path(3, segmentExt))))
	f.restart(f.disk.Kill())
	f.wantLogged("records are lost")
}

func TestDamageDoesNotMakeASegmentExpireEarly(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes, f.settings.RetentionMs, f.now = 600, 60_000, time.Now()
	first := f.add(100, 0)
	for range 3 {
		f.add(100, f.now.UnixMilli())
	}
	f.checkpoint(true)
	f.edit(f.path(0, segmentExt), flip(len(first)+magicField))
	f.restart(f.disk.Kill())
	if start, err := f.Retained(&f.settings, 4); start != 0 || err != nil {
		t.Errorf("the log is kept from %d, %v", start, err)
	}
}

func TestDerivedFilesCanBeLostOrDamaged(t *testing.T) {
	for name, harm := range map[string]func(f *fixture, path string){
		"removed":    func(f *fixture, path string) { f.must(f.disk.Remove(path)) },
		"first byte": func(f *fixture, path string) { f.edit(path, flip(30)) },
		"cut short":  func(f *fixture, path string) { f.edit(path, func(b []byte) []byte { return b[:len(b)/2+1] }) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.settings.SegmentBytes = 60_000
			f.produce(0, 1000)
			f.checkpoint(true)
			want := f.all()
			for _, path := range slices.Concat(f.files(indexExt), f.files(snapshotExt)) {
				harm(f, path)
			}

			f.restart(f.disk.Kill())
			for offset, b := range want {
				r, _, err := f.Read(ids.Offset(offset), f.End(), 1, true)
				if err != nil || !bytes.Equal(f.bytesOf(r), b) {
					t.Fatalf("reading at %d gave another batch, %v", offset, err)
				}
			}
			f.wantDuplicate(999, 999)
			if strings.Contains(f.logged.String(), "level=ERROR") {
				t.Errorf("nothing was lost, yet:\n%s", &f.logged)
			}
		})
	}
}

func TestSalvageNeedsNoState(t *testing.T) {
	f := newFixture(t, 1)
	f.settings.SegmentBytes = 600
	want := f.addMany(9, 100)
	f.must(f.Trim(3))
	f.edit(f.path(3, segmentExt), flip(100))
	f.Close()

	var err error
	f.Log, err = Salvage(f.newEnv(), testID, nil)
	f.must(err)
	f.wantBatches(want[4:])
}

func TestSomethingElseWithTheDirectorysNameIsSetAside(t *testing.T) {
	f := newFixture(t, 1)
	f.must(vfs.MkdirAll(f.disk, f.dir()+"/holiday"))
	f.wantBatches([]batch.Batch{f.add(100, 0)})
	names, err := f.disk.List("data")
	f.must(err)
	if _, err := f.disk.Stat("data/" + names[1] + "/holiday"); err != nil || !strings.HasSuffix(names[1], ".stray") {
		t.Errorf("the directory has %v: %v", names, err)
	}
}

// FuzzRecover puts arbitrary bytes anywhere in a log's files. Whatever they are,
// the log opens, serves only sound batches in order, and takes new ones.
func FuzzRecover(f *testing.F) {
	f.Add(uint8(0), uint16(0), false, uint8(4), []byte{0xff})
	f.Add(uint8(1), uint16(200), true, uint8(0), []byte("garbage"))
	f.Add(uint8(2), uint16(60000), false, uint8(9), []byte(newBatch(batch.Anonymous(batch.None), 10, 0)))
	f.Fuzz(func(t *testing.T, file uint8, position uint16, cut bool, synced uint8, garbage []byte) {
		f := newFixture(t, 1)
		defer func() { f.Close() }()
		f.settings.SegmentBytes = 600
		f.produce(0, int32(synced%10))
		f.checkpoint(true)
		f.produce(int32(synced%10), 10)
		paths := slices.Concat(f.files(segmentExt), f.files(snapshotExt))
		f.edit(paths[int(file)%len(paths)], func(data []byte) []byte {
			at := min(int(position), len(data))
			if cut || at+len(garbage) > len(data) {
				return append(data[:at], garbage...)
			}
			copy(data[at:], garbage)
			return data
		})

		// Recovery does not read what a snapshot covers, so a first start
		// only has to succeed. The second has no snapshot and reads it all.
		f.restart(f.disk.Kill())
		for _, path := range f.files(snapshotExt) {
			f.must(f.disk.Remove(path))
		}
		f.restart(f.disk.Kill())
		if end := f.End().Offset; end < ids.Offset(synced%10) {
			t.Fatalf("the log ends at %d, below its sync point", end)
		}
		f.add(10, 0)
		batches := f.all()
		for i := 1; i < len(batches); i++ {
			if batches[i].BaseOffset() < batches[i-1].NextOffset() {
				t.Fatalf("the batches are out of order: %v", bases(batches))
			}
		}
		f.checkpoint(true)
		f.restart(f.disk.PowerCut())
		f.wantBatches(batches)
	})
}
