package txn

import (
	"cmp"
	"slices"
	"strings"
)

// Partition names a partition. Transactions know topics by name, as their log does.
type Partition struct {
	Topic string
	Index int32
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// partitionSet is sorted and never changed, so replies and effects may share it.
type partitionSet []Partition

func (s partitionSet) has(p Partition) bool {
	_, found := slices.BinarySearchFunc(s, p, comparePartitions)
	return found
}

// lacking returns those of the partitions that are not in s.
func (s partitionSet) lacking(partitions []Partition) (lacking []Partition) {
	for _, p := range partitions {
		if !s.has(p) {
			lacking = append(lacking, p)
		}
	}
	return lacking
}

func (s partitionSet) with(partitions []Partition) partitionSet {
	all := slices.Concat(s, partitions)
	slices.SortFunc(all, comparePartitions)
	return slices.Clone(slices.Compact(all)) // or it would keep the room of a request's repeats
}
