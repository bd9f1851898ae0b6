package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/vfs"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed, which decides what a power cut destroys")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to try at each disk operation")
	stride    = flag.Int64("stride", 7, "strike only every n-th disk operation; make faults strikes all")
)

// stepsAfterFault is how far a run goes on past the step that the fault struck.
const stepsAfterFault = 3

// A fault strikes one disk operation.
type fault struct {
	name string
	dirs []string
	// strikes picks the operations that count. A crash before a read leaves the
	// same disk as one before the next write.
	strikes func(vfs.Op) bool
	inflict func(*vfs.Mem) error
}

func TestNoFaultAtAnyDiskOperationBreaksAPromise(t *testing.T) { strikeAll(t, workload, 1) }

func TestNoFaultAtAnyDiskOperationLosesAnOffsetOrAMember(t *testing.T) {
	strikeAll(t, groupWorkload, 1, "offsets.topic.num.partitions=2")
}

func TestNoFaultAtAnyDiskOperationTearsATransaction(t *testing.T) {
	strikeAll(t, transactionWorkload, 3, "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1")
}

// strikeAll shares the operations of a long workload out among so many seeds in a row.
func strikeAll(t *testing.T, workload func() []step, shares uint64, set ...string) {
	one, three := []string{"log.dirs=/srv/data"}, []string{"log.dirs=/a,/b", "metadata.log.dir=/metadata"}
	for _, f := range []fault{
		{"kill", one, vfs.Op.Mutates, dying((*vfs.Mem).Kill)},
		{"power cut", one, vfs.Op.Mutates, dying((*vfs.Mem).PowerCut)},
		{"IO error", one, func(vfs.Op) bool { return true }, failing(syscall.EIO)},
		{"full disk", one, needsSpace, failing(syscall.ENOSPC)},
		{"IO error in one of three directories", three, vfs.Op.Mutates, failing(syscall.EIO)},
	} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			settings, _, err := config.Load(config.Sources{Set: slices.Concat(f.dirs, set), Listen: nodeAddress})
			must(t, err)
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				strikeEach(t, settings, workload, f, seed, shares)
			}
		})
	}
}

func dying(die func(*vfs.Mem) *vfs.Mem) func(*vfs.Mem) error {
	return func(disk *vfs.Mem) error {
		die(disk)
		return nil
	}
}

func failing(err error) func(*vfs.Mem) error { return func(*vfs.Mem) error { return err } }

func strikeEach(t *testing.T, settings *config.Broker, workload func() []step, f fault, seed, shares uint64) {
	struck, step := 0, *stride*int64(shares)
	if testing.Short() {
		step *= 3
	}
	for k := 1 + int64(seed%shares); strikeOnce(t, settings, workload(), f, k, seed); k += step {
		struck++
	}
	if struck == 0 {
		t.Fatal("the workload never used the disk")
	}
	t.Logf("seed %d: struck %d operations", seed, struck)
}

func needsSpace(op vfs.Op) bool {
	return op.Kind == vfs.OpCreate || op.Kind == vfs.OpMkdir || op.Kind == vfs.OpWrite
}

// strikeOnce runs the workload with f at the k-th operation that it can strike,
// and reports whether there were that many.
func strikeOnce(t *testing.T, settings *config.Broker, steps []step, f fault, k int64, seed uint64) bool {
	var count atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(seed, uint64(k)))
		w := &world{
			settings: settings, steps: steps, disk: vfs.NewMem(r.Uint64()),
			topics: map[string]*topicLedger{}, groups: map[string]*groupLedger{},
		}
		var struck atomic.Pointer[vfs.Mem] // the process that the fault hit
		w.strike = func(disk *vfs.Mem, op vfs.Op) error {
			if !f.strikes(op) || count.Add(1) != k {
				return nil
			}
			fmt.Fprintf(&w.trace, "!!! %s at %v\n", f.name, op)
			struck.Store(disk)
			return f.inflict(disk)
		}
		defer w.crash((*vfs.Mem).Kill)
		if err := w.run(r, struck.Load); err != nil {
			t.Fatalf("%s at operation %d with -seed %d: %v\n%s", f.name, k, seed, err, &w.trace)
		}
	})
	return count.Load() >= k
}

// run takes the workload past the fault, and then cuts the power a last time.
func (w *world) run(r *rand.Rand, struck func() *vfs.Mem) error {
	left := stepsAfterFault
	for _, s := range w.steps {
		if struck() != nil {
			if left--; left < 0 {
				break
			}
		}
		if err := w.take(s, r, struck); err != nil {
			return err
		}
	}
	for _, s := range []step{crash("last power cut", (*vfs.Mem).PowerCut), newProducer(), closeBooks()} {
		if err := w.take(s, r, struck); err != nil {
			return err
		}
	}
	return nil
}

// take does a step. Only the process that the fault struck may fail it, and then
// the next one has to finish it.
func (w *world) take(s step, r *rand.Rand, struck func() *vfs.Mem) error {
	fmt.Fprintln(&w.trace, "---", s.name)
	err := s.do(w)
	if err != nil && excusable(err) && struck() == w.disk {
		fmt.Fprintln(&w.trace, "--- failed:", err)
		if err = w.replaceProcess(r); err == nil {
			err = s.do(w)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// replaceProcess does one of the things that an operator would about a node that fails.
func (w *world) replaceProcess(r *rand.Rand) error {
	if r.IntN(2) == 0 {
		fmt.Fprintln(&w.trace, "--- the operator stops the node")
		_ = w.stop() // It may well report the fault.
	}
	die := (*vfs.Mem).Kill
	if r.IntN(2) == 0 {
		fmt.Fprintln(&w.trace, "--- the operator cuts the power")
		die = (*vfs.Mem).PowerCut
	}
	w.crash(die)
	if err := w.start(); err != nil || r.IntN(2) == 0 {
		return err
	}
	// The audit has just been shown all that recovery kept.
	fmt.Fprintln(&w.trace, "--- the power fails right after recovery")
	w.crash((*vfs.Mem).PowerCut)
	return w.start()
}
