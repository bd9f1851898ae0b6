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

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/volume"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// inDir has each operation under a directory go to fault.
func inDir(disk *vfs.Mem, dir string, fault func(vfs.Op) error) {
	disk.Intercept(func(op vfs.Op) error {
		if op.Path == dir || strings.HasPrefix(op.Path, dir+"/") {
			return fault(op)
		}
		return nil
	})
}

func breakDir(disk *vfs.Mem, dir string) { inDir(disk, dir, func(vfs.Op) error { return syscall.EIO }) }

// startBound starts on a and b, as a node does.
func startBound(t *testing.T, disk vfs.FS) *host {
	t.Helper()
	h := start(t, disk, "a", "b")
	must(t, h.Bind("cluster", 1))
	return h
}

// usedDisk has small in a and lazy in b, and returns the id of b.
func usedDisk(t *testing.T) (*vfs.Mem, ids.DirID) {
	disk := vfs.NewMem(1)
	h := startBound(t, disk)
	h.writer(small, true).commit(t, "<in a")
	h.writer(lazy, true).commit(t, "<in b")
	must(t, h.Close())
	return disk, h.Dirs()[1].ID()
}

func (h *host) acknowledge() { h.Follow(View{Epoch: h.Status().Epoch}) }

func TestADirectoryThatFailsAtAnyStepOfAStartIsOfflineAndKeepsItsReplicas(t *testing.T) {
	for k, struck := 1, true; struck; k++ {
		synctest.Test(t, func(t *testing.T) {
			disk, b := usedDisk(t)
			count := make(chan struct{}, k)
			inDir(disk, "b", func(vfs.Op) error {
				select {
				case count <- struct{}{}:
					return nil
				default:
					return syscall.EIO
				}
			})
			h := startBound(t, disk)
			synctest.Wait()
			if struck = h.Dirs()[1].Err() != nil; !struck {
				return
			}
			if status := h.Status(); !slices.Equal(status.Offline, []ids.DirID{b}) || strings.Count(h.logged.String(), "level=ERROR") != 1 {
				t.Errorf("at operation %d: the status is %+v\n%s", k, status, &h.logged)
			}
			if w := h.takeFrom(lazy, b); w.send([]byte("<anew")) == nil {
				t.Errorf("at operation %d: a replica of the offline directory began again in %s", k, w.Dir().Path())
			}
			h.writer(large, true).commit(t, "<new")
			wantValues(t, h.writer(small, true), "<in a")

			disk.Intercept(nil)
			must(t, h.Readmit(t.Context(), h.Dirs()[1], false))
			h.acknowledge()
			wantValues(t, h.takeFrom(lazy, b), "<in b")
		})
	}
}

func TestTheProbeFindsADiskThatReadsAndCannotWrite(t *testing.T) {
	for _, kind := range []vfs.OpKind{vfs.OpCreate, vfs.OpWrite, vfs.OpSync, vfs.OpRemove} {
		disk, _ := usedDisk(t)
		inDir(disk, "b", func(op vfs.Op) error {
			if op.Kind == kind {
				return syscall.EROFS
			}
			return nil
		})
		h := new(host)
		s, err := Open(h.options(disk, "a", "b"))
		must(t, err)
		if !errors.Is(s.Dirs()[1].Cause(), syscall.EROFS) {
			t.Errorf("with no %s, the directory has failed with %v", kind, s.Dirs()[1].Cause())
		}
		must(t, s.Close())
	}
}

func TestAStartWithNoLogDirectoryLeftGivesEveryReason(t *testing.T) {
	disk := vfs.NewMem(1)
	touch(t, disk, "a")
	breakDir(disk, "b")
	opts := new(host).options(disk, "a", "b")
	opts.MetadataPath = "metadata"
	if _, err := Open(opts); !errors.Is(err, syscall.EIO) || !strings.Contains(err.Error(), "not a directory") {
		t.Errorf("the start gave %v", err)
	}
}

