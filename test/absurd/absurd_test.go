package absurd

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed; it fixes the choices, but not the order of goroutines or the ids that nodes draw")
	seeds     = flag.Uint64("seeds", 4, "how many seeds to try; every fourth has three nodes")
	showLogs  = flag.Bool("logs", false, "show the nodes' logs among the requests")
)

// scriptLen makes about 450 requests.
const scriptLen = 16 << 10

func scriptOf(seed uint64) []byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], seed)
	script := make([]byte, scriptLen)
	_, _ = rand.NewChaCha8(key).Read(script) // It cannot fail.
	return script
}

func TestNoSequenceOfAbsurdRequestsHarmsACluster(t *testing.T) {
	// A node's panic, or the time-out that ends its busy loop, discards what the test has logged.
	// The stacks then name the seed, and -v shows its requests as they are sent.
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
				perform(t, seed%4 == 0, scriptOf(seed))
			})
		})
	}
}

func FuzzRequests(f *testing.F) {
	f.Add(false, scriptOf(1)[:1<<10])
	f.Add(true, scriptOf(2)[:1<<10])
	f.Fuzz(func(t *testing.T, three bool, script []byte) {
		perform(t, three, script[:min(len(script), scriptLen)])
	})
}

func perform(t *testing.T, three bool, script []byte) {
	nodes := 1
	if three {
		nodes = 3
	}
	synctest.Test(t, func(t *testing.T) {
		r := &run{cluster: newCluster(t, nodes), dice: &dice{script}, lore: newLore(nodes), answered: make(chan *call), forged: map[place]bool{}}
		t.Cleanup(func() {
			r.stop(false)
			r.clients.Kill()
			r.calling.Wait()
		})
		cleanFirst := r.dice.oneIn(2)
		r.start()
		r.prepare()
		r.survey()
		r.play()

		// The first restart meets all that the requests have left behind.
		r.restart(cleanFirst)
		r.undo()
		r.audit("first")
		r.restart(!cleanFirst)
		r.audit("second")
	})
}
