package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A property is given a partition and its committed entries, and returns the first violation.
type property func(Partition, []Entry) error

var (
	whileItLasts = []property{nothingInvented, oneValueAnOffset, noDuplicates, orderKept, readInSequence}
	atTheEnd     = []property{
		startAsAsked, onlyOldExpired, nothingLost, deletedKeysStayDeleted, replicasEqual, nothingSkipped, stableOffsetRises, nothingLeftOpen,
	}
)

func checkPartition(p Partition, properties []property) (violations []error) {
	committed := p.committed()
	for _, holds := range properties {
		if err := holds(p, committed); err != nil {
			violations = append(violations, fmt.Errorf("%s: %w", p.Name, err))
		}
	}
	return violations
}

func nothingInvented(p Partition, committed []Entry) error {
	sent := positions(p.Sent)
	for _, e := range committed {
		if _, ok := sent[e.Record]; !ok {
			return fmt.Errorf("invented: nobody sent %v", e)
		}
	}
	return nil
}

func oneValueAnOffset(_ Partition, committed []Entry) error {
	for i := 1; i < len(committed); i++ {
		if a, b := committed[i-1], committed[i]; a.Offset == b.Offset {
			return fmt.Errorf("two values: offset %d was committed as %v and as %v", a.Offset, a.Record, b.Record)
		}
	}
	return nil
}

func noDuplicates(p Partition, committed []Entry) error {
	offsets := make(map[Record]int64, len(committed))
	for _, e := range p.timely(committed) {
		if first, ok := offsets[e.Record]; ok && first != e.Offset {
			return fmt.Errorf("duplicate: %v is at offset %d too", e, first)
		}
		offsets[e.Record] = e.Offset
	}
	return nil
}

func orderKept(p Partition, committed []Entry) error {
	sent := positions(p.Sent)
	latest := map[int]Entry{} // by producer
	for _, e := range p.timely(committed) {
		position, known := sent[e.Record]
		if !known {
			continue
		}
		if before, ok := latest[e.Record.Producer]; ok && position < sent[before.Record] {
			return fmt.Errorf("out of order: %v was sent before %v", e, before)
		}
		latest[e.Record.Producer] = e
	}
	return nil
}

// readInSequence holds that offsets rise as a log is read, by one unless it has gaps.
func readInSequence(p Partition, _ []Entry) error {
	check := func(reader string, entries []Entry) error {
		for i := 1; i < len(entries); i++ {
			last, next := entries[i-1].Offset, entries[i].Offset
			if next <= last || (next > last+1 && !p.hasGaps()) {
				return fmt.Errorf("out of sequence: %s has offset %d after %d", reader, next, last)
			}
		}
		return nil
	}
	var err error
	for i, entries := range p.Shown {
		err = cmp.Or(err, check(fmt.Sprintf("consumer %d", i), entries))
	}
	for _, replica := range p.Replicas {
		err = cmp.Or(err, check(fmt.Sprintf("node %d", replica.Node), replica.Entries))
	}
	return err
}

// nothingSkipped holds that a consumer which may pass over offsets passes over no
// committed record.
func nothingSkipped(p Partition, committed []Entry) error {
	if !p.hasGaps() {
		return nil
	}
	for i, entries := range p.Shown {
		read := Replica{Watermark: end(entries), Entries: entries}
		if e, ok := read.firstMissing(p.timely(p.indispensable(committed))); ok {
			return fmt.Errorf("skipped: consumer %d passed over %v", i, e)
		}
	}
	return nil
}

// stableOffsetRises excuses only a leader that has been replaced, and may not know.
func stableOffsetRises(p Partition, _ []Entry) error {
	var latest Stable
	for _, s := range p.Stable {
		if s.LeaderEpoch < latest.LeaderEpoch {
			continue
		}
		if s.Offset < latest.Offset {
			return fmt.Errorf("unstable: the last stable offset went from %+v back to %+v", latest, s)
		}
		latest = s
	}
	return nil
}

func nothingLeftOpen(p Partition, _ []Entry) error {
	for _, replica := range p.Replicas {
		if replica.Unstable != 0 {
			return fmt.Errorf("left open: node %d has a transaction from offset %d, and its watermark is %d",
				replica.Node, replica.Watermark-replica.Unstable, replica.Watermark)
		}
	}
	return nil
}

func startAsAsked(p Partition, _ []Entry) error {
	for _, replica := range p.Replicas {
		if replica.Start < p.MinStart || replica.Start > p.MaxStart {
			return fmt.Errorf("wrong start: node %d begins at offset %d, want %d to %d", replica.Node, replica.Start, p.MinStart, p.MaxStart)
		}
	}
	return nil
}

func onlyOldExpired(p Partition, committed []Entry) error {
	for _, e := range committed {
		if p.Expiring && e.Offset < p.MaxStart && e.Record.Serial > p.Expired {
			return fmt.Errorf("expired early: %v is before the start of %d", e, p.MaxStart)
		}
	}
	return nil
}

// nothingLost holds that the replica with the highest watermark has all that is committed.
func nothingLost(p Partition, committed []Entry) error {
	if len(p.Replicas) == 0 {
		return errors.New("lost: no replica was read")
	}
	longest := p.longest()
	if n := len(committed); n > 0 && committed[n-1].Offset >= longest.Watermark {
		return fmt.Errorf("lost: %v was committed, and the log ends at %d", committed[n-1], longest.Watermark)
	}
	if e, ok := longest.firstMissing(p.indispensable(committed)); ok {
		return fmt.Errorf("lost: %v was committed, and node %d lacks it", e, longest.Node)
	}
	return nil
}

// replicasEqual holds that no replica lacks, below its watermark, what another has.
// That they agree on what both have is for oneValueAnOffset.
func replicasEqual(p Partition, committed []Entry) error {
	var held []Entry
	for _, replica := range p.Replicas {
		held = append(held, replica.Entries...)
	}
	somewhere := positions(held)
	wanted := slices.DeleteFunc(p.indispensable(committed), func(e Entry) bool {
		_, ok := somewhere[e]
		return !ok
	})
	for _, replica := range p.Replicas {
		if e, ok := replica.firstMissing(wanted); ok {
			return fmt.Errorf("replicas differ: node %d lacks %v, below its watermark of %d", replica.Node, e, replica.Watermark)
		}
	}
	return nil
}

// deletedKeysStayDeleted holds that a tombstone does not go before the values that it deletes.
func deletedKeysStayDeleted(p Partition, committed []Entry) error {
	if !p.Compacted {
		return nil
	}
	final := latestByKey(committed)
	for _, replica := range p.Replicas {
		held := latestByKey(replica.Entries)
		for _, e := range replica.Entries {
			last := final[e.Record.Key]
			if e == held[e.Record.Key] && !e.Record.isTombstone() && last.Record.isTombstone() && last.Offset < replica.Watermark {
				return fmt.Errorf("back from deletion: node %d has %v and not the tombstone at %d", replica.Node, e, last.Offset)
			}
		}
	}
	return nil
}
