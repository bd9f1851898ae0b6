package sim

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 4, "how many random schedules to run")
	searchFor = flag.Duration("for", 0, "run random schedules for this long, in place of -seeds")
)

func TestNoScheduleOfFaultsBreaksAPromise(t *testing.T) {
	t.Setenv("GODEBUG", "tracebacklabels=1")
	count := *seeds
	if testing.Short() {
		count = min(count, 2)
	}
	if count == 0 || *searchFor < 0 {
		t.Fatalf("-seeds %d -for %v would run no schedule", count, *searchFor)
	}
	began := time.Now()
	enough := func(done uint64) bool {
		if t.Failed() && flag.Lookup("test.failfast").Value.String() == "true" {
			return true
		}
		if *searchFor > 0 {
			return time.Since(began) >= *searchFor
		}
		return done >= count
	}

	var taken, run atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; !enough(i); i = taken.Add(1) - 1 {
				runSeed(t, *firstSeed+i)
				run.Add(1)
			}
		})
	}
	workers.Wait()
	t.Logf("ran %d schedules from seed %d", run.Load(), *firstSeed)
}

// runSeed labels the goroutines of a run, so that a panic in a node shows the seed too.
func runSeed(t *testing.T, seed uint64) {
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s, p := newSchedule(seed)
			simulate(t, p, s.run)
		})
	})
}
