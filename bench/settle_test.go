package main

import (
	"errors"
	"testing"
)

func TestGroupSettlesOnlyWhenAllHaveEqualShares(t *testing.T) {
	o := newOwnership(2, 4)
	for _, step := range []struct {
		member     int
		partitions []int32
		settled    bool
	}{
		{0, []int32{0, 1, 2, 3}, false},
		{0, []int32{0, 1}, false},
		{0, []int32{0, 2}, false},
		{1, []int32{1}, false},
		{1, []int32{1, 3}, true},
		{1, []int32{3, 1}, true},
	} {
		if err := o.update(step.member, step.partitions); err != nil || o.settledAt.IsZero() == step.settled {
			t.Fatalf("after %+v: error %v, settled at %v", step, err, o.settledAt)
		}
	}
	if err := o.update(0, []int32{0, 3}); !errors.Is(err, errTwoOwners) {
		t.Errorf("taking another member's partition gave %v", err)
	}
}
