package config

import (
	"math"
	"testing"
)

func TestBudgetsShrinkToFitALimitOnMemory(t *testing.T) {
	full := Memory{Requests: 128 << 20, Replies: 256 << 20, Polls: 256 << 20, Sessions: 128 << 20}
	for limit, want := range map[int64]Memory{
		math.MaxInt64: full,
		4 << 30:       full,
		2 << 30:       {Requests: 128 << 20, Replies: 256 << 20, Polls: 128 << 20, Sessions: 128 << 20},
		400 << 20:     {Requests: 50 << 20, Replies: 50 << 20, Polls: 25 << 20, Sessions: 25 << 20},
	} {
		if got := memoryWithin(limit); got != want {
			t.Errorf("within %d bytes: got %+v, want %+v", limit, got, want)
		}
	}
}