func TestAVanishedMetadataDirectoryStopsTheStartUntilItIsSaidToBeReplaced(t *testing.T) {
	disk, _ := usedDisk(t)
	must(t, disk.RemoveAll("a"))
	if _, err := tryStart(disk, "a", "b"); err == nil || !strings.Contains(err.Error(), "a/"+replacedName) {
		t.Fatalf("the start gave %v", err)
	}
	must(t, disk.Mkdir("a"))
	touch(t, disk, "a/"+replacedName)
	must(t, startBound(t, disk).Close())
	if h := startBound(t, disk); len(h.Status().Online) != 2 || slices.Contains(list(t, disk, "a"), replacedName) {
		t.Errorf("the status is %+v, and a has %v", h.Status(), list(t, disk, "a"))
	}
}

func TestWhatLayUnderAMountIsNotTakenForItsDisk(t *testing.T) {
	disk, _ := usedDisk(t)
	must(t, disk.Rename("b", "beneath"))
	must(t, disk.Mkdir("b"))
	touch(t, disk, "b/"+replacedName)
	h := startBound(t, disk)
	mounted := h.Dirs()[1].ID()
	must(t, h.Close())

	must(t, disk.RemoveAll("b"))
	must(t, disk.Rename("beneath", "b"))
	if status := startBound(t, disk).Status(); !slices.Equal(status.Offline, []ids.DirID{mounted}) {
		t.Errorf("the status is %+v", status)
	}
}

func TestStraysAreLeftAlone(t *testing.T) {
	disk, _ := usedDisk(t)
	strays := []string{"b/backup-1", "b/lost+found", "b/old" + stagingExt}
	for _, stray := range strays {
		must(t, disk.Mkdir(stray))
	}
	disk.Intercept(func(op vfs.Op) error {
		if slices.Contains(strays, op.Path) && op.Mutates() || op.Path == "b/lost+found" {
			return syscall.EACCES
		}
		return nil
	})
	h := startBound(t, disk)
	must(t, errors.Join(h.Dirs()[1].Err(), h.Close()))
}

func TestADirectoryThatIsDeletedUnderAnIdleNodeFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, _ := usedDisk(t)
		h := startBound(t, disk)
		time.Sleep(time.Minute)
		for i, path := range []string{"b", "a"} {
			must(t, disk.RemoveAll(path))
			time.Sleep(sentryInterval + time.Second)
			if h.DirAt(path).Err() == nil || len(h.fatal) != i {
				t.Errorf("%s has failed with %v, and %d failures were fatal", path, h.DirAt(path).Err(), len(h.fatal))
			}
		}
	})
}

func TestAMountThatVanishesIsNoticedBeforeItsMountPointIsUsed(t *testing.T) {
	for name, use := range map[string]func(*host, ids.DirID) error{
		"a new log": func(h *host, b ids.DirID) error { return h.takeFrom(large, b).send([]byte("<astray")) },
		"an old log": func(h *host, _ ids.DirID) error {
			_, err := h.Dirs()[1].disk.List("b/" + lazy.String())
			return err
		},
		"a new file": func(h *host, _ ids.DirID) error { return h.Dirs()[1].writeIdentity(h.Dirs()[1].identity) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk, b := usedDisk(t)
				h := startBound(t, disk)
				synctest.Wait()
				must(t, errors.Join(disk.Rename("b", "unmounted"), disk.Mkdir("b")))
				if err := use(h, b); err == nil || !errors.Is(h.Dirs()[1].Cause(), volume.ErrVanished) || len(list(t, disk, "b")) > 0 {
					t.Errorf("it gave %v, the directory has failed with %v, and its mount point has %v", err, h.Dirs()[1].Cause(), list(t, disk, "b"))
				}
			})
		})
	}
}

func TestAnIDThatIsMissedWhileItIsReplacedIsNoVanishedMount(t *testing.T) {
	for name, look := range map[string]func(*host, ids.DirID) error{
		"for a new log": func(h *host, b ids.DirID) error { return h.takeFrom(large, b).send([]byte("<new")) },
		"by the sentry": func(h *host, _ ids.DirID) error { time.Sleep(sentryInterval + 1); return h.Dirs()[1].Err() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				disk, b := usedDisk(t)
				h := startBound(t, disk)
				synctest.Wait()
				var missed atomic.Bool
				disk.Intercept(func(op vfs.Op) error {
					if op.Path == "b/"+identityName && !missed.Swap(true) {
						return syscall.ENOENT
					}
					return nil
				})
				if err := errors.Join(look(h, b), h.Dirs()[1].Cause()); err != nil || !missed.Load() {
					t.Errorf("got %v, and the id was missed: %v", err, missed.Load())
				}
			})
		})
	}
}

