package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A report renders the figures of a run with all that a reader needs to judge them.
type report struct {
	machine    string
	contenders []contender
	options    options
	results
}

// publish prints the report, and writes the files that were asked for.
func (r *report) publish() (err error) {
	fmt.Print(r.table() + "\n" + r.growthTable() + "\n" + r.notes())
	if path := r.options.chart; path != "" {
		err = os.WriteFile(path, []byte(r.chart()), 0o666)
	}
	return errors.Join(err, r.save(r.options.results))
}

// contest is a row with the rounds of each contender.
type contest struct {
	row
	ours, theirs, bare []float64
}

func (r *report) contests() (contests []contest) {
	for _, row := range rows() {
		c := contest{
			row:    row,
			ours:   r.of(odradekName, row.load, row.figure),
			theirs: r.of(kafkaName, cmp.Or(row.kafkaLoad, row.load), row.figure),
			bare:   r.of(bareName, row.load, row.figure),
		}
		if c.ours != nil || row.kafkaLoad == "" && (c.theirs != nil || c.bare != nil) {
			contests = append(contests, c)
		}
	}
	return contests
}

// ratio returns how many times better than Kafka's the median of some rounds is, or 0.
func (c contest) ratio(rounds []float64) float64 {
	if rounds == nil || c.theirs == nil || c.figure.absolute {
		return 0
	}
	return c.figure.ratio(median(rounds), median(c.theirs))
}

// ratioCell has the spread too: from our worst round against Kafka's best, to the reverse.
func (c contest) ratioCell() string {
	if c.ratio(c.ours) == 0 {
		return ""
	}
	a, b := c.figure.ratio(slices.Min(c.ours), slices.Max(c.theirs)), c.figure.ratio(slices.Max(c.ours), slices.Min(c.theirs))
	cell := "**" + number(c.ratio(c.ours)) + "**"
	if a != b {
		cell += fmt.Sprintf(" (%s–%s)", number(min(a, b)), number(max(a, b)))
	}
	return cell
}

func (c contest) bareCell() string {
	if ratio := c.ratio(c.bare); ratio > 0 {
		return number(ratio)
	}
	if c.bare == nil {
		return ""
	}
	return "its own: " + summary(c.bare)
}

func (c contest) verdict(target float64) string {
	switch ratio := c.ratio(c.ours); {
	case target == 0:
		return ""
	case ratio == 0:
		return fmt.Sprint(target)
	case ratio >= target:
		return fmt.Sprint(target, " met")
	default:
		return fmt.Sprint(target, " missed")
	}
}

func (r *report) table() string {
	var lines [][]string
	for _, c := range r.contests() {
		lines = append(lines, []string{
			c.title, c.figure.String(), summary(c.ours), summary(c.theirs), c.ratioCell(), c.bareCell(), c.verdict(c.first), c.verdict(c.goal),
		})
	}
	return markdownTable("| Load | Figure | Odradek | Kafka | Ratio | Bare | First | Goal |\n|---|---|--:|--:|--:|--:|---|---|\n", lines)
}

func (r *report) growthTable() string {
	var lines [][]string
	for _, row := range growthRows() {
		if small, large := r.withBaseline(row.load, row.figure); small != nil && large != nil {
			multiple := "**" + number(median(large)/median(small)) + "**"
			lines = append(lines, []string{row.title, row.figure.String(), summary(small), summary(large), multiple})
		}
	}
	return markdownTable("| Odradek with | Figure | The fewer | Ten times as many | Multiple |\n|---|---|--:|--:|--:|\n", lines)
}

// withBaseline returns Odradek's rounds under a load's baseline, and under the load.
func (r *report) withBaseline(name string, f figure) (baseline, own []float64) {
	loads := catalog()
	l := loads[slices.IndexFunc(loads, func(l load) bool { return l.name == name })]
	return r.of(odradekName, l.baseline, f), r.of(odradekName, name, f)
}

// markdownTable leaves out a first cell that repeats the one above, and a table with no lines.
func markdownTable(head string, lines [][]string) string {
	if lines == nil {
		return ""
	}
	table, previous := head, ""
	for _, cells := range lines {
		title := cells[0]
		if title == previous {
			title = ""
		}
		previous = cells[0]
		table += "| " + title + " | " + strings.Join(cells[1:], " | ") + " |\n"
	}
	return table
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
