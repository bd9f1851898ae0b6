package log

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// The tests in this file are of files whose checksums are right, and which are not the log's.

// stopped returns a log with two pages of index and a snapshot at its end, and its batches.
func stopped(t *testing.T, partition int32, valueSize int) (*fixture, []batch.Batch) {
	f := newFixture(t, 1)
	f.id.Index = partition
	f.segments[0] = f.emptySegment(0)
	added := f.addMany(2*pageEntries+5, valueSize)
	f.snapshot()
	f.checkpoint(true)
	return f, added
}

func (f *fixture) wantUnharmed(want []batch.Batch) {
	f.t.Helper()
	f.restart(f.disk.Kill())
	f.wantBatches(want)
	for _, b := range want {
		r, _, err := f.Read(b.BaseOffset(), f.End(), 1, true)
		if f.must(err); !bytes.Equal(f.bytesOf(r), b) {
			f.t.Fatalf("a read at offset %d gives other bytes", b.BaseOffset())
		}
	}
	if f.Start() != 0 || f.End().Offset != want[len(want)-1].NextOffset() || f.Damaged() || strings.Contains(f.logged.String(), "ERROR") {
		f.t.Fatalf("the log is from %d to %d\n%s", f.Start(), f.End().Offset, &f.logged)
	}
}

func TestTheDerivedFilesOfAnotherLogAreNotBelieved(t *testing.T) {
	for _, ext := range []string{indexExt, snapshotExt} {
		t.Run(ext, func(t *testing.T) {
			f, added := stopped(t, testID.Index, 10)
			other, _ := stopped(t, testID.Index+1, 30)
			foreign, err := vfs.ReadFile(other.disk, other.files(ext)[0])
			f.must(err)
			f.edit(f.files(ext)[0], func([]byte) []byte { return foreign })
			f.wantUnharmed(added)
		})
	}
}

func TestAnIndexThatPointsBesideItsBatchesIsRebuilt(t *testing.T) {
	for number := range 2 {
		f, added := stopped(t, testID.Index, 10)
		f.edit(f.files(indexExt)[0], func(data []byte) []byte {
			page := data[number*pageSize:][:pageSize]
			page[pageSize-entrySize+11]++ // the last entry's position
			binary.BigEndian.PutUint32(page, crc32.Checksum(page[4:], castagnoli))
			return data
		})
		f.wantUnharmed(added)
	}
}

func TestAMarkerWithADamagedNameDeletesNothing(t *testing.T) {
	f, added := stopped(t, testID.Index, 10)
	marker := f.files(markerExt)[0]
	f.must(f.disk.Rename(marker, strings.Replace(marker, "0000.", "4000.", 1)))
	f.wantUnharmed(added)
	f.wantLogged("missing or misnamed")
}

func TestASegmentAtAnOffsetThatNoLogReachesIsLeftAlone(t *testing.T) {
	f, added := stopped(t, testID.Index, 10)
	stray := f.path(math.MaxInt64, segmentExt)
	f.must(f.disk.Rename(f.path(0, segmentExt), stray))
	f.restart(f.disk.Kill())
	f.wantLogged("records are lost")
	if info, err := f.disk.Stat(stray); err != nil || info.Size() == 0 || f.End().Offset != ids.Offset(len(added)) {
		t.Errorf("the log ends at %d, and the file is %v, %v", f.End().Offset, info, err)
	}
}

// No checksum covers a base offset. One that has rotted makes a sound index look wrong.
func TestAnIndexIsNotRebuiltOnAnOffsetThatHasRotted(t *testing.T) {
	const victim = 128
	f := newFixture(t, 1)
	all := f.addMany(4*pageEntries+5, 5000)
	f.snapshot()
	f.checkpoint(true)
	at, err := f.MarkAt(victim)
	f.must(err)
	f.edit(f.path(at.Segment, segmentExt), func(data []byte) []byte { data[at.Position+7] ^= victim; return data })
	if r, _, err := f.Read(victim, f.End(), 1, true); err == nil {
		r.Release()
	}

	if !f.Damaged() {
		t.Error("the segment is not suspected")
	}
	for _, b := range slices.Delete(all, victim, victim+1) {
		if r, _, err := f.Read(b.BaseOffset(), f.End(), 1, true); err == nil && !bytes.Equal(f.bytesOf(r), b) {
			t.Fatalf("a read at %d gave another batch", b.BaseOffset())
		}
	}
}
