package logdir

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func touch(t *testing.T, disk vfs.FS, path string) {
	t.Helper()
	f, err := disk.Create(path)
	must(t, err)
	must(t, f.Close())
}

func list(t *testing.T, disk vfs.FS, dir string) []string {
	t.Helper()
	names, err := disk.List(dir)
	must(t, err)
	return names
}

func wantValues(t *testing.T, w *writer, want ...string) {
	t.Helper()
	if got := w.values(t); !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", w.ID(), got, want)
	}
}

func TestADirectoryThatIsNotOursIsRefusedUntouched(t *testing.T) {
	used := func(t *testing.T, disk *vfs.Mem) *host {
		h := start(t, disk, "data")
		must(t, h.Bind("ours", 1))
		return h
	}
	for want, prepare := range map[string]func(*testing.T, *vfs.Mem, *Options){
		"written by Apache Kafka": func(t *testing.T, disk *vfs.Mem, _ *Options) {
			must(t, disk.Mkdir("data"))
			touch(t, disk, "data/meta.properties")
		},
		"holds the metadata, failed: cannot keep data in data: it is not a directory": func(t *testing.T, disk *vfs.Mem, o *Options) {
			touch(t, disk, "data")
			o.MetadataPath = "data"
		},
		"listed twice":             func(_ *testing.T, _ *vfs.Mem, o *Options) { o.Paths = append(o.Paths, "./data/") },
		"in use by another broker": func(t *testing.T, disk *vfs.Mem, _ *Options) { used(t, disk) },
		"belongs to node 1": func(t *testing.T, disk *vfs.Mem, o *Options) {
			must(t, used(t, disk).Close())
			o.NodeID = 2
		},
		`belongs to cluster "ours"`: func(t *testing.T, disk *vfs.Mem, o *Options) {
			must(t, used(t, disk).Close())
			o.ClusterID = "theirs"
		},
	} {
		t.Run(want, func(t *testing.T) {
			disk := vfs.NewMem(1)
			opts := new(host).options(disk, "new", "data")
			prepare(t, disk, &opts)
			disk.Intercept(func(op vfs.Op) error {
				if op.Mutates() {
					t.Errorf("a refused start did %v", op)
				}
				return nil
			})
			defer disk.Intercept(nil)
			if _, err := Open(opts); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestSmallAppendsToManyLogsShareASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := start(t, disk, "data")
		h.writer(partition("first", 0), true).commit(t, "<starts the journal")
		var syncs atomic.Int64
		disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
				syncs.Add(1)
				time.Sleep(time.Millisecond)
			}
			return nil
		})
		var writers []*writer
		for i := range byte(100) {
			writers = append(writers, h.writer(partition(fmt.Sprint("t", i), i), true))
			must(t, writers[i].send([]byte("<value")))
		}
		for _, w := range writers {
			must(t, w.wait())
		}
		if syncs.Load() > 2 {
			t.Errorf("100 appends took %d syncs", syncs.Load())
		}

		h = start(t, disk.PowerCut(), "data")
		for _, w := range writers {
			wantValues(t, h.writer(w.ID(), true), "<value")
		}
	})
}

func TestAnIdleDirectoryOnlyLooksAtItsDiskAndHoldsNoSegmentOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		h := start(t, disk, "data")
		h.writer(small, true).commit(t, "<"+strings.Repeat("x", 80_000))
		time.Sleep(2 * time.Minute)
		disk.Intercept(func(op vfs.Op) error {
			if op.Mutates() || !slices.Contains([]string{"data", "data/" + identityName, "data/odradek.reserve"}, op.Path) {
				t.Errorf("an idle directory did %v", op)
			}
			return nil
		})
		time.Sleep(time.Hour)
		disk.Intercept(nil)
		if open := h.Dirs()[0].env.Files.Len(); open != 0 {
			t.Errorf("%d files are open", open)
		}
	})
}

func TestAFailedSyncTakesOnlyItsDirectoryOfflineAndIsNotRetried(t *testing.T) {
	disk := vfs.NewMem(1)
	h := start(t, disk, "a", "b")
	healthy, failing := h.writer(small, true), h.writer(large, true)
	var syncs atomic.Int64
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && strings.Contains(op.Path, "b/") {
			syncs.Add(1)
			return syscall.EIO
		}
		return nil
	})

	must(t, failing.send([]byte("<lost")))
	for _, err := range []error{failing.wait(), failing.send([]byte("<refused"))} {
		if !errors.Is(err, kerr.KafkaStorageError) || reject.Message(err) != nil {
			t.Errorf("the failed directory gave %v", err)
		}
	}
	healthy.commit(t, "<kept")
	if got := h.writer(lazy, true).Dir().Path(); got != "a" {
		t.Errorf("a new log went to %s", got)
	}
	must(t, h.Close())
	if syncs.Load() != 1 || len(h.fatal) != 0 {
		t.Errorf("%d syncs were tried, and %d failures were fatal", syncs.Load(), len(h.fatal))
	}
}

