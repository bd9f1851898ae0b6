//go:build overload && linux

// Package overload gives real odradek processes more than they can take, under a cap
// on their memory. They must push back and stay up, keep serving an ordinary client,
// and afterwards return to the level of memory, goroutines, files and disk use that
// they had before. The build tag keeps it out of a plain go test.
//
// The cap needs no cgroup. A broker gets the GOMEMLIMIT that it would give itself in a
// container of that size, and fails if the kernel ever saw it larger than the cap.
//
// Each test has brokers of its own, on loopback. With -artifacts, go test keeps their
// logs, and their last profiles.
package overload

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

var (
	capMiB  = flag.Int64("cap", 512, "the most memory that a broker may ever have resident, in MiB")
	soakFor = flag.Duration("for", 0, "how long the soak lasts; it runs only if this is set")

	// binary is the path of the odradek command under test.
	binary string
)

func TestMain(m *testing.M) {
	if err := runWithBinary(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBinary(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "odradek-overload-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if binary, err = process.BuildOdradek(context.Background(), dir); err != nil {
		return err
	}
	m.Run()
	return nil
}

// load is one way to overload a broker.
type load struct {
	name string
	// run returns once its clients have gone, and leaves only what the broker should expire.
	run func(*wave)
	// settings shorten that expiry.
	settings map[string]string
	// short is the load's dilution under -short, which leaves out those that have none.
	short int
}

func allLoads() []load { return slices.Concat(churnLoads, connectionLoads, readerLoads, floodLoads) }

// The first wave may leave what a process keeps for reuse. A leak shows in the second.
func TestABrokerOutlastsEachLoadAndReturnsToItsLevel(t *testing.T) {
	for _, l := range allLoads() {
		dilution := 1
		if testing.Short() {
			dilution = l.short
		}
		if dilution == 0 {
			continue
		}
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1, l.settings)
			node := r.nodes[0]
			r.startWitness()
			level := r.measure(node)
			t.Logf("before: %v", level)

			conns := r.runWave(l, node, dilution)
			level = r.awaitLevel(node, level.plus(firstSlack).plus(levels{heap: int64(conns) * keptPerConnection}))
			if !testing.Short() {
				level = r.settle(node, level)
				t.Logf("between: %v", level)
				r.runWave(l, node, dilution)
				level = r.awaitLevel(node, level.plus(laterSlack))
			}
			t.Logf("after: %v; peak %d MiB", level, r.checkCap(node)>>20)
			r.finishWitness()
		})
	}
}