func TestAFailedDirectoryLetsGoOfItsDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, b := usedDisk(t)
		h := startBound(t, disk)
		w := h.takeFrom(lazy, b)
		w.commit(t, "<opens its files")
		_ = w.Dir().disk.Fail(syscall.EIO)
		synctest.Wait()
		lock, err := disk.Lock("b")
		must(t, err)
		must(t, lock.Close())
		if open := w.Dir().env.Files.Len(); open > 0 {
			t.Errorf("%d files are open", open)
		}
	})
}

func TestOnlyAnOperatorsWordMakesAnEmptyDirectoryANewDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, b := usedDisk(t)
		must(t, disk.RemoveAll("b"))
		h := startBound(t, disk)
		old, absent := h.Dirs()[1], h.takeFrom(lazy, b)
		if err := h.Readmit(t.Context(), old, false); err == nil || slices.Contains(list(t, disk, "."), "b") {
			t.Fatalf("the readmission gave %v", err)
		}
		must(t, h.Readmit(t.Context(), old, true))
		if status := h.Status(); len(status.Online) != 2 || len(status.Offline) != 0 || h.Outlived(absent.Log) {
			t.Fatalf("before the controller knows, the status is %+v", status)
		}
		if h.acknowledge(); !h.Outlived(absent.Log) {
			t.Fatal("the replica still waits for the old disk")
		}
		h.writer(lazy, true).commit(t, "<anew")
		must(t, h.Close())
		if h = startBound(t, disk); len(h.Status().Online) != 2 || strings.Contains(h.logged.String(), "ERROR") {
			t.Errorf("after a restart, the status is %+v\n%s", h.Status(), &h.logged)
		}
	})
}

func TestAnotherNodesDiskIsNotReadmitted(t *testing.T) {
	disk, _ := usedDisk(t)
	opts := new(host).options(disk, "theirs")
	opts.NodeID = 2
	theirs, err := Open(opts)
	must(t, err)
	must(t, errors.Join(theirs.Bind("cluster", 2), theirs.Close(), disk.RemoveAll("b")))
	h := startBound(t, disk)
	must(t, disk.Rename("theirs", "b"))
	if err := h.Readmit(t.Context(), h.Dirs()[1], true); err == nil || !strings.Contains(err.Error(), "belongs to node 2") {
		t.Errorf("the readmission gave %v", err)
	}
}

func TestDisksOfTwoOwnersAreBothNamed(t *testing.T) {
	for want, theirs := range map[string]identity{
		"theirs belongs to node 2, but ours to node 1":               {cluster: "one", node: 2},
		`theirs belongs to cluster "two", but ours to cluster "one"`: {cluster: "two", node: 1},
	} {
		disk := vfs.NewMem(1)
		options := func(paths ...string) Options {
			opts := new(host).options(disk, paths...)
			opts.NodeID = ids.NoNode
			return opts
		}
		for path, owner := range map[string]identity{"ours": {cluster: "one", node: 1}, "theirs": theirs} {
			s, err := Open(options(path))
			must(t, err)
			must(t, errors.Join(s.Bind(owner.cluster, owner.node), s.Close()))
		}
		if _, err := Open(options("ours", "theirs")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAStalledDiskIsGivenUpUnlessTheNodeNeedsIt(t *testing.T) {
	for path, vital := range map[string]bool{"a": true, "b": false} {
		synctest.Test(t, func(t *testing.T) {
			disk, _ := usedDisk(t)
			h, stalls := new(host), make(chan bool, 2)
			opts := h.options(disk, "a", "b")
			opts.IOTimeout, opts.Stalled = time.Second, func(stalled bool) { stalls <- stalled }
			h.mustOpen(t, opts)
			d, answer := h.DirAt(path), make(chan struct{})
			inDir(disk, path, func(vfs.Op) error {
				<-answer
				return nil
			})
			time.Sleep(time.Minute)
			if d.Recovering() == vital || len(stalls) > 0 != vital || len(h.fatal) > 0 {
				t.Fatalf("%s has failed with %v, and the node was told of %d stalls", path, d.Err(), len(stalls))
			}
			if !vital && h.Readmit(t.Context(), d, false) == nil {
				t.Fatal("a disk was readmitted while an operation could still land on it")
			}
			close(answer)
			if vital && (!<-stalls || <-stalls) {
				t.Error("the node was not told that the stall is over")
			} else if !vital {
				must(t, h.Readmit(t.Context(), d, false))
			}
		})
	}
}

func TestAStalledLastDirectoryIsGivenUpOnceAnotherIsReadmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		var stalled atomic.Bool
		h := new(host)
		opts := h.options(disk, "a", "b")
		opts.MetadataPath, opts.IOTimeout, opts.Stalled = "metadata", time.Second, stalled.Store
		h.mustOpen(t, opts)
		must(t, h.Bind("cluster", 1))
		_ = h.DirAt("a").disk.Fail(syscall.EIO)
		answer := make(chan struct{})
		defer close(answer)
		inDir(disk, "b", func(vfs.Op) error {
			<-answer
			return nil
		})
		if time.Sleep(time.Minute); !stalled.Load() {
			t.Fatal("the node does not wait for its last directory")
		}
		must(t, h.Readmit(t.Context(), h.DirAt("a"), false))
		if stalled.Load() || !h.DirAt("b").Recovering() || len(h.fatal) > 0 {
			t.Errorf("stalled is %v, b has failed with %v, and %d failures were fatal", stalled.Load(), h.DirAt("b").Cause(), len(h.fatal))
		}
	})
}

