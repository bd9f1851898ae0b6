//go:build torture && linux

// Package torture runs clusters of the odradek binary under random kills, freezes and cuts of
// a real network, while franz-go and the Java client use them. Package history judges what the
// clients saw. The build tag keeps it out of a plain go test.
//
// Each node has a network namespace, inside a sandbox. A seed fixes the settings and the faults,
// but not what the cluster is doing when they strike, nor which node has the role that one aims at.
package torture

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/sandbox"
)

var (
	duration  = flag.Duration("for", 0, "start one cluster after another for this long; without it there is one")
	firstSeed = flag.Uint64("seed", rand.Uint64N(1e9), "the seed of the first cluster, from which the others count on")
	rounds    = flag.Int("rounds", 5, "how many rounds of faults each cluster has to recover from")
	keep      = flag.Bool("keep", false, "keep the transcript, logs and data of a cluster that passes too")
)

func TestMain(m *testing.M) {
	sandbox.Main(m, sandbox.Options{Network: true, Prepare: compileJava})
}

func TestNoScheduleOfFaultsBreaksAPromise(t *testing.T) {
	end := time.Now().Add(*duration)
	if deadline, ok := t.Deadline(); ok && deadline.Before(end) {
		t.Fatalf("go test would time out before %v have passed: add -timeout 0", *duration)
	}
	for seed := *firstSeed; ; seed++ {
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { torture(t, seed) })
		if !passed || time.Now().After(end) {
			return
		}
	}
}

func torture(t *testing.T, seed uint64) {
	p := drawPlan(seed)
	l := startLoad(startCluster(t, p))
	n := &nemesis{load: l, rand: rand.New(rand.NewPCG(seed, 1))}
	n.loseOneNode()
	for range *rounds {
		n.round()
	}
	l.judge()
}
