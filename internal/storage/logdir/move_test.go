package logdir

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// move takes w to a directory, and calls meanwhile before each part that it copies.
func (w *writer) move(to *Dir, meanwhile func()) error {
	m, err := w.BeginMove(to)
	if err != nil {
		return err
	}
	defer m.End()
	return m.Run(func(int) error {
		meanwhile()
		return nil
	}, func() error { return nil })
}

// severalSegments returns values that fill as much.
func severalSegments() (values []string) {
	for i := range 6 {
		values = append(values, fmt.Sprintf("<%040000d", i))
	}
	return values
}

// visible returns the names in a directory that are not its own files.
func visible(t *testing.T, disk vfs.FS, dir string) []string {
	return slices.DeleteFunc(list(t, disk, dir), func(name string) bool { return strings.HasPrefix(name, "odradek.") })
}

func TestAFaultAtAnyOperationOfAMoveLeavesOneWholeLogWhereTheMetadataHasIt(t *testing.T) {
	faults := map[string]struct {
		crash func(*vfs.Mem) *vfs.Mem
		err   error
	}{
		"kill":      {crash: (*vfs.Mem).Kill},
		"power cut": {crash: (*vfs.Mem).PowerCut},
		"I/O error": {err: syscall.EIO},
		"full disk": {err: syscall.ENOSPC},
	}
	for name, fault := range faults {
		for k, more := 1, true; more; k++ {
			synctest.Test(t, func(t *testing.T) {
				disk := vfs.NewMem(uint64(k))
				h := startBound(t, disk)
				w, want := h.writer(small, true), severalSegments()
				w.commit(t, want...)
				must(t, w.Trim(1))
				want, recorded := want[1:], w.Dir().ID()

				reached := at(disk, k, func() error {
					if fault.crash != nil {
						fault.crash(disk)
					}
					return fault.err
				})
				sent := slices.Clone(want)
				send := func() {
					if value := fmt.Sprint("<", len(sent)); len(sent) < 9 && w.send([]byte(value)) == nil {
						if sent = append(sent, value); w.wait() == nil {
							want = slices.Clone(sent)
						}
					}
				}
				if w.move(h.DirAt("b"), send) == nil {
					recorded = w.Dir().ID()
					w.DropFormer(recorded)
				}
				synctest.Wait()
				more = reached()
				disk = disk.PowerCut()

				h = startBound(t, disk)
				w = h.takeFrom(small, recorded)
				got := w.values(t)
				if len(got) < len(want) || !slices.Equal(got[:len(want)], want) || w.Dir().ID() != recorded {
					t.Errorf("%s at operation %d: %d of %d records are in %s\n%s", name, k, len(got), len(want), w.Dir().Path(), &h.logged)
				}
				synctest.Wait()
				if names := slices.Concat(visible(t, disk, "a"), visible(t, disk, "b")); len(names) != 1 {
					t.Errorf("%s at operation %d: the directories have %q", name, k, names)
				}
			})
		}
	}
}

func TestAMoveKeepsUpWithCutsTrimsAndReaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := startBound(t, disk)
		w, values := h.writer(small, true), severalSegments()
		w.commit(t, values...)
		pinned, _, err := w.Read(0, w.End(), 1, true)
		must(t, err)
		defer pinned.Release()

		// Each change strikes a part that has been copied.
		parts := 0
		must(t, w.move(h.DirAt("b"), func() {
			switch time.Sleep(time.Second); parts {
			case 1:
				must(t, w.Trim(2))
			case 2:
				must(t, w.Truncate(3))
				w.Lead(0)
				w.stored = 0
				w.commit(t, values[0], values[1], values[2])
			}
			parts++
		}))
		w.DropFormer(w.Dir().ID())
		w.commit(t, "<after")
		want := []string{values[2], values[0], values[1], values[2], "<after"}
		wantValues(t, w, want...)
		synctest.Wait()
		if _, err := pinned.ReadAt(make([]byte, pinned.Len()), 0); err != nil || len(visible(t, disk, "a")) > 0 {
			t.Errorf("an earlier read gave %v, and a has %q", err, visible(t, disk, "a"))
		}
		wantValues(t, startBound(t, disk.PowerCut()).writer(small, true), want...)
	})
}

