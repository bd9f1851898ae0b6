//go:build overload && linux

package overload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// soakDilution and soakPause keep the soak gentle.
	soakDilution = 50
	soakPause    = 750 * time.Millisecond
	// settling outlasts the longest expiry, that of offsets. Until then the levels are meant to rise.
	settling = 90 * time.Second
	// shortestSoak leaves enough after that to tell a trend.
	shortestSoak = 4 * time.Minute
)

// drift is how far a gauge's floor may move without a leak.
var drift = levels{heap: 2 << 20, resident: 12 << 20, goroutines: 8, files: 12, disk: 3 << 20, entries: 40}

// The loads take turns on three nodes, over a steady stream of records that retention and compaction remove.
func TestSoak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("it runs for as long as -for says")
	}
	if *soakFor < shortestSoak {
		t.Fatalf("a soak of %v cannot tell a leak from what has yet to expire: give -for %v or more", *soakFor, shortestSoak)
	}
	loads, settings := allLoads(), map[string]string{}
	for _, l := range loads {
		maps.Copy(settings, l.settings)
	}
	// No load of the soak is to be cut short as idle.
	settings["connections.max.idle.ms"] = "25000"
	r := newRig(t, 3, settings)
	r.startWitness()
	defer r.startStream()()

	samples := make([][]levels, len(r.nodes))
	for turn, began := 0, time.Now(); time.Since(began) < *soakFor; turn++ {
		place := turn % len(loads)
		r.runWave(loads[place], r.nodes[place%len(r.nodes)], soakDilution)
		time.Sleep(soakPause)
		if turn%4 == 0 && time.Since(began) > settling {
			for i, n := range r.nodes {
				samples[i] = append(samples[i], r.measure(n))
			}
		}
		if place == len(loads)-1 {
			// A witness remembers every record, so each serves one round.
			r.finishWitness()
			r.startWitness()
			t.Logf("after %v, node 1 has %v", time.Since(began).Round(time.Second), r.measure(r.nodes[0]))
		}
	}
	r.finishWitness()

	for i, n := range r.nodes {
		early, late, err := trend(samples[i])
		r.keepProfiles(n)
		t.Logf("node %d peaked at %d MiB\nearly: %v\nlate:  %v", n.ID, r.checkCap(n)>>20, early, late)
		if err != nil {
			t.Errorf("node %d keeps growing:\n%v", n.ID, err)
		}
	}
}

// trend compares the floor of the last third of the samples with the lower quartile of the first.
// The loads and the periodic tasks make each gauge a sawtooth, and only a leak lifts its floor.
func trend(samples []levels) (early, late levels, err error) {
	third := len(samples) / 3
	if third < 2 {
		return early, late, fmt.Errorf("%d samples show no trend: soak for longer", len(samples))
	}
	sorted := func(part []levels, g gauge) (values []int64) {
		for _, sample := range part {
			values = append(values, sample[g])
		}
		slices.Sort(values)
		return values
	}
	for g := range gauges {
		early[g], late[g] = sorted(samples[:third], g)[third/4], sorted(samples[len(samples)-third:], g)[0]
	}
	return early, late, late.within(early.plus(drift))
}

func TestTheSoakTellsALeakFromASawtooth(t *testing.T) {
	for g := range gauges {
		for leak, wantErr := range map[int64]bool{0: false, drift[g] / 4: true} {
			samples := make([]levels, 60)
			for i := range samples {
				samples[i][g] = int64(i%7)*drift[g] + int64(i)*leak
			}
			if _, _, err := trend(samples); (err != nil) != wantErr {
				t.Errorf("%s that leaks %d for each sample: got %v", gaugeNames[g], leak, err)
			}
		}
	}
}

// startStream keeps writing to a topic with a short retention, and to a compacted one in
// which each key is written twice and then deleted.
func (r *rig) startStream() (stop func()) {
	for topic, configs := range map[string]map[string]*string{
		"retained":  {"retention.ms": new("5000"), "segment.ms": new("2000")},
		"compacted": {"cleanup.policy": new("compact")},
	} {
		_, err := r.admin.CreateTopic(r.Context(), 3, 3, configs, topic)
		r.must(err)
	}
	ctx, cancel := context.WithCancel(r.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		value, tick := noise(8<<10), time.Tick(100*time.Millisecond)
		for i := 0; ; i++ {
			<-tick
			key := func(age int) []byte { return fmt.Append(nil, i-age) }
			err := r.client.ProduceSync(ctx,
				&kgo.Record{Topic: "retained", Key: key(0), Value: value},
				&kgo.Record{Topic: "compacted", Key: key(0), Value: value},
				&kgo.Record{Topic: "compacted", Key: key(10), Value: value},
				&kgo.Record{Topic: "compacted", Key: key(20)},
			).FirstErr()
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				r.Errorf("the steady stream: %v", err)
				return
			}
		}
	})
	return func() {
		cancel()
		writer.Wait()
	}
}
