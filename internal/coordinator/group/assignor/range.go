package assignor

import (
	"cmp"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Range cuts each topic into consecutive runs, one for each subscriber, the longer
// runs first. Topics with the same subscribers and size are therefore cut alike, and
// a member that joins two of them by key sees both sides.
//
// It does not look at current assignments. Static members come first, by instance
// id, so that one that returns under a new member id finds its old place.
func Range(members []Member, partitions map[ids.TopicID]int32) []Assignment {
	result := blank(len(members))
	for _, t := range subscribed(members, ordered(members, staticFirst), partitions) {
		each, longer := t.partitions/len(t.subscribers), t.partitions%len(t.subscribers)
		var next int32
		for place, m := range t.subscribers[:min(len(t.subscribers), t.partitions)] {
			length := each
			if place < longer {
				length++
			}
			run := make([]int32, length)
			for i := range run {
				run[i] = next
				next++
			}
			result[m][t.id] = run
		}
	}
	return result
}

func staticFirst(a, b *Member) int {
	switch {
	case a.InstanceID != "" && b.InstanceID == "":
		return -1
	case a.InstanceID == "" && b.InstanceID != "":
		return 1
	}
	return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.ID, b.ID))
}