func TestLosingTheMetadataDirectoryIsFatal(t *testing.T) {
	disk := vfs.NewMem(1)
	h := start(t, disk, "a", "b")
	disk.Intercept(func(vfs.Op) error { return syscall.EIO })
	if err := h.writer(small, true).send(nil); !errors.Is(err, kerr.KafkaStorageError) {
		t.Errorf("the append gave %v", err)
	}
	if err := <-h.fatal; !errors.Is(err, syscall.EIO) {
		t.Errorf("the node was told %v", err)
	}
}

func TestAFullDiskStopsWritesUntilATrimMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		disk.SetCapacity(400_000)
		h := start(t, disk, "data")
		w := h.writer(small, true)
		var err error
		for size := 30_000; size > 0; size /= 2 {
			for err = nil; err == nil; must(t, w.wait()) {
				err = w.send([]byte("<" + strings.Repeat("x", size)))
			}
		}
		if !errors.Is(err, kerr.KafkaStorageError) || *reject.Message(err) != "the broker's disk is full" {
			t.Fatalf("a full disk gave %v", err)
		}
		time.Sleep(time.Minute)

		must(t, w.Trim(w.End().Offset-1))
		w.commit(t, "<room again")
		time.Sleep(time.Minute)
		h = start(t, disk.PowerCut(), "data")
		if got := h.writer(small, true).values(t); len(got) != 2 || strings.Contains(h.logged.String(), "ERROR") {
			t.Errorf("the log has %d records\n%s", len(got), &h.logged)
		}
	})
}

func TestRemovedLogsGoAndUnknownOnesAreSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		must(t, vfs.MkdirAll(disk, "data/photos-2024"))
		h := start(t, disk, "data")
		h.writer(small, true).commit(t, "<unknown")
		w := h.writer(doomed, true)
		w.commit(t, "<removed")
		h.Remove([]*Log{w.Log})
		synctest.Wait()
		must(t, h.Close())

		h = start(t, disk, "data")
		h.DisposeRest(func(ids.Partition) Fate { return SetAside })
		must(t, h.Close())
		names := list(t, disk, "data")
		if len(names) != 4 || !slices.Equal(names[:3], []string{identityName, manifestName, "photos-2024"}) ||
			len(list(t, disk, "data/"+names[3])) != 2 || !strings.Contains(h.logged.String(), names[3]) {
			t.Errorf("the directory has %v\n%s", names, &h.logged)
		}
		if h = start(t, disk, "data"); len(h.Dirs()[0].unclaimed) > 0 || h.logged.String() != "" {
			t.Errorf("the next start found %v\n%s", h.Dirs()[0].unclaimed, &h.logged)
		}
	})
}

func TestALogCanBeMovedBetweenDirectoriesWhileTheNodeIsDown(t *testing.T) {
	disk := vfs.NewMem(1)
	h := start(t, disk, "a", "b")
	w := h.writer(small, true)
	w.commit(t, "<deleted", "<kept")
	must(t, w.Trim(1))
	must(t, h.Close())
	must(t, disk.Rename("a/small-0", "b/small-0"))

	for range 2 {
		h = start(t, disk, "a", "b")
		if w = h.writer(small, true); w.Dir().Path() != "b" {
			t.Errorf("the log is in %s", w.Dir().Path())
		}
		wantValues(t, w, "<kept")
		must(t, h.Close())
	}
}

func TestADamagedManifestCostsNoRecord(t *testing.T) {
	disk := vfs.NewMem(1)
	h := start(t, disk, "data")
	h.writer(small, true).commit(t, "<one", "<two")
	must(t, h.Close())
	f, err := disk.Open("data/" + manifestName)
	must(t, err)
	_, err = f.WriteAt([]byte("garbage"), 0)
	must(t, err)

	h = start(t, disk, "data")
	wantValues(t, h.writer(small, true), "<one", "<two")
	if !strings.Contains(h.logged.String(), "damaged manifest") {
		t.Errorf("the damage was not reported:\n%s", &h.logged)
	}
}

func TestTheManifestStaysInProportionToItsLogs(t *testing.T) {
	h := start(t, vfs.NewMem(1), "data")
	w, m := h.writer(small, false), h.Dirs()[0].manifest
	for range manifestSlack + 10 {
		must(t, w.send(nil))
		_, err := w.Sync()
		must(t, errors.Join(err, m.record(w.berth.Load())))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if size := m.file.Size(); size > 10_000 {
		t.Errorf("the manifest of one log has %d bytes", size)
	}
}
