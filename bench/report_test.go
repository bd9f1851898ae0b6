package main

import (
	"encoding/xml"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTableComparesMediansWithTargets(t *testing.T) {
	r := report{results: newResults()}
	r.add(bareName, "small", []sample{{requestCPU: 10, requestRate: 54_000}})
	r.add(odradekName, "small", []sample{
		{requestCPU: 20, requestRate: 40_000}, {requestCPU: 19, requestRate: 36_000}, {requestCPU: 90, requestRate: 30_000},
	})
	r.add(kafkaName, "small", []sample{{requestCPU: 80, requestRate: 18_000}})
	r.add(odradekName, "small-synced", []sample{{requestRate: 27_000}})

	want := `| Load | Figure | Odradek | Kafka | Ratio | Bare | First | Goal |
|---|---|--:|--:|--:|--:|---|---|
| Small: one 100 B record a request, 12 connections | CPU (µs) | 20.0 (19.0–90.0) | 80.0 | **4.00** (0.889–4.21) | 8.00 | 3 met | 5 missed |
|  | rate (req/s) | 36,000 (30,000–40,000) | 18,000 | **2.00** (1.67–2.22) | 3.00 | 2.5 missed | 4 missed |
| Synced: small | rate (req/s) | 27,000 |  |  |  | 4 | 8 |
| Synced: small, against Kafka **not** syncing | rate (req/s) | 27,000 | 18,000 | **1.50** |  | 0.8 met | 1.5 met |
`
	if got := r.table(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestNotesOwnUpToAnUnfinishedWarmUp(t *testing.T) {
	r := report{results: results{WarmUps: map[string]warmUp{"bulk": {Took: maxWarmUp}}}}
	if got := r.notes(); !strings.Contains(got, "bulk 300 s (**still improving**)") {
		t.Errorf("the notes hide it:\n%s", got)
	}
}

func TestThreeNodesAreComparedWithOdradeksOwnOne(t *testing.T) {
	chosen := options{loads: []string{"bulk-3"}}
	if bulk := (load{name: "bulk"}); !chosen.runs(odradekName, bulk) || chosen.runs(kafkaName, bulk) {
		t.Error("the baseline must be run by Odradek alone")
	}
	r := report{results: newResults()}
	r.add(odradekName, "bulk", []sample{{writeCPU: 2}})
	r.add(odradekName, "bulk-3", []sample{{writeCPU: 7}})
	if got, want := r.multiples(), []string{"bulk write CPU **3.50**"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALaterRunReplacesOnlyWhatItMeasures(t *testing.T) {
	path, first := filepath.Join(t.TempDir(), "results.json"), newResults()
	first.add(odradekName, "stored", []sample{{cleanStart: 20}})
	first.add(odradekName, "stored-10x", []sample{{cleanStart: 900}})
	if err := first.save(path); err != nil {
		t.Fatal(err)
	}
	kept, err := loadResults(path)
	if err != nil {
		t.Fatal(err)
	}
	r := report{results: kept}
	r.drop(odradekName, "stored-10x")
	if got := r.growthTable(); got != "" {
		t.Errorf("a load that failed would show:\n%s", got)
	}
	r.add(odradekName, "stored-10x", []sample{{cleanStart: 22}})
	if got := r.notes(); !strings.Contains(got, "may differ: odradek stored.\n") {
		t.Errorf("the notes do not say which figures are old:\n%s", got)
	}
	if got, want := r.growthTable(), "| clean start (ms) | 20.0 | 22.0 | **1.10** |\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s\nwant it to end with %s", got, want)
	}
}

func TestTheChartIsWellFormedAndShowsALossToo(t *testing.T) {
	r := report{results: newResults()}
	r.add(odradekName, "spread", []sample{{requestRate: 600}})
	r.add(kafkaName, "spread", []sample{{requestRate: 1000}})
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(r.chart()), &svg); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(svg.Texts, "Spread rate") || !slices.Contains(svg.Texts, "0.600×") {
		t.Errorf("the chart has %q", svg.Texts)
	}
}

func TestRowsAndLoadsNameEachOther(t *testing.T) {
	var loads, reported []string
	for _, l := range catalog() {
		loads = append(loads, l.name)
		if l.baseline != "" {
			reported = append(reported, l.baseline)
		}
	}
	for _, r := range append(rows(), growthRows()...) {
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
