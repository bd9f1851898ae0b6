package compact

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestCompactionKeepsEveryKeysLastValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, rapid.Uint64().Draw(t, "disk"))
		defer f.close()
		pair := rapid.StringMatching(`[a-f](=[0-9]{1,20})?`)
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { f.check() },
			"put": func(t *rapid.T) {
				codec := rapid.SampledFrom([]batch.Codec{batch.None, batch.None, batch.Snappy}).Draw(t, "codec")
				for _, pairs := range rapid.SliceOfN(rapid.SliceOfN(pair, 1, 4), 1, 5).Draw(t, "batches") {
					f.putAs(batch.Anonymous(codec), pairs...)
				}
			},
			"pass": func(t *rapid.T) {
				f.nowMs += 60
				_, err := f.pass(Limits{MapBytes: rapid.Int64Range(0, 500).Draw(t, "map"), BytesPerSecond: math.MaxFloat64})
				f.must(err)
			},
			"power cut": func(*rapid.T) { f.restart(f.disk.PowerCut()) },
		})

		f.seal()
		for due := true; due; {
			var err error
			due, err = f.pass(Limits{BytesPerSecond: math.MaxFloat64})
			f.must(err)
		}
		seen := make(map[string]bool)
		for _, offset := range f.check() {
			key := string(f.written[offset].Key)
			if seen[key] {
				t.Fatalf("key %q is left twice", key)
			}
			seen[key] = true
		}
	})
}

func TestAFaultAtAnyPointOfAPassLosesNoValueAndRevivesNone(t *testing.T) {
	for _, fault := range []func(*vfs.Mem) error{
		func(m *vfs.Mem) error { m.PowerCut(); return syscall.EIO },
		func(m *vfs.Mem) error { m.Kill(); return syscall.EIO },
		func(*vfs.Mem) error { return syscall.EIO },
		func(*vfs.Mem) error { return syscall.ENOSPC },
	} {
		for k, reached := int64(1), true; reached; k++ {
			for seed := range uint64(3) {
				f := newFixture(t, seed<<32|uint64(k))
				for i := range 12 {
					f.put(fmt.Sprintf("k%d=%d", i%3, i), []string{"doomed=1", "doomed"}[i/11])
				}
				f.seal()
				f.restart(f.disk.Kill()) // to have the sizes recorded
				var ops atomic.Int64
				disk := f.disk
				disk.Intercept(func(op vfs.Op) error {
					if op.Mutates() && ops.Add(1) == k {
						return fault(disk)
					}
					return nil
				})
				// The second pass merges segments and drops the tombstone.
				_, err := f.pass(unlimited)
				if f.nowMs += 1000; err == nil {
					f.log.SetCleaned(0, f.log.Extents()[0])
					_, _ = f.pass(unlimited)
				}
				reached = ops.Load() >= k

				f.restart(disk.Kill())
				f.check()
				f.restart(f.disk.PowerCut())
				f.check()
				f.close()
			}
		}
	}
}

// crashAt ends the process before the n-th operation of a kind on a path with a suffix.
func (f *fixture) crashAt(crash func(*vfs.Mem) *vfs.Mem, n int64, kind vfs.OpKind, suffix string) {
	var seen atomic.Int64
	disk := f.disk
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == kind && strings.HasSuffix(op.Path, suffix) && seen.Add(1) == n {
			crash(disk)
		}
		return nil
	})
	_, _ = f.pass(unlimited)
	f.restart(crash(disk))
}

func TestAnOldIndexDoesNotOutliveASwap(t *testing.T) {
	for seed := range uint64(60) {
		f := newFixture(t, seed)
		f.settings.SegmentBytes = 1 << 20
		for i := range 200 {
			f.put(fmt.Sprintf("k%03d=1", max(i, 20)))
		}
		f.seal()
		f.restart(f.disk) // a clean stop writes the index
		f.crashAt((*vfs.Mem).PowerCut, int64(1+seed%5), vfs.OpSyncDir, "t-0")
		f.check()
		f.close()
	}
}

