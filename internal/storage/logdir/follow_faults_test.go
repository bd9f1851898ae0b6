package logdir

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var seeds = flag.Uint64("seeds", 1, "how many times over to run the sweep and the model of a follower; make faults runs more")

// A mishap befalls one disk operation.
type mishap struct {
	name  string
	power bool  // the crash that follows is a power cut
	err   error // nil if the crash comes at once
}

var mishaps = []mishap{
	{name: "kill"},
	{name: "power cut", power: true},
	{name: "IO error", power: true, err: syscall.EIO},
	{name: "full disk", power: true, err: syscall.ENOSPC},
}

// suffer does an operation with m at the k-th disk operation, and reports whether
// there were that many. If the directory outlives it, the log must have too.
func (f *follower) suffer(m mishap, k int, do func() error, strikeRecovery func(*vfs.Mem)) bool {
	f.t.Helper()
	disk := f.disk
	reached := at(disk, k, func() error {
		if m.err == nil && m.power {
			disk.PowerCut()
		} else if m.err == nil {
			disk.Kill()
		}
		return m.err
	})
	err := do()
	synctest.Wait()
	disk.Intercept(nil)
	switch {
	case !reached():
		must(f.t, err)
	case m.err == nil || f.Dir().Err() != nil:
		f.crash(m.power, strikeRecovery)
	case f.Start() == f.mayStart:
		f.start = f.mayStart
	}
	f.check()
	return reached()
}

func TestAFaultAtAnyOperationOfAFollowerLosesNothingStoredAndRevivesNothingCut(t *testing.T) {
	// The segments hold [0, 9), [9, 25), [25, 44) and [44, 50), with gaps at
	// [12, 22), [25, 35), and a snapshot at 25 and at 47.
	fill := func(f *follower) {
		must(f.t, f.copy(bulky, plain, plain, bulky, afterGap))
		must(f.t, f.checkpoint())
		must(f.t, f.trim(4))
		must(f.t, f.copy(shape{10, 900}, plain, plain, bulky))
		must(f.t, f.commit(47))
		must(f.t, f.checkpoint())
		must(f.t, f.copy(plain))
		must(f.t, f.settle())
	}
	cases := map[string]func(*follower) error{
		"copy":                         func(f *follower) error { return f.copy(plain, plain, bulky, bulky, plain) },
		"copy with gaps":               func(f *follower) error { return f.copy(plain, afterGap, bulky, shape{5, 1500}) },
		"truncate the last batch":      func(f *follower) error { return f.truncate(47) },
		"truncate inside a batch":      func(f *follower) error { return f.truncate(39) },
		"truncate at a segment":        func(f *follower) error { return f.truncate(9) },
		"truncate at a gap's segment":  func(f *follower) error { return f.truncate(25) },
		"truncate in a gap":            func(f *follower) error { return f.truncate(17) },
		"truncate in a segment's gap":  func(f *follower) error { return f.truncate(30) },
		"truncate at the start":        func(f *follower) error { return f.truncate(4) },
		"restart below the start":      func(f *follower) error { return f.restart(0) },
		"restart at a segment":         func(f *follower) error { return f.restart(25) },
		"restart past the end":         func(f *follower) error { return f.restart(100) },
		"restart with nothing on disk": func(f *follower) error { return f.restart(100) },
	}
	for name, do := range cases {
		for _, m := range mishaps {
			t.Run(name+"/"+m.name, func(t *testing.T) {
				for k, more := 1, true; more && !t.Failed(); k++ {
					for seed := range *seeds {
						run(t, fmt.Sprintf("at operation %d with seed %d", k, seed), func(t *testing.T) {
							f := newFollower(t, seed<<32|uint64(k), (seed+uint64(k+len(name)))%3 > 0)
							if name != "restart with nothing on disk" {
								fill(f)
							}
							more = f.suffer(m, k, func() error { return do(f) }, nil)
							// Whatever the fault left unsynced must not come back beneath these.
							must(t, f.copy(plain, plain))
							must(t, f.settle())
							f.crash(true, nil)
						})
					}
				}
			})
		}
	}
}

func run(t *testing.T, where string, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(where)
			}
		})
		test(t)
	})
}

func TestAFollowerBehavesLikeAListThroughCutsTrimsAndCrashes(t *testing.T) {
	for seed := uint64(0); seed < 25**seeds && !t.Failed(); seed++ {
		run(t, fmt.Sprint("with seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			f := newFollower(t, seed, r.IntN(2) == 0)
			strikeRecovery := func(disk *vfs.Mem) {
				at(disk, 1+r.IntN(30), func() error { disk.Kill(); return nil })
			}
			for range 40 {
				f.suffer(mishaps[r.IntN(len(mishaps))], 1+r.IntN(30), f.draw(r), strikeRecovery)
				if r.IntN(8) == 0 {
					f.crash(r.IntN(2) == 0, strikeRecovery)
				}
			}
		})
	}
}

// draw returns a random operation.
func (f *follower) draw(r *rand.Rand) func() error {
	between := func(from, to ids.Offset) ids.Offset { return from + ids.Offset(r.Int64N(int64(to-from+1))) }
	shapes := make([]shape, []int{1, 1, 3, 8, 60}[r.IntN(5)])
	for i := range shapes {
		if shapes[i].size = []int{0, 10, 10, 700}[r.IntN(4)]; r.IntN(6) == 0 {
			shapes[i].gap = between(1, 10)
		}
	}
	inside, near, anywhere := between(f.start, f.end), between(max(f.end-10, 0), f.end), between(0, f.end+20)
	copySome := func() error { return f.copy(shapes...) }
	choices := []func() error{
		copySome, copySome, copySome, copySome, f.checkpoint,
		func() error { return f.commit(inside) },
		func() error { return f.trim(inside) },
		func() error { return f.truncate(inside) },
		func() error { return f.truncate(near) },
		func() error { return f.restart(anywhere) },
		func() error {
			// With no pause between them, the trim can pass a gap that is not recorded.
			if err := copySome(); err != nil {
				return err
			}
			return f.trim(f.end - 1)
		},
	}
	return choices[r.IntN(len(choices))]
}
