package volume

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/vfs"
)

const timeout = 20 * time.Second

// rig is a volume with a file, on fake time.
type rig struct {
	*Volume
	disk *vfs.Mem
	file vfs.File

	mu       sync.Mutex
	failures []error
	stalls   []bool
}

func withVolume(t *testing.T, opts Options, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{disk: vfs.NewMem(1)}
		opts.FS, opts.Dir, opts.Logger, opts.Timeout = r.disk, "data", slog.New(slog.DiscardHandler), timeout
		opts.OnFail = func(cause error) { r.locked(func() { r.failures = append(r.failures, cause) }) }
		opts.OnStall = func(stalled bool) { r.locked(func() { r.stalls = append(r.stalls, stalled) }) }
		r.Volume = New(opts)
		defer r.Close()
		must(t, r.Make())
		var err error
		r.file, err = r.Create("data/file")
		must(t, err)
		test(t, r)
	})
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) write(size int) error {
	at, err := r.file.Size()
	if err == nil {
		if _, err = r.file.WriteAt(make([]byte, size), at); err != nil {
			_ = r.file.Truncate(at)
		}
	}
	return err
}

func (r *rig) wantStalls(t *testing.T, want ...bool) {
	t.Helper()
	synctest.Wait()
	r.locked(func() {
		if !slices.Equal(r.stalls, want) {
			t.Errorf("the stalls were %v, want %v", r.stalls, want)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

var operations = map[string]func(*rig) error{
	"create":   func(r *rig) error { return errorOf(r.Create("data/new")) },
	"open":     func(r *rig) error { return errorOf(r.Open("data/file")) },
	"mkdir":    func(r *rig) error { return r.Mkdir("data/dir") },
	"rename":   func(r *rig) error { return r.Rename("data/file", "data/other") },
	"remove":   func(r *rig) error { return r.Remove("data/file") },
	"clear":    func(r *rig) error { return r.RemoveAll("data") },
	"list":     func(r *rig) error { return errorOf(r.List("data")) },
	"stat":     func(r *rig) error { return errorOf(r.Stat("data")) },
	"syncdir":  func(r *rig) error { return r.SyncDir("data") },
	"lock":     func(r *rig) error { return errorOf(r.Lock("data")) },
	"space":    func(r *rig) error { return errorOf(r.Space("data")) },
	"reserve":  func(r *rig) error { return r.Reserve("data/reserve", 1) },
	"probe":    func(r *rig) error { return r.Probe() },
	"read":     func(r *rig) error { return errorOf(r.file.ReadAt(make([]byte, 1), 0)) },
	"send":     func(r *rig) error { return r.file.SendTo(nil, 0, 1) },
	"write":    func(r *rig) error { return errorOf(r.file.WriteAt([]byte{1}, 0)) },
	"size":     func(r *rig) error { return errorOf(r.file.Size()) },
	"truncate": func(r *rig) error { return r.file.Truncate(0) },
	"sync":     func(r *rig) error { return r.file.Sync() },
}

func TestAnyErrorTakesTheVolumeOfflineOnceAndTheDiskIsLeftAlone(t *testing.T) {
	for name, op := range operations {
		for _, detached := range []bool{false, true} {
			withVolume(t, Options{Detached: detached}, func(t *testing.T, r *rig) {
				r.disk.Intercept(func(vfs.Op) error { return syscall.EIO })
				if err := op(r); !errors.Is(err, kerr.KafkaStorageError) {
					t.Errorf("%s gave %v", name, err)
				}
				r.disk.Intercept(func(op vfs.Op) error {
					t.Errorf("after %s, an offline volume did %v", name, op)
					return nil
				})
				for later, op := range operations {
					if op(r) == nil {
						t.Errorf("%s succeeded after %s had failed", later, name)
					}
				}
				synctest.Wait()
				if len(r.failures) != 1 || !errors.Is(r.Cause(), syscall.EIO) || !r.Faulty() {
					t.Errorf("%s failed it for %v, and the cause is %v", name, r.failures, r.Cause())
				}
			})
		}
	}
}

func TestWhatSaysNothingOfTheDiskIsNoFailure(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, fs.ErrNotExist} {
		withVolume(t, Options{}, func(t *testing.T, r *rig) {
			r.disk.Intercept(func(vfs.Op) error { return cause })
			if _, err := r.Create("data/new"); !errors.Is(err, cause) || r.Err() != nil {
				t.Errorf("%v gave %v, and left the volume with %v", cause, err, r.Err())
			}
		})
	}
}

func TestASyncThatFindsNoRoomIsAFailure(t *testing.T) {
	withVolume(t, Options{}, func(t *testing.T, r *rig) {
		r.disk.Intercept(func(vfs.Op) error { return syscall.ENOSPC })
		if err := r.file.Sync(); err == nil || vfs.IsFull(err) || r.Err() == nil {
			t.Errorf("the sync gave %v", err)
		}
	})
}

func TestOnlyAnOperationThatOutlastsTheTimeoutIsAStall(t *testing.T) {
	withVolume(t, Options{}, func(t *testing.T, r *rig) {
		delay := timeout - time.Millisecond
		r.disk.Intercept(func(vfs.Op) error {
			time.Sleep(delay)
			return nil
		})
		for range 30 {
			must(t, r.file.Sync())
		}
		r.wantStalls(t)

		delay = 2 * timeout
		go func() { _ = r.file.Sync() }()
		time.Sleep(timeout + timeout/ticksPerTimeout)
		r.wantStalls(t, true)
		time.Sleep(timeout)
		r.wantStalls(t, true, false)
	})
}

func TestWhoeverWaitsForADetachedVolumeIsLetGoWhenItFails(t *testing.T) {
	for name, op := range operations {
		withVolume(t, Options{Detached: true}, func(t *testing.T, r *rig) {
			answer := make(chan struct{})
			r.disk.Intercept(func(vfs.Op) error {
				<-answer
				return nil
			})
			time.AfterFunc(timeout, func() { _ = r.Fail(errors.New("given up")) })
			if err := op(r); !errors.Is(err, kerr.KafkaStorageError) || !r.Busy() {
				t.Errorf("%s gave %v", name, err)
			}
			close(answer)
			if synctest.Wait(); r.Busy() || r.Faulty() {
				t.Errorf("the late answer to %s was not taken for a good one", name)
			}
		})
	}
}

func TestAnAbandonedReadOrWriteLeavesItsCallersBufferAlone(t *testing.T) {
	withVolume(t, Options{Detached: true}, func(t *testing.T, r *rig) {
		must(t, errorOf(r.file.WriteAt([]byte("old"), 0)))
		answer := make(chan struct{})
		r.disk.Intercept(func(vfs.Op) error {
			<-answer
			return nil
		})
		time.AfterFunc(timeout, func() { _ = r.Fail(errors.New("given up")) })
		written, read := []byte("new"), []byte("...")
		var both sync.WaitGroup
		both.Go(func() { _, _ = r.file.WriteAt(written, 3) })
		both.Go(func() { _, _ = r.file.ReadAt(read, 0) })
		both.Wait()
		copy(written, "xxx")
		close(answer)
		synctest.Wait()
		if data, err := vfs.ReadFile(r.disk, "data/file"); err != nil || string(data) != "oldnew" || string(read) != "..." {
			t.Errorf("the file has %q (%v), and the reader's buffer %q", data, err, read)
		}
	})
}

func TestCommitsLeaveHalfOfTheReserveForUpkeep(t *testing.T) {
	const reserve, chunk = 1 << 20, 1 << 10
	withVolume(t, Options{ReserveBytes: 1 << 30}, func(t *testing.T, r *rig) {
		r.disk.SetCapacity(reserveShare * reserve)
		must(t, r.Replenish())
		must(t, r.write((reserveShare-1)*reserve))
		if err := r.write(1); *reject.Message(err) != "the broker's disk is full" || !vfs.IsFull(r.Room()) {
			t.Fatalf("a full disk gave %v", err)
		}
		for _, need := range []Need{Commits, Upkeep} {
			written := 0
			for r.Insist(need, func() error { return r.write(chunk) }) == nil {
				if written += chunk; r.Room() == nil {
					t.Fatal("what the reserve released passes for room")
				}
			}
			if written != reserve/2 {
				t.Errorf("need %d got %d bytes", need, written)
			}
		}

		must(t, r.file.Truncate((reserveShare-1)*reserve))
		if r.Room() == nil {
			t.Error("the volume has room with none to spare")
		}
		must(t, r.file.Truncate((reserveShare-2)*reserve))
		must(t, r.Room())
		if info, err := r.Stat(r.reservePath()); err != nil || info.Size() != reserve {
			t.Errorf("the reserve is %v, %v", info, err)
		}
	})
}

func TestAQuotaKeepsAVolumeFullWhateverItsFreeSpace(t *testing.T) {
	withVolume(t, Options{ReserveBytes: 1 << 20}, func(t *testing.T, r *rig) {
		must(t, r.Replenish())
		r.disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpWrite || op.Kind == vfs.OpReserve {
				return syscall.EDQUOT
			}
			return nil
		})
		if r.write(1) == nil || r.Room() == nil {
			t.Error("the volume has room")
		}
		r.disk.Intercept(nil)
		must(t, r.Room())
	})
}
