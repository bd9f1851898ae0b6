package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// fate is a transaction and what readers found of it.
type fate struct {
	Transaction
	seen    []Write // by any reader at any time
	missing []Write // from the final log, and not for compaction
}

// checkTransactions returns the first violation of each property that spans partitions.
func checkTransactions(h History) (violations []error) {
	fates := h.fates()
	for _, property := range []func(fate) error{commitVisible, abortInvisible, wholeOrNothing, zombieFenced} {
		for _, f := range fates {
			if err := property(f); err != nil {
				violations = append(violations, err)
				break
			}
		}
	}
	return append(violations, eachInputOnce(fates, h.Consumed), totalUnchanged(h.Partitions), allEnded(h.States))
}

func (h History) fates() []fate {
	seen, accounted := map[Write]bool{}, map[Write]bool{}
	for _, p := range h.Partitions {
		for _, e := range p.committed() {
			seen[Write{p.Name, e.Record}] = true
		}
		final := p.longest().Entries
		for _, e := range final {
			accounted[Write{p.Name, e.Record}] = true
		}
		if !p.Compacted {
			continue
		}
		// A key has one writer, so the order of sending is that of the log.
		sent, latest := positions(p.Sent), latestByKey(final)
		for position, r := range p.Sent {
			if last, ok := latest[r.Key]; ok && sent[last.Record] > position {
				accounted[Write{p.Name, r}] = true
			}
		}
	}
	fates := make([]fate, len(h.Transactions))
	for i, t := range h.Transactions {
		fates[i] = fate{
			Transaction: t,
			seen:        slices.DeleteFunc(slices.Clone(t.Writes), func(w Write) bool { return !seen[w] }),
			missing:     slices.DeleteFunc(slices.Clone(t.Writes), func(w Write) bool { return accounted[w] }),
		}
	}
	return fates
}

func commitVisible(f fate) error {
	if f.Outcome == Committed && len(f.missing) > 0 {
		return fmt.Errorf("commit lost: %v lacks %v", f.Transaction, f.missing)
	}
	return nil
}

func abortInvisible(f fate) error {
	if (f.Outcome == Aborted || f.Outcome == Abandoned) && len(f.seen) > 0 {
		return fmt.Errorf("abort visible: %v shows %v", f.Transaction, f.seen)
	}
	return nil
}

// wholeOrNothing is all that can be asked of a transaction in doubt.
func wholeOrNothing(f fate) error {
	if len(f.seen) > 0 && len(f.missing) > 0 {
		return fmt.Errorf("torn: %v shows %v and lacks %v", f.Transaction, f.seen, f.missing)
	}
	return nil
}

func zombieFenced(f fate) error {
	if f.Fenced && (f.Outcome == Committed || len(f.seen) > 0) {
		return fmt.Errorf("not fenced: %v had a successor, and shows %v", f.Transaction, f.seen)
	}
	return nil
}

// eachInputOnce holds that the inputs which have output are those below the committed offset.
func eachInputOnce(fates []fate, consumed map[string]int64) error {
	for _, owner := range slices.Sorted(maps.Keys(consumed)) {
		outputs := map[int64]int{} // by input
		for _, f := range fates {
			if f.Owner != owner || len(f.seen) == 0 {
				continue
			}
			if f.Input >= consumed[owner] {
				return fmt.Errorf("not exactly once: %v has output, and the offset is %d", f.Transaction, consumed[owner])
			}
			outputs[f.Input]++
		}
		for input := range consumed[owner] {
			if outputs[input] != 1 {
				return fmt.Errorf("not exactly once: input %d of %s has %d outputs", input, owner, outputs[input])
			}
		}
	}
	return nil
}

// totalUnchanged holds that each book adds up, in the final log and for each consumer.
// Partitions are not read in step, so a consumer's total means something only at the end.
func totalUnchanged(partitions []Partition) error {
	totals := map[string]int{}
	for _, p := range partitions {
		if p.Book == "" {
			continue
		}
		totals[p.Book+" in the log"] += p.sum(p.longest().Entries)
		for i, shown := range p.Shown {
			totals[fmt.Sprintf("%s for consumer %d", p.Book, i)] += p.sum(shown)
		}
	}
	for _, view := range slices.Sorted(maps.Keys(totals)) {
		if totals[view] != 0 {
			return fmt.Errorf("total changed: by %d, of %s", totals[view], view)
		}
	}
	return nil
}

func (p Partition) sum(entries []Entry) (total int) {
	if p.Compacted {
		entries = slices.Collect(maps.Values(latestByKey(entries)))
	}
	for _, e := range entries {
		amount, _ := strconv.Atoi(e.Record.Value) // Any other value is for nothingInvented.
		total += amount
	}
	return total
}

func allEnded(states map[string]string) error {
	for _, id := range slices.Sorted(maps.Keys(states)) {
		if !slices.Contains([]string{"Empty", "CompleteCommit", "CompleteAbort"}, states[id]) {
			return fmt.Errorf("not ended: the transaction of %s is in state %s", id, states[id])
		}
	}
	return nil
}
