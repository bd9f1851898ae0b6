package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// oneOwner holds that a group never accepts the commits of two members for one partition.
// A tenure with no accepted commit proves nothing, since its news may have been stale.
func oneOwner(tenures []Tenure) error {
	vouched := slices.DeleteFunc(slices.Clone(tenures), func(t Tenure) bool { return t.Until == 0 })
	slices.SortFunc(vouched, func(a, b Tenure) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.From, b.From))
	})
	for i := 1; i < len(vouched); i++ {
		if a, b := vouched[i-1], vouched[i]; a.Partition == b.Partition && a.Until > b.From {
			return fmt.Errorf("two owners: of partition %d, %+v and %+v", a.Partition, a, b)
		}
	}
	return nil
}

func decisionsKept(d Decisions) error {
	for _, node := range slices.Sorted(maps.Keys(d.Known)) {
		known := positions(d.Known[node])
		for _, name := range d.Confirmed {
			if _, ok := known[name]; !ok {
				return fmt.Errorf("decision lost: %s was confirmed, and node %d does not know of it", name, node)
			}
		}
	}
	return nil
}

// checkLife asks of a topic that is gone only that it stays so, and what it showed while it lasted.
func checkLife(l Life) []error {
	switch gone := len(l.Replicas) == 0; {
	case gone && l.Deletion != "":
		return checkPartition(l.Partition, whileItLasts)
	case !gone && l.Deletion == Committed:
		return []error{fmt.Errorf("%s: undead: its deletion was acknowledged, and node %d has it", l.Name, l.Replicas[0].Node)}
	}
	return checkPartition(l.Partition, slices.Concat(whileItLasts, atTheEnd))
}