func TestTwoInterruptedSwapsAreNotAppliedOutOfOrder(t *testing.T) {
	for seed := range uint64(200) {
		f := newFixture(t, seed)
		f.put(slices.Repeat([]string{"a=1"}, 9)...) // so that the later swap's name sorts first
		f.seal()
		f.put("b=1")
		f.seal()
		f.put("c=1")
		f.restart(f.disk)
		f.settings.SegmentBytes = 1
		f.crashAt((*vfs.Mem).Kill, int64(1+seed%5), vfs.OpSyncDir, "t-0")
		f.settings.SegmentBytes = 1000
		f.crashAt((*vfs.Mem).PowerCut, int64(1+seed/5%5), vfs.OpSyncDir, "t-0")
		f.check()
		f.close()
	}
}

func TestAValueIsNotDroppedForOneThatIsNotSynced(t *testing.T) {
	padding := "pad=" + strings.Repeat("x", 250)
	for seed := range uint64(20) {
		f := newFixture(t, seed)
		f.put("k=1", padding)
		f.put(padding)
		f.restart(f.disk) // a clean stop writes a snapshot
		_, err := f.log.Append(batch.Build(batch.Anonymous(batch.None), batch.Record{Key: []byte("k"), Value: []byte("2")}), producer.Claim{}, 0, &f.settings, 0)
		f.must(err)
		f.seal()
		f.crashAt((*vfs.Mem).PowerCut, 2, vfs.OpCreate, ".swap.tmp")
		if records, _, err := fetchAll(f.log); err != nil || table(records)["k"] == "" {
			t.Fatalf("seed %d: the key has no value: %v", seed, err)
		}
		f.close()
	}
}

func TestAPassLeavesRoomForProducers(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.put("a=1", "a=2")
	f.seal()
	f.disk.SetCapacity(1 << 20)
	filler, err := f.disk.Create("filler")
	f.must(err)
	f.must(filler.Truncate(1<<20 - 10_000))
	if _, err := f.pass(unlimited); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("on a disk that is nearly full, the pass gave %v", err)
	}
	f.must(filler.Truncate(0))
	f.wantPass(true)
	f.wantOffsets(1)
}

func TestAnEmptiedBatchDoesNotHideTheLargestTimestamp(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.putAs(batch.Header{ProducerID: 7}, "a=1")
	f.nowMs -= 10
	f.put("a=2")
	f.seal()
	f.wantPass(true)
	if found, err := f.log.FindMaxTime(); err != nil || found.Offset != 1 {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestFetchesGoOnWhileSegmentsAreSwapped(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.put("constant=1")
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				if records, _, err := fetchAll(f.log); err != nil || table(records)["constant"] != "1" {
					t.Errorf("read %v, %v", table(records), err)
					return
				}
				if found, err := f.log.FindTime(0); err != nil || found.Offset != 0 {
					t.Errorf("found %+v, %v", found, err)
					return
				}
			}
		})
	}
	for i := range 300 {
		f.put(fmt.Sprintf("k%d=%d", i%7, i))
		_, err := f.pass(unlimited)
		f.must(err)
	}
	done.Store(true)
	readers.Wait()
	if left := len(f.check()); left > 20 {
		t.Errorf("%d records are left of 8 keys", left)
	}
}

func TestATombstoneStaysForDeleteRetention(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.put("a=1", "a")
	for _, want := range [][]ids.Offset{{1, 2}, {1, 3}, {4}} {
		f.put("b=1")
		f.seal()
		f.wantPass(true)
		f.wantOffsets(want...)
		f.nowMs += 50
	}
}

func TestTombstonesThatFillAnIdleLogStartAPassOnceTheyMayGo(t *testing.T) {
	for name, c := range map[string]struct {
		tombstone, value int // bytes
		goes             bool
	}{
		"most of the log":   {2 * minSparedBytes, 1, true},
		"little of the log": {2 * minSparedBytes, 3 * minSparedBytes, false},
		"few bytes":         {minSparedBytes / 2, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			defer f.close()
			f.settings.SegmentBytes, f.settings.MinDirtyRatio = 1<<20, 0.5
			f.put(strings.Repeat("a", c.tombstone))
			f.put("b=" + strings.Repeat("1", c.value))
			f.seal()
			f.wantPass(true)
			f.nowMs += f.settings.DeleteRetentionMs - 1
			f.wantPass(false)

			f.nowMs++
			if plan, err := Assess(f.log, &f.settings, f.spared, f.log.End().Offset, 0, f.nowMs); plan != nil || err != nil {
				t.Fatalf("got %v and %v, though a replica lacks the tombstone", plan, err)
			}
			f.wantPass(c.goes)
			if c.goes {
				f.wantOffsets(1)
			}
			f.wantPass(false)
		})
	}
}