func TestAppendsAndReadsNeverNoticeAMove(t *testing.T) {
	h := startBound(t, vfs.NewMem(1))
	w := h.writer(small, true)
	var want []string
	var traffic sync.WaitGroup
	done := make(chan struct{})
	traffic.Go(func() {
		for i := range 5000 {
			want = append(want, fmt.Sprint("<", i))
			err := w.send([]byte(want[i]))
			r, _, readErr := w.Read(w.End().Offset/2, w.End(), 1, true)
			if r.Release(); errors.Join(err, readErr) != nil {
				t.Error(err, readErr)
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for i := range 20 {
		must(t, w.move(h.Dirs()[(i+1)%2], func() {}))
		w.DropFormer(w.Dir().ID())
	}
	close(done)
	traffic.Wait()
	must(t, w.wait())
	wantValues(t, w, want...)
}

func TestAMoveThatMeetsAShortenedSegmentHasItVerified(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := startBound(t, disk)
		w := h.writer(small, true)
		w.commit(t, severalSegments()...)
		f, err := disk.Open(fmt.Sprintf("a/%s/%020d.log", small, 0))
		must(t, err)
		must(t, errors.Join(f.Truncate(50_000), f.Close()))
		if err := w.move(h.DirAt("b"), func() {}); err == nil || !w.Damaged() {
			t.Fatalf("the move gave %v, and the log is not suspected", err)
		}
		must(t, w.VerifySuspects(t.Context()))
		must(t, w.move(h.DirAt("b"), func() {}))
		if holes := w.Holes(); len(holes) != 1 {
			t.Errorf("the holes are %v", holes)
		}
	})
}

func TestAMoveThatWaitsItsTurnTakesLittleMemory(t *testing.T) {
	const moves, mostEach = 100, 16 << 10
	h := startBound(t, vfs.NewMem(1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range byte(moves) {
		_, err := h.takeFrom(partition(fmt.Sprint("t", i), i), h.DirAt("a").ID()).BeginMove(h.DirAt("b"))
		must(t, err)
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / moves; each > mostEach {
		t.Errorf("each took %d bytes", each)
	}
}

func TestTheOldCopyStaysUntilTheMetadataHasTheNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := startBound(t, disk)
		w := h.writer(small, true)
		w.commit(t, "<committed")
		a := w.Dir().ID()
		must(t, w.move(h.DirAt("b"), func() {}))
		w.DropFormer(a)
		disk = disk.PowerCut()
		breakDir(disk, "b")
		wantValues(t, startBound(t, disk).takeFrom(small, a), "<committed")
	})
}

func TestASecondCopyWithRecordsOfItsOwnIsSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, _ := usedDisk(t)
		h := start(t, disk, "a")
		must(t, h.Bind("cluster", 1))
		anew := h.take(lazy, true)
		anew.Lead(5)
		must(t, anew.sendIn(5, []byte("<begun again")))
		must(t, h.Close())

		h = startBound(t, disk)
		wantValues(t, h.takeFrom(lazy, h.DirAt("a").ID()), "<begun again")
		if names := visible(t, disk, "b"); len(names) != 1 || !strings.HasSuffix(names[0], ".stray") {
			t.Errorf("b has %q", names)
		}
	})
}

func TestTheOldCopyIsSetAsideIfTheNewOnesDiskFailsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := startBound(t, disk)
		w := h.writer(small, true)
		w.commit(t, "<committed")
		must(t, w.move(h.DirAt("b"), func() {}))
		_ = w.Dir().disk.Fail(syscall.EIO)
		w.DropFormer(w.Dir().ID())
		synctest.Wait()
		if names := visible(t, disk, "a"); len(names) != 1 || !strings.HasSuffix(names[0], ".stray") {
			t.Errorf("a has %q", names)
		}
	})
}
