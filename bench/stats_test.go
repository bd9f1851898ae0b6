package main

import (
	"math"
	"testing"
)

func TestQuantileInterpolatesBetweenRanks(t *testing.T) {
	for _, tc := range []struct {
		values  []float64
		q, want float64
	}{
		{[]float64{7}, 0.99, 7},
		{[]float64{9, 1, 5}, 0.5, 5},
		{[]float64{4, 1, 3, 2}, 0.5, 2.5},
		{[]float64{0, 100}, 0.99, 99},
		{[]float64{2, 1}, 1, 2},
	} {
		if got := quantile(tc.values, tc.q); math.Abs(got-tc.want) > 1e-9 {
			t.Errorf("quantile(%v, %v) = %v, want %v", tc.values, tc.q, got, tc.want)
		}
	}
}

func TestNumberKeepsThreeSignificantDigits(t *testing.T) {
	for value, want := range map[float64]string{
		0: "0", 0.04321: "0.0432", 1.5: "1.50", 81.26: "81.3", 377.4: "377", 18_049: "18,000", 1_234_567: "1,230,000",
	} {
		if got := number(value); got != want {
			t.Errorf("number(%v) = %q, want %q", value, got, want)
		}
	}
}
