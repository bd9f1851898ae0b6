package history

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// progress counts in serial numbers, which rise over all of a partition's records.
type progress struct {
	acknowledged int   // the highest
	shown        []int // the highest, by consumer
	end          int64
	inFlight     [producers]int
	lastOffset   [producers]int64 // that was acknowledged
}

// AwaitProgress returns once every partition has acknowledged and shown a record
// that was sent after the call, the group has confirmed such an offset, and each
// part has done its job. If that takes longer than within, it fails, and so will Check.
func (w *Workload) AwaitProgress(ctx context.Context, within time.Duration) error {
	w.mu.Lock()
	committed := w.committed
	var watches []func() []string
	for _, p := range w.parts {
		watches = append(watches, p.watch())
	}
	var sent []int
	for _, p := range w.history.Partitions {
		sent = append(sent, len(p.Sent))
	}
	w.mu.Unlock()

	recovery := Recovery{Within: within}
	recovery.Stuck = w.await(ctx, within, func() (stuck []string) {
		for i, p := range w.progress {
			if name := w.history.Partitions[i].Name; p.acknowledged <= sent[i] {
				stuck = append(stuck, "the producers of "+name)
			} else if slices.Min(p.shown) <= sent[i] {
				stuck = append(stuck, "a consumer of "+name)
			}
		}
		if w.confirmed <= committed {
			stuck = append(stuck, w.history.Offsets[0].Name)
		}
		for _, watch := range watches {
			stuck = append(stuck, watch()...)
		}
		return stuck
	})
	var cause error // A client that has given up makes no more progress.
	w.record(func(h *History) { h.Recoveries, cause = append(h.Recoveries, recovery), cmp.Or(h.ClientErrors...) })
	if err := progressMade(recovery); err != nil {
		return errors.Join(err, ctx.Err(), cause)
	}
	return nil
}

// await returns what is still pending when nothing is or the time is up. It calls
// pending with the lock held.
func (w *Workload) await(ctx context.Context, within time.Duration, pending func() []string) []string {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for {
		w.mu.Lock()
		left, changed := pending(), w.changed
		w.mu.Unlock()
		if len(left) == 0 || ctx.Err() != nil {
			return left
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (w *Workload) unfinished() (left []string) {
	for i, p := range w.history.Partitions {
		last := w.progress[i].end
		if p.Transactional {
			last = end(p.longest().Entries) // The log itself ends in a marker.
		} else if p.Compacted {
			last = 0 // It may have ended in a tombstone.
		}
		if w.progress[i].inFlight != [producers]int{} {
			left = append(left, "the producers of "+p.Name)
		} else if slices.ContainsFunc(p.Shown, func(shown []Entry) bool { return end(shown) < last }) {
			left = append(left, "a consumer of "+p.Name)
		}
	}
	return left
}