// volumes gives each directory a free space of its own.
type volumes struct {
	vfs.FS
	free map[string]int64
}

func (v volumes) Space(dir string) (vfs.Space, error) {
	return vfs.Space{Total: 1 << 40, Usable: v.free[dir]}, nil
}

func TestNewLogsGoByFreeSpaceAndNumberToDirectoriesThatAreOnlineAndOpen(t *testing.T) {
	h := start(t, volumes{vfs.NewMem(1), map[string]int64{"a": 100 << 30, "b": 300 << 30, "c": 900 << 30, "d": 900 << 30}}, "a", "b", "c", "d")
	_ = h.DirAt("c").disk.Fail(syscall.EIO)
	h.Follow(View{CordonedPaths: []string{"d"}})
	placed := map[string]int{}
	for i := range byte(40) {
		placed[h.take(partition(fmt.Sprint("t", i), i), false).Dir().Path()]++
	}
	if placed["a"] != 10 || placed["b"] != 30 || h.Status().Cordoned {
		t.Errorf("the logs went to %v", placed)
	}

	epoch := h.Status().Epoch
	h.Follow(View{Epoch: epoch, CordonedPaths: []string{"a", "b", "d"}})
	if status := h.Status(); !status.Cordoned || status.Epoch == epoch || h.take(partition("late", 99), false).Dir().Err() != nil {
		t.Errorf("with every directory cordoned, the status is %+v", status)
	}
}

func TestAMistypedDirectoryGivesUpNothing(t *testing.T) {
	disk, _ := usedDisk(t)
	if _, err := tryStart(disk, "a", "bb"); err == nil || !strings.Contains(err.Error(), "bb/"+replacedName) {
		t.Fatalf("the start gave %v", err)
	}
	must(t, disk.Mkdir("bb"))
	touch(t, disk, "bb/"+replacedName)
	start(t, disk, "a", "bb")
}

func TestALackOfDescriptorsDuringAReadmissionFailsNoDirectory(t *testing.T) {
	for _, path := range []string{"a/" + identityName + ".tmp", "b/odradek.probe"} {
		disk, _ := usedDisk(t)
		must(t, disk.RemoveAll("b"))
		h := startBound(t, disk)
		disk.Intercept(func(op vfs.Op) error {
			if op.Path == path {
				return syscall.EMFILE
			}
			return nil
		})
		if err := h.Readmit(t.Context(), h.Dirs()[1], true); !vfs.IsOutOfDescriptors(err) || len(h.fatal) > 0 {
			t.Fatalf("with no descriptor for %s, the readmission gave %v", path, err)
		}
		disk.Intercept(nil)
		must(t, errors.Join(h.Readmit(t.Context(), h.Dirs()[1], true), h.Close()))
		if status := startBound(t, disk).Status(); len(status.Online) != 2 {
			t.Errorf("after a restart, the status is %+v", status)
		}
	}
}
