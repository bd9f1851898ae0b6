package history

import (
	"cmp"
	"slices"
)

// committed returns every entry that anybody vouched for, by offset.
func (p Partition) committed() []Entry {
	all := slices.Concat(p.Acknowledged, slices.Concat(p.Shown...))
	for _, replica := range p.Replicas {
		all = append(all, replica.Entries...)
	}
	slices.SortStableFunc(all, func(a, b Entry) int { return cmp.Compare(a.Offset, b.Offset) })
	return slices.Compact(all)
}

// timely returns a copy of committed, less what is overdue.
func (p Partition) timely(committed []Entry) []Entry {
	overdue := positions(p.Overdue)
	return slices.DeleteFunc(slices.Clone(committed), func(e Entry) bool {
		_, ok := overdue[e.Record]
		return ok
	})
}

func (p Partition) hasGaps() bool { return p.Compacted || p.Transactional || len(p.Overdue) > 0 }

// longest returns the replica with the highest watermark, or an empty one.
func (p Partition) longest() Replica {
	if len(p.Replicas) == 0 {
		return Replica{}
	}
	return slices.MaxFunc(p.Replicas, func(a, b Replica) int { return cmp.Compare(a.Watermark, b.Watermark) })
}

// end returns the offset after the last of entries.
func end(entries []Entry) int64 {
	if len(entries) == 0 {
		return 0
	}
	return entries[len(entries)-1].Offset + 1
}

// indispensable returns a copy of committed, less what compaction may remove.
func (p Partition) indispensable(committed []Entry) []Entry {
	kept := slices.Clone(committed)
	if !p.Compacted {
		return kept
	}
	// A tombstone that nobody saw may have come and gone, and taken its key along.
	seen := make(map[Record]bool, len(committed))
	for _, e := range committed {
		seen[e.Record] = true
	}
	inDoubt := map[string]bool{}
	for _, r := range p.Sent {
		if r.isTombstone() && !seen[r] {
			inDoubt[r.Key] = true
		}
	}
	latest := latestByKey(committed)
	return slices.DeleteFunc(kept, func(e Entry) bool {
		return e != latest[e.Record.Key] || e.Record.isTombstone() || inDoubt[e.Record.Key]
	})
}

// firstMissing looks for one of entries that is within the replica's range and not in it.
func (r Replica) firstMissing(entries []Entry) (Entry, bool) {
	held := positions(r.Entries)
	for _, e := range entries {
		if _, ok := held[e]; !ok && e.Offset >= r.Start && e.Offset < r.Watermark {
			return e, true
		}
	}
	return Entry{}, false
}

func latestByKey(entries []Entry) map[string]Entry {
	latest := map[string]Entry{}
	for _, e := range entries {
		latest[e.Record.Key] = e
	}
	return latest
}

func positions[T comparable](list []T) map[T]int {
	index := make(map[T]int, len(list))
	for i, item := range list {
		index[item] = i
	}
	return index
}
