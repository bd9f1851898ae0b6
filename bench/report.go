package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A report collects the figures of a run, and renders them with all that a
// reader needs to judge them.
type report struct {
	machine    string
	contenders []contender
	rounds     int
	round      time.Duration

	results map[series][]float64 // a value for each round
	warmUps []warmUp
}

// series names the values of one figure over a load's rounds.
type series struct {
	broker, load string
	figure       figure
}

type warmUp struct {
	load     string
	took     time.Duration
	complete bool
}

func (r *report) add(broker, load string, samples []sample) {
	for _, s := range samples {
		for f, value := range s {
			key := series{broker, load, f}
			r.results[key] = append(r.results[key], value)
		}
	}
}

func (r *report) markdown() string {
	return r.table() + "\n" + r.notes()
}

func (r *report) table() string {
	lines := []string{
		"| Load | Figure | Odradek | Kafka | Ratio | First | Goal |",
		"|---|---|--:|--:|--:|---|---|",
	}
	previous := ""
	for _, row := range rows() {
		ours := r.results[series{odradekName, row.load, row.figure}]
		theirs := r.results[series{kafkaName, cmp.Or(row.kafkaLoad, row.load), row.figure}]
		if ours == nil && (theirs == nil || row.kafkaLoad != "") {
			continue
		}
		title := row.title
		if title == previous {
			title = ""
		}
		previous = row.title
		cells := []string{title, row.figure.name + " (" + row.figure.unit + ")", summary(ours), summary(theirs)}
		lines = append(lines, "| "+strings.Join(append(cells, verdict(row, ours, theirs)...), " | ")+" |")
	}
	return strings.Join(lines, "\n") + "\n"
}

// summary gives the median of the rounds, and their lowest and highest.
func summary(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return number(values[0])
	}
	return fmt.Sprintf("%s (%s–%s)", number(median(values)), number(slices.Min(values)), number(slices.Max(values)))
}

// verdict returns the cells for a row's ratio and its two targets.
func verdict(row row, ours, theirs []float64) []string {
	cells := make([]string, 3)
	compared := ours != nil && theirs != nil && !row.figure.absolute
	var ratio float64
	if compared {
		ratio = row.figure.ratio(median(ours), median(theirs))
		cells[0] = "**" + number(ratio) + "**"
	}
	for i, target := range []float64{row.first, row.goal} {
		switch {
		case target == 0:
		case !compared:
			cells[i+1] = fmt.Sprint(target)
		case ratio >= target:
			cells[i+1] = fmt.Sprint(target, " met")
		default:
			cells[i+1] = fmt.Sprint(target, " missed")
		}
	}
	return cells
}

func (r *report) notes() string {
	notes := []string{
		fmt.Sprintf("Each figure is the median of %d rounds of %v, with the lowest and highest in brackets. "+
			"A round ends early at %g GB over all replicas. The ratio is how many times better Odradek is; First and Goal are targets for it.",
			r.rounds, r.round, maxRoundBytes/gigabyte),
		"Machine: " + r.machine + ". The client shares the cores, and CPU is that of the broker's processes alone.",
	}
	for _, c := range r.contenders {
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
	if len(r.warmUps) > 0 {
		var times []string
		for _, w := range r.warmUps {
			text := fmt.Sprintf("%s %.0f s", w.load, w.took.Seconds())
			if !w.complete {
				text += " (**still improving**)"
			}
			times = append(times, text)
		}
		notes = append(notes, "Kafka was warmed under each load until its figures stopped improving and its compilers fell quiet: "+strings.Join(times, ", ")+".")
	}
	return "- " + strings.Join(notes, "\n- ") + "\n"
}

// multiples compares the CPU that Odradek needs under loads with that under their baselines.
func (r *report) multiples() (multiples []string) {
	for _, l := range catalog() {
		for _, f := range []figure{writeCPU, requestCPU} {
			three, one := r.results[series{odradekName, l.name, f}], r.results[series{odradekName, l.baseline, f}]
			if three != nil && one != nil {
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