func TestATombstoneStaysUntilEveryReplicaHasIt(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.put("a=1", "a")
	for _, c := range []struct {
		replicated ids.Offset
		want       []ids.Offset
	}{{0, []ids.Offset{1, 2}}, {1, []ids.Offset{1, 3}}, {2, []ids.Offset{4}}} {
		f.put("b=1")
		f.seal()
		plan, err := Assess(f.log, &f.settings, f.spared, f.log.End().Offset, c.replicated, f.nowMs)
		f.must(err)
		_, err = plan.Run(t.Context(), unlimited, f.nowMs)
		f.must(err)
		f.wantOffsets(c.want...)
		f.nowMs += 1000
	}
}

func TestAValueIsNotDroppedForOneThatIsTruncatedDuringThePass(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.settings.SegmentBytes = 100
	f.put("a=1")
	f.put("a=2")
	f.seal()
	seen := f.log.Extents()[0]
	var truncated atomic.Bool
	f.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && strings.Contains(op.Path, ".swap") && !truncated.Swap(true) {
			return f.log.Truncate(1)
		}
		return nil
	})
	if _, err := f.pass(unlimited); !errors.Is(err, log.ErrClosed) {
		t.Errorf("the pass gave %v", err)
	}
	if f.log.SetCleaned(1, seen); f.log.Cleaned() != 0 {
		t.Errorf("a pass from before the cut cleaned the log up to %d", f.log.Cleaned())
	}
	f.written = f.written[:1]
	f.wantOffsets(0)
}

func TestACompactedLogCanBeTruncatedAnywhere(t *testing.T) {
	for offset := range ids.Offset(12) {
		f := newFixture(t, uint64(offset))
		for _, key := range "aabbbcaddbee" {
			f.put(string(key) + "=1")
		}
		f.seal()
		f.wantPass(true)
		kept := slices.DeleteFunc(f.check(), func(o ids.Offset) bool { return o >= offset })
		f.must(f.log.Truncate(offset))
		f.restart(f.disk.PowerCut())
		f.written = f.written[:offset]
		f.put("a=2", "b=2", "c=2", "d=2", "e=2")
		f.wantOffsets(append(kept, offset, offset+1, offset+2, offset+3, offset+4)...)
		f.seal()
		f.wantPass(true)
		f.wantOffsets(offset, offset+1, offset+2, offset+3, offset+4)
		f.close()
	}
}

func TestTheLastBatchOfAProducerAndOfTheLogStayEmpty(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.putAs(batch.Header{ProducerID: 7}, "a=1")
	f.putAs(batch.Header{ProducerID: 7, BaseSequence: 1}, "a=2", "a=3")
	f.put("a")
	f.seal()
	for range 2 {
		f.log.SetCleaned(0, f.log.Extents()[0])
		f.wantPass(true)
		f.nowMs += 100
	}
	f.wantOffsets()
	_, batches, _ := fetchAll(f.log)
	if len(batches) != 2 || batches[0].LastSequence() != 2 || batches[1].BaseOffset() != 3 {
		t.Errorf("the batches are %v", batches)
	}
}

func TestWhenAPassIsDue(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	f.settings.MinDirtyRatio, f.settings.MinCompactionLagMs = 0.5, 10
	f.put("a=1", "b=1", "c=1", "d=1", "a=2")
	f.wantPass(false) // it is all in the active segment
	f.seal()
	f.wantPass(false) // too young
	f.nowMs += 10
	f.wantPass(true)
	f.must(f.dirs.Close())
	f.open()
	f.wantPass(false) // clean, also after a restart

	f.put("a=3")
	f.seal()
	f.put("a=4")
	f.nowMs += 10
	f.wantPass(false) // not dirty enough
	f.settings.MaxCompactionLagMs = 20
	f.wantPass(false)
	f.nowMs += 11
	f.wantPass(true)
	f.wantOffsets(1, 2, 3, 6)
}

