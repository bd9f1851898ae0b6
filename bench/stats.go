package main

import (
	"math"
	"slices"
	"strconv"
)

// quantile interpolates between the two values nearest to the fraction q of the way up.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank, fraction := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return below + fraction*(above-below)
}

func median(values []float64) float64 { return quantile(values, 0.5) }

// ratio returns how many times better ours is than theirs.
func (f figure) ratio(ours, theirs float64) float64 {
	if f.higherIsBetter {
		return ours / theirs
	}
	return theirs / ours
}

func (f figure) best(samples []sample) float64 {
	best := samples[0][f]
	for _, s := range samples[1:] {
		if f.ratio(s[f], best) > 1 {
			best = s[f]
		}
	}
	return best
}

// number prints three significant digits, which is more than a benchmark can
// repeat, with separators for thousands.
func number(value float64) string {
	if value == 0 || math.IsInf(value, 0) || math.IsNaN(value) {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(value))))
	if decimals > 0 {
		return strconv.FormatFloat(value, 'f', decimals, 64)
	}
	step := math.Pow10(-decimals)
	text := strconv.FormatFloat(math.Round(value/step)*step, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
