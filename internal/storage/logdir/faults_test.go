package logdir

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

// These are runs of two or three faults, which crash_test.go does not reach.

const (
	smallDir     = "data/small-0"
	smallSegment = smallDir + "/00000000000000000000.log"
)

func flipByte(t *testing.T, disk vfs.FS, path string, position int64) {
	t.Helper()
	f, err := disk.Open(path)
	must(t, err)
	defer f.Close()
	b := []byte{0}
	_, err = f.ReadAt(b, position)
	must(t, err)
	b[0] ^= 1
	_, err = f.WriteAt(b, position)
	must(t, err)
	must(t, f.Sync())
}

func killAt(disk *vfs.Mem, fatal vfs.Op) {
	disk.Intercept(func(op vfs.Op) error {
		if op == fatal {
			disk.Kill()
		}
		return nil
	})
}

// failFor fails some kinds of operation for a while.
func failFor(disk *vfs.Mem, d time.Duration, err error, kinds ...vfs.OpKind) {
	until := time.Now().Add(d)
	disk.Intercept(func(op vfs.Op) error {
		if slices.Contains(kinds, op.Kind) && time.Now().Before(until) {
			return err
		}
		return nil
	})
}

func TestACutThatWasKilledBeforeItsSyncIsNotUndoneByAPowerCut(t *testing.T) {
	for seed := range uint64(200) {
		disk := vfs.NewMem(seed)
		h := start(t, disk, "data")
		w := h.writer(small, true)
		w.commit(t, "<a")
		end := w.End().Position
		must(t, h.Close())
		start(t, disk, "data").writer(small, false).commit(t, "<torn", "<lost")
		disk = disk.Kill()
		flipByte(t, disk, smallSegment, end+65)
		killAt(disk, vfs.Op{Kind: vfs.OpSync, Path: smallSegment})
		if _, err := tryStart(disk, "data"); err == nil {
			t.Fatal("the recovery did not sync its cut")
		}

		disk = disk.Kill()
		start(t, disk, "data").writer(small, true).commit(t, "<bbbb", "<cccc")
		wantValues(t, start(t, disk.PowerCut(), "data").writer(small, true), "<a", "<bbbb", "<cccc")
	}
}

func TestATrimThatWasKilledAndRepeatedSurvivesAPowerCut(t *testing.T) {
	for seed := range uint64(20) {
		disk := vfs.NewMem(seed)
		w := start(t, disk, "data").writer(small, true)
		w.commit(t, "<a", "<b", "<c", "<d")
		must(t, w.Trim(1))
		killAt(disk, vfs.Op{Kind: vfs.OpSyncDir, Path: smallDir})
		if w.Trim(3) == nil {
			t.Fatal("the trim did not sync its directory")
		}

		disk = disk.Kill()
		must(t, start(t, disk, "data").writer(small, true).Trim(3))
		wantValues(t, start(t, disk.PowerCut(), "data").writer(small, true), "<d")
	}
}

func TestAKillAfterASalvageDoesNotMakeItsGapATornTail(t *testing.T) {
	disk := vfs.NewMem(1)
	h := start(t, disk, "data")
	for w := h.writer(small, true); w.End().Offset < 10; {
		w.commit(t, "<value")
	}
	must(t, h.Close())
	flipByte(t, disk, smallSegment, 135)
	must(t, disk.Remove("data/"+manifestName))
	killAt(disk, vfs.Op{Kind: vfs.OpWrite, Path: "data/" + manifestName})
	if _, err := tryStart(disk, "data"); err == nil {
		t.Fatal("the salvage did not write a manifest")
	}
	if h = start(t, disk.Kill(), "data"); h.writer(small, true).End().Offset != 10 {
		t.Errorf("the log was cut:\n%s", &h.logged)
	}
}

func TestADamagedJournalHeaderCostsNoRecord(t *testing.T) {
	for seed := range uint64(20) {
		disk := vfs.NewMem(seed)
		start(t, disk, "data").writer(small, true).commit(t, "<a", "<b")
		disk = disk.PowerCut()
		flipByte(t, disk, "data/odradek.journal.1", 21)
		wantValues(t, start(t, disk, "data").writer(small, true), "<a", "<b")
	}
}