func TestNothingPastTheStableOffsetReplacesARecord(t *testing.T) {
	f := newFixture(t, 1)
	defer f.close()
	for _, pair := range []string{"a=1", "a=2"} {
		f.put(pair)
		f.seal()
	}
	plan, err := Assess(f.log, &f.settings, f.spared, 1, 1, f.nowMs)
	f.must(err)
	_, err = plan.Run(t.Context(), unlimited, f.nowMs)
	f.must(err)
	f.wantOffsets(0, 1)
}

func TestAPassKeepsToItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1)
		defer f.close()
		for i := range 20 {
			f.put(fmt.Sprintf("k%d=1", i))
		}
		f.seal()
		began := time.Now()
		_, err := f.pass(Limits{MapBytes: 1 << 20, BytesPerSecond: 100})
		f.must(err)
		// Each byte is read for its key, read again and written.
		if took, want := time.Since(began), time.Duration(3*f.log.Size())*time.Second/100; (took - want).Abs() > minPause {
			t.Errorf("the pass took %v of simulated time, want %v", took, want)
		}
	})
}

func TestAProducerKeepsItsSequenceWhenItsLastBatchesAreTruncated(t *testing.T) {
	for uncommitted := int32(1); uncommitted <= 5; uncommitted++ {
		f := newFixture(t, 1)
		defer f.close()
		f.putAs(batch.Header{ProducerID: 7}, "a=1")
		f.put("a=2")
		f.put("c=1")
		f.seal()
		committed := f.log.End().Offset
		for sequence := range uncommitted {
			f.putAs(batch.Header{ProducerID: 7, BaseSequence: 1 + sequence}, "b=1")
		}
		plan, err := Assess(f.log, &f.settings, f.spared, committed, committed, f.nowMs)
		f.must(err)
		_, err = plan.Run(t.Context(), unlimited, f.nowMs)
		f.must(err)

		follower := newFixture(t, 2)
		defer follower.close()
		follower.log.Lead(ids.NoLeaderEpoch)
		f.must(f.log.Truncate(committed))
		f.written = f.written[:committed]
		f.wantOffsets(1, 2)
		follower.catchUp(f)
		for _, replica := range []*fixture{f, follower} {
			if got := replica.log.Producers(); len(got) != 1 || got[0].LastSequence != 0 {
				t.Errorf("without its last %d batches the producers are %+v, want one at sequence 0", uncommitted, got)
			}
		}
	}
}

func TestAReplicaThatCopiesACompactedLogRecognisesTheRetriesThatItsLeaderDoes(t *testing.T) {
	leader, follower := newFixture(t, 1), newFixture(t, 2)
	defer leader.close()
	defer follower.close()
	const beforeFailover, all = 7, 15
	for sequence := range int32(all) {
		if sequence == all-1 {
			leader.nowMs += 2 * retryWindowMs // The leader's clock jumps ahead.
		}
		if sequence == beforeFailover {
			leader.epoch++
			leader.log.Lead(leader.epoch)
		}
		leader.putAs(batch.Header{ProducerID: 7, BaseSequence: sequence}, "a=1")
	}
	leader.put("a=2")
	leader.seal()
	end := leader.log.End().Offset
	plan, err := Assess(leader.log, &leader.settings, leader.spared, end, end, leader.nowMs)
	leader.must(err)
	plan.Copied = true
	_, err = plan.Run(t.Context(), unlimited, leader.nowMs)
	leader.must(err)
	leader.wantOffsets(all)

	follower.log.Lead(ids.NoLeaderEpoch)
	follower.catchUp(leader)
	follower.log.Lead(2)
	for _, sequence := range []int32{2, 3, 4, 5, 6, 10, 11, 12, 13, 14} {
		retry := batch.Build(batch.Header{ProducerID: 7, BaseSequence: sequence}, leader.written[sequence])
		if _, err := follower.log.Append(retry, producer.Claim{}, 2, &follower.settings, follower.nowMs); err != nil || follower.log.End().Offset != end {
			t.Errorf("the retry of batch %d was not recognised: %v", sequence, err)
		}
	}
}
