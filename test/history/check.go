package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Check returns the first violation of each property: for each partition, for each
// offset, and over all transactions, members and decisions.
func Check(h History) error {
	var violations []error
	for _, p := range h.Partitions {
		violations = append(violations, checkPartition(p, slices.Concat(whileItLasts, atTheEnd))...)
	}
	for _, l := range h.Lives {
		violations = append(violations, checkLife(l)...)
	}
	for _, o := range h.Offsets {
		if err := offsetKept(o); err != nil {
			violations = append(violations, fmt.Errorf("%s: %w", o.Name, err))
		}
	}
	for _, r := range h.Recoveries {
		violations = append(violations, progressMade(r))
	}
	violations = append(violations, oneOwner(h.Tenures), decisionsKept(h.Decisions))
	return errors.Join(append(violations, checkTransactions(h)...)...)
}

func offsetKept(o Offset) error {
	possible := []int64{NoOffset} // oldest first
	var strays []int64
	for _, event := range o.Events {
		switch event.Kind {
		case Confirmed:
			possible = []int64{event.Offset}
		case Doubtful:
			possible = append(possible, event.Offset)
		case Stray:
			strays = append(strays, event.Offset)
		case Fetched:
			if i := slices.Index(possible, event.Offset); i >= 0 {
				possible = possible[i:]
			} else if !slices.Contains(strays, event.Offset) {
				return fmt.Errorf("offset lost: the coordinator has %d, want one of %v", event.Offset, possible)
			}
		}
	}
	return nil
}

func progressMade(r Recovery) error {
	if len(r.Stuck) > 0 {
		return fmt.Errorf("stuck: no progress within %v in %s", r.Within, strings.Join(r.Stuck, ", "))
	}
	return nil
}
