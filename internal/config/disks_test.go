package config

import (
	"errors"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestThereIsOneMoveAtATimeForEachDirectoryUnlessSet(t *testing.T) {
	const threads = "num.replica.alter.log.dirs.threads="
	expect(t, "not set", withSet(t, "log.dirs=a,b,c").Disks.MoveThreads, 3)
	expect(t, "set", withSet(t, "log.dirs=a,b,c", threads+"2").Disks.MoveThreads, 2)
	expect(t, "set to none", withSet(t, threads+"0").Disks.MoveThreads, 1)
}

func TestTheScrubAndTheThrottleOfMovesAreDynamic(t *testing.T) {
	live := withSet(t).Live(Dynamic{})
	expect(t, "scrub", live.Scrub, Scrub{Interval: 24 * time.Hour, BytesPerSecond: 16 << 20})
	expect(t, "throttle", live.MoveThrottle, math.MaxInt64)
	live = live.Live(Dynamic{Cluster: overrides(
		"log.scrub.interval.ms=-1 log.scrub.io.max.bytes.per.second=5 replica.alter.log.dirs.io.max.bytes.per.second=7")})
	expect(t, "altered scrub", live.Scrub, Scrub{Interval: -time.Millisecond, BytesPerSecond: 5})
	expect(t, "altered throttle", live.MoveThrottle, 7)
}

func TestAStaticCordonNamesOnlyLogDirs(t *testing.T) {
	expectFault(t, Sources{Set: []string{"log.dirs=a,b", "cordoned.log.dirs=a,c"}}, cordonKey, `"c" is not in log.dirs`)
	expectFault(t, Sources{Set: []string{"log.dirs=a,b", "cordoned.log.dirs=a,*"}}, cordonKey, "alone")
}

func TestTheCordonInForceHasOnlyLogDirs(t *testing.T) {
	b := withSet(t, "log.dirs=a,b", "cordoned.log.dirs=b")
	for pairs, want := range map[string][]string{
		"": {"b"}, "cordoned.log.dirs=": nil, "cordoned.log.dirs=*": {"a", "b"}, "cordoned.log.dirs=removed,a": {"a"},
	} {
		expect(t, pairs, b.Live(Dynamic{PerBroker: overrides(pairs)}).Cordoned, want)
	}
}

func TestACordonTakesThePathThatClientsAreShown(t *testing.T) {
	b := withSet(t, "log.dirs=a,/mnt/b/")
	a, err := filepath.Abs("a")
	if err != nil {
		t.Fatal(err)
	}
	for entry, want := range map[string]string{a: "a", "/mnt/b": "/mnt/b/", "/mnt/b/": "/mnt/b/"} {
		set := map[string]string{cordonKey: entry}
		if err := b.CheckCordon(nil, set); err != nil {
			t.Error(err)
		}
		expect(t, entry, b.Live(Dynamic{PerBroker: set}).Cordoned, []string{want})
	}
}

func TestOnlyABrokerItselfCanAddToItsCordon(t *testing.T) {
	b, before := withSet(t, "log.dirs=a,b"), overrides("cordoned.log.dirs=a,removed")
	for list, want := range map[string]struct{ broker, controller error }{
		"":          {nil, nil},
		"a":         {nil, nil},
		"a,removed": {nil, nil},
		"removed":   {kerr.InvalidRequest, nil},
		"a,b":       {nil, kerr.InvalidConfig},
		"*":         {nil, kerr.InvalidConfig},
		"*,a":       {kerr.InvalidRequest, kerr.InvalidConfig},
	} {
		after := map[string]string{cordonKey: list}
		if err := b.CheckCordon(before, after); !errors.Is(err, want.broker) {
			t.Errorf("%q through the broker: got %v, want %v", list, err, want.broker)
		}
		if err := CheckNoNewCordon(before, after); !errors.Is(err, want.controller) {
			t.Errorf("%q through a controller: got %v, want %v", list, err, want.controller)
		}
	}
	if err := b.Live(Dynamic{}).CheckBroker(overrides("cordoned.log.dirs=elsewhere"), false); err != nil {
		t.Errorf("a controller judged another broker's directories by its own: %v", err)
	}
}