func TestAFirstAppendThatRanOutOfDescriptorsLeavesNothingInTheWay(t *testing.T) {
	for allowed := range int64(2) {
		disk := vfs.NewMem(1)
		h := start(t, disk, "data")
		retried, removed := h.writer(small, true), h.writer(doomed, true)
		for _, w := range []*writer{retried, removed} {
			var opens atomic.Int64
			disk.Intercept(func(op vfs.Op) error {
				if (op.Kind == vfs.OpCreate || op.Kind == vfs.OpList) && opens.Add(1) > allowed {
					return syscall.EMFILE
				}
				return nil
			})
			if w.send([]byte("<refused")) == nil {
				t.Fatal("a log was made with no descriptor")
			}
		}
		disk.Intercept(nil)
		retried.commit(t, "<again")
		h.Remove([]*Log{removed.Log})
		h.writer(reborn, true).commit(t, "<reborn")
	}
}

func TestRunningOutOfDescriptorsOnlyDelaysACommitOrARemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := start(t, disk, "data")
		failFor(disk, time.Minute, syscall.EMFILE, vfs.OpSyncDir)
		w := h.writer(doomed, true)
		w.commit(t, "<patient")
		failFor(disk, time.Second, syscall.EMFILE, vfs.OpSyncDir)
		h.Remove([]*Log{w.Log})
		h.writer(reborn, true).commit(t, "<reborn")
		wantValues(t, start(t, disk.PowerCut(), "data").writer(reborn, true), "<reborn")
	})
}

func TestAManifestThatCannotGoOnIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := start(t, disk, "data")
		h.Dirs()[0].manifest.records = 2 * manifestSlack
		h.writer(small, true).commit(t, "<a")
		failFor(disk, time.Minute, syscall.EMFILE, vfs.OpOpen)
		time.Sleep(time.Hour)
		if h.Dirs()[0].Err() == nil {
			t.Error("the directory goes on with no way to record sync points")
		}
	})
}

func TestTrimmingNeedsNoNewFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		w := start(t, disk, "data").writer(small, true)
		value := fmt.Sprintf("<%060000d", 0)
		w.commit(t, value, value, value)
		failFor(disk, time.Second, syscall.ENOSPC, vfs.OpCreate)
		must(t, w.Trim(3))
		if size := w.Size(); size > 70_000 {
			t.Errorf("%d bytes are left", size)
		}
		time.Sleep(time.Second)
		must(t, w.Trim(3))
		if size := w.Size(); size != 0 {
			t.Errorf("%d bytes are left once there is room for a new segment", size)
		}
	})
}

func TestAVanishedMountIsNotTakenForANewDisk(t *testing.T) {
	disk := vfs.NewMem(1)
	bind := func(paths ...string) *host {
		h := start(t, disk, paths...)
		must(t, h.Bind("cluster", 1))
		must(t, h.Close())
		return h
	}
	bind("a")
	bind("a", "b")
	must(t, disk.Rename("b", "elsewhere"))
	must(t, disk.Mkdir("b"))
	for range 2 {
		h := bind("a", "b")
		if err := h.Dirs()[1].Cause(); err == nil || !strings.Contains(err.Error(), "mount") || len(list(t, disk, "b")) > 0 {
			t.Errorf("the directory failed with %v, and has %v", err, list(t, disk, "b"))
		}
		if len(h.Status().Offline) != 1 {
			t.Errorf("its id is forgotten: %+v", h.Status())
		}
	}
	if h := bind("a", "elsewhere"); h.logged.String() != "" {
		t.Errorf("a directory that moved is reported:\n%s", &h.logged)
	}
	if h := bind("a"); !strings.Contains(h.logged.String(), "elsewhere") {
		t.Errorf("a directory that was given up is not reported:\n%s", &h.logged)
	}
	bind("a", "b")
}
