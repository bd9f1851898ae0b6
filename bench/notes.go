package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (r *report) notes() string {
	notes := []string{
		fmt.Sprintf("Each figure is the median of %d rounds of %v, or of %d that start new processes, with the lowest and highest in brackets. "+
			"A round ends early at %g GB over all replicas.", r.options.rounds, r.options.round, r.options.coldRounds, maxRoundBytes/gigabyte),
		"The ratio is how many times better Odradek is than Kafka, and its brackets set the worst round of each against the other's best. " +
			"Bare is the ratio of a loop that only reads, checks, writes and replies. First and Goal are targets.",
		"Machine: " + r.machine + ". The client shares the cores, and CPU is that of the broker's processes alone.",
	}
	for _, c := range r.contenders {
		if c.name == bareName {
			continue
		}
		notes = append(notes, fmt.Sprintf("Broker: %s. On one node, synced loads set %s; the others %s.",
			c.version, describe(c.synced), describe(c.buffered)))
	}
	notes = append(notes,
		"Producers are idempotent, at acks=all, with five requests in flight except in spread. A GB counts values before compression.",
		"Kafka's time from an empty directory includes its format command, which Odradek does not need; the next row leaves that out.",
		fmt.Sprintf("Members of groups send a heartbeat every %v, and both brokers have %s.", heartbeatInterval, describe(groupSettings())),
		"Offsets and transactional ids are loaded after a clean stop, and so by a cold JVM. The time from the broker's first reply to any request leaves out "+
			"the start of its process; the time from the launch includes it.")
	notes = append(notes, fmt.Sprintf("Three nodes have %d replicas, `min.insync.replicas=%d` and default durability. "+
		"Three JVMs on few cores starve each other, which flatters Odradek.", replicas, minISR))
	if multiples := r.multiples(); multiples != nil {
		notes = append(notes, "Odradek's cost on three nodes, as a multiple of its own on one: "+strings.Join(multiples, ", ")+".")
	}
	if len(r.inherited) > 0 {
		notes = append(notes, "**From earlier runs**, whose machine, versions and flags may differ: "+strings.Join(slices.Sorted(maps.Keys(r.inherited)), ", ")+".")
	}
	notes = append(notes, "Odradek and the bare loop were warmed for "+briefWarmUp.String()+", or by Kafka's rule under the loads with a write CPU, which fill the page cache.")
	if len(r.WarmUps) > 0 {
		var times []string
		for _, load := range slices.Sorted(maps.Keys(r.WarmUps)) {
			w := r.WarmUps[load]
			text := fmt.Sprintf("%s %.0f s", load, w.Took.Seconds())
			if !w.Complete {
				text += " (**still improving**)"
			}
			times = append(times, text)
		}
		notes = append(notes, "Kafka was warmed under each load until its figures stopped improving and its compilers fell quiet: "+strings.Join(times, ", ")+".")
	}
	return "- " + strings.Join(notes, "\n- ") + "\n"
}

// multiples compares the CPU that Odradek needs on three nodes with that on one.
func (r *report) multiples() (multiples []string) {
	for _, l := range catalog() {
		for _, f := range []figure{writeCPU, requestCPU} {
			if one, three := r.withBaseline(l.name, f); l.replicated && three != nil && one != nil {
				multiples = append(multiples, fmt.Sprintf("%s %s **%s**", l.baseline, f.name, number(median(three)/median(one))))
			}
		}
	}
	return multiples
}

func describe(settings map[string]string) string {
	var pairs []string
	for key, value := range settings {
		pairs = append(pairs, "`"+key+"="+value+"`")
	}
	slices.Sort(pairs)
	return cmp.Or(strings.Join(pairs, ", "), "keep the defaults")
}
