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
	"github.com/odradek-mq/odradek/internal/vfs"
)

// history is what a workload knows of one log when it is interrupted.
type history struct {
	sent      []string // by offset
	committed int      // how many of those must be there
	trimmed   ids.Offset
	mayTrim   ids.Offset
	removed   bool
}

// workload does a little of everything, and stops at the first error.
type workload struct {
	disk      vfs.FS
	host      *host
	writers   map[ids.Partition]*writer
	histories map[ids.Partition]*history
	serial    int
}

var (
	small, large, lazy = partition("small", 1), partition("large", 2), partition("lazy", 3)
	doomed, reborn     = partition("again", 4), partition("again", 5)
)

func (w *workload) start() (err error) {
	w.writers = make(map[ids.Partition]*writer)
	w.host, err = tryStart(w.disk, "data")
	return err
}

func (w *workload) writer(id ids.Partition) (*writer, *history) {
	if w.writers[id] == nil {
		w.writers[id] = w.host.writer(id, id != lazy)
	}
	if w.histories[id] == nil {
		w.histories[id] = new(history)
	}
	return w.writers[id], w.histories[id]
}

// produce sends a batch of each size at once, then waits for them.
func (w *workload) produce(id ids.Partition, sizes ...int) func() error {
	return func() error {
		l, h := w.writer(id)
		for _, size := range sizes {
			w.serial++
			value := fmt.Sprintf("<%0*d", size, w.serial)
			h.sent = append(h.sent, value)
			if err := l.send([]byte(value)); err != nil {
				return err
			}
		}
		err := l.wait()
		if err == nil && l.syncRequired.Load() {
			h.committed = len(h.sent)
		}
		return err
	}
}

func (w *workload) trim(id ids.Partition, offset ids.Offset) func() error {
	return func() error {
		l, h := w.writer(id)
		h.mayTrim = offset
		err := l.Trim(offset)
		if err == nil {
			h.trimmed = offset
		}
		return err
	}
}

func (w *workload) truncate(id ids.Partition, offset int) func() error {
	return func() error {
		l, h := w.writer(id)
		h.committed = offset
		err := l.Truncate(ids.Offset(offset))
		if err == nil {
			h.sent, l.stored = h.sent[:offset], ids.Offset(offset)
			l.Lead(0)
		}
		return err
	}
}

func (w *workload) run() {
	checkpoint := func() error {
		time.Sleep(2 * CheckpointDelay)
		err := w.host.Dirs()[0].Err()
		for _, h := range w.histories {
			if err == nil {
				h.committed = len(h.sent)
			}
		}
		return err
	}
	steps := []func() error{
		w.start,
		w.produce(small, 10, 10), w.produce(lazy, 10), w.produce(doomed, 10), w.produce(large, 70_000, 10, 70_000),
		checkpoint,
		w.produce(small, 10, 10, 10), w.truncate(small, 3), w.produce(small, 20),
		w.produce(doomed, 10),
		func() error {
			l, h := w.writer(doomed)
			h.removed = true
			w.host.Remove([]*Log{l.Log})
			return l.Dir().Err()
		},
		w.produce(reborn, 10), w.produce(large, 10, 70_000), w.trim(large, 3), w.produce(lazy, 10),
		func() error {
			l, h := w.writer(lazy)
			err := l.RequireSync(true)
			if err == nil {
				h.committed = len(h.sent)
			}
			return err
		},
		w.produce(lazy, 10), w.truncate(large, 4), w.produce(large, 10),
		func() error { return errors.Join(w.host.Dirs()[0].Err(), w.host.Close()) },
		w.start,
		w.produce(small, 10), w.trim(reborn, 1), w.produce(reborn, 10),
	}
	for _, step := range steps {
		if step() != nil {
			break
		}
	}
}

// verify starts on disk and holds each log against its history.
func (w *workload) verify(t *testing.T, disk *vfs.Mem) {
	h := start(t, disk, "data")
	h.DisposeRest(func(id ids.Partition) Fate {
		if w.histories[id].removed {
			return SetAside
		}
		return Keep
	})
	for id, history := range w.histories {
		if history.removed {
			continue
		}
		l := h.writer(id, true)
		from, to := l.Start(), int(l.End().Offset)
		if from < history.trimmed || from > history.mayTrim || to < history.committed || to > len(history.sent) {
			t.Fatalf("%s spans [%d, %d]; trimmed to %d, committed %d, sent %d\n%s",
				id, from, to, history.trimmed, history.committed, len(history.sent), &h.logged)
		}
		if !slices.Equal(l.values(t), history.sent[from:to]) {
			t.Fatalf("%s has records that were not sent, or were truncated", id)
		}
		l.commit(t, "<more")
	}
	if strings.Contains(h.logged.String(), "level=ERROR") {
		t.Fatalf("a crash was taken for damage:\n%s", &h.logged)
	}
}

// at runs fault before the k-th operation that changes disk, and reports later whether it did.
func at(disk *vfs.Mem, k int, fault func() error) (reached func() bool) {
	var ops atomic.Int64
	disk.Intercept(func(op vfs.Op) error {
		if op.Mutates() && ops.Add(1) == int64(k) {
			return fault()
		}
		return nil
	})
	return func() bool { return ops.Load() >= int64(k) }
}

func TestAFaultAtAnyOperationLosesNothingCommittedAndInventsNothing(t *testing.T) {
	faults := map[string]struct {
		crash func(*vfs.Mem) *vfs.Mem
		err   error
	}{
		"kill":      {crash: (*vfs.Mem).Kill},
		"power cut": {crash: (*vfs.Mem).PowerCut},
		"I/O error": {err: syscall.EIO},
		"full disk": {err: syscall.ENOSPC},
	}
	stride := 1
	if testing.Short() {
		stride = 3
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for k, more := 1, true; more && !t.Failed(); k += stride {
				for seed := range uint64(2) {
					synctest.Test(t, func(t *testing.T) {
						t.Cleanup(func() {
							if t.Failed() {
								t.Logf("at operation %d with seed %d", k, seed)
							}
						})
						disk := vfs.NewMem(seed<<32 | uint64(k))
						reached := at(disk, k, func() error {
							if fault.crash != nil {
								fault.crash(disk)
							}
							return fault.err
						})
						w := &workload{disk: disk, histories: make(map[ids.Partition]*history)}
						w.run()
						more = reached()
						next := disk.PowerCut()
						if w.host != nil {
							w.host.Close()
						}

						// The recovery is cut short too, at a point that varies.
						at(next, 1+(k+7*int(seed))%23, func() error { next.PowerCut(); return nil })
						if h, err := tryStart(next, "data"); err == nil {
							defer h.Close()
						}
						w.verify(t, next.PowerCut())
					})
				}
			}
		})
	}
}
