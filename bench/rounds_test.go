package main

import "testing"

func TestWarmUpEndsOnlyWhenNoFigureImproves(t *testing.T) {
	flat := []float64{50, 50, 50, 50, 50, 50, 50}
	for _, tc := range []struct {
		name       string
		cpus, rate []float64
		want       bool
	}{
		{"too few rounds to tell", flat[:patientRounds], flat[:patientRounds], false},
		{"steady", flat, flat, true},
		{"noise below the best", []float64{90, 50, 70, 49, 60, 55, 51}, flat, true},
		{"cost still falling", []float64{90, 80, 70, 60, 55, 52, 50}, flat, false},
		{"rate still rising", flat, []float64{50, 50, 50, 50, 50, 50, 60}, false},
		{"a slow creep adds up", []float64{56, 55, 54, 53, 52, 51, 50}, flat, false},
	} {
		var history []sample
		for i := range tc.cpus {
			history = append(history, sample{requestCPU: tc.cpus[i], requestRate: tc.rate[i]})
		}
		if got := plateaued(history); got != tc.want {
			t.Errorf("%s: plateaued = %v, want %v", tc.name, got, tc.want)
		}
	}
}
