package main

import (
	"slices"
	"strings"
	"testing"
)

func TestTableComparesMediansWithTargets(t *testing.T) {
	r := report{results: map[series][]float64{}}
	r.add(odradekName, "small", []sample{
		{requestCPU: 20, requestRate: 40_000}, {requestCPU: 19, requestRate: 36_000}, {requestCPU: 90, requestRate: 30_000},
	})
	r.add(kafkaName, "small", []sample{{requestCPU: 80, requestRate: 18_000}})
	r.add(odradekName, "small-synced", []sample{{requestRate: 27_000}})

	want := `| Load | Figure | Odradek | Kafka | Ratio | First | Goal |
|---|---|--:|--:|--:|---|---|
| Small: one 100 B record a request, 12 connections | CPU (µs) | 20.0 (19.0–90.0) | 80.0 | **4.00** | 3 met | 5 missed |
|  | rate (req/s) | 36,000 (30,000–40,000) | 18,000 | **2.00** | 2.5 missed | 4 missed |
| Synced: small | rate (req/s) | 27,000 |  |  | 4 | 8 |
| Synced: small, against Kafka **not** syncing | rate (req/s) | 27,000 | 18,000 | **1.50** | 0.8 met | 1.5 met |
`
	if got := r.table(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestNotesOwnUpToAnUnfinishedWarmUp(t *testing.T) {
	r := report{warmUps: []warmUp{{load: "bulk", took: maxWarmUp}}}
	if got := r.notes(); !strings.Contains(got, "bulk 300 s (**still improving**)") {
		t.Errorf("the notes hide it:\n%s", got)
	}
}

func TestThreeNodesAreComparedWithOdradeksOwnOne(t *testing.T) {
	chosen := options{loads: []string{"bulk-3"}}
	if bulk := (load{name: "bulk"}); !chosen.runs(odradekName, bulk) || chosen.runs(kafkaName, bulk) {
		t.Error("the baseline must be run by Odradek alone")
	}
	r := report{results: map[series][]float64{}}
	r.add(odradekName, "bulk", []sample{{writeCPU: 2}})
	r.add(odradekName, "bulk-3", []sample{{writeCPU: 7}})
	if got, want := r.multiples(), []string{"bulk write CPU **3.50**"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRowsAndLoadsNameEachOther(t *testing.T) {
	var loads, reported []string
	for _, l := range catalog() {
		loads = append(loads, l.name)
	}
	for _, r := range rows() {
		reported = append(reported, r.load)
		if r.kafkaLoad != "" {
			reported = append(reported, r.kafkaLoad)
		}
	}
	slices.Sort(loads)
	slices.Sort(reported)
	if reported = slices.Compact(reported); !slices.Equal(loads, reported) {
		t.Errorf("the loads are %v, but the rows report on %v", loads, reported)
	}
}
