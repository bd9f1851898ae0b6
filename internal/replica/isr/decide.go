package isr

import (
	"iter"
	"math"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Committed returns how far the watermark may rise, given what the leader has
// stored. It is ids.NoOffset when nothing can be vouched for.
//
// While a proposal is pending either ISR may be the controller's, so it waits for
// the members of both and counts only those that are in both. It also waits for a
// follower that keeps pace, which could never reach a moving watermark otherwise.
func (t *Tracker) Committed(leaderStored ids.Offset) ids.Offset {
	committed, copies := leaderStored, 1
	for i := range t.followers {
		f := &t.followers[i]
		if f.inSync && f.proposed {
			copies++
		}
		if f.inSync || f.proposed || f.keepsPace && f.eligible() {
			committed = min(committed, t.stored(f))
		}
	}
	if copies < t.minISR {
		return ids.NoOffset
	}
	return committed
}

// Propose makes a proposal if one is called for and none is pending, and reports
// whether it did.
//
// A follower has to reach the start of the epoch as well as the watermark, because
// an earlier leader may have committed more than this one knows of.
func (t *Tracker) Propose(watermark, leaderStored ids.Offset) bool {
	if t.pending {
		return false
	}
	committed := max(watermark, t.epochStart)
	t.vouches = t.lowering && leaderStored >= committed
	for i := range t.followers {
		f := &t.followers[i]
		f.proposed = !t.lags(f) && (f.inSync || f.eligible() && t.stored(f) >= committed)
		f.vouched = f.epoch
		t.pending = t.pending || f.proposed != f.inSync
		t.vouches = t.vouches && (!f.proposed || f.leaving || t.stored(f) >= committed)
	}
	// A move must not wait for a replica that it removes, which may be why it was asked for.
	for i := range t.followers {
		if f := &t.followers[i]; t.vouches && t.stored(f) < committed {
			f.proposed = false
		}
	}
	t.pending = t.pending || t.vouches
	return t.pending
}

// Vouches reports whether the pending proposal also says that each of its members has
// stored all that is committed, which a minimum ISR that is being lowered waits for.
func (t *Tracker) Vouches() bool { return t.vouches }

// Pending returns the partition epoch of the pending proposal, if there is one.
func (t *Tracker) Pending() (ids.PartitionEpoch, bool) { return t.partitionEpoch, t.pending }

// Proposed yields the followers in the proposed ISR, each with the broker epoch
// of the run that it is vouched for in.
func (t *Tracker) Proposed() iter.Seq2[ids.NodeID, ids.BrokerEpoch] {
	return func(yield func(ids.NodeID, ids.BrokerEpoch) bool) {
		for _, f := range t.followers {
			if f.proposed && !yield(f.node, f.vouched) {
				return
			}
		}
	}
}

// Everywhere returns the offset, up to a limit, that every follower has made
// durable, in sync or not. It is 0 until all have reported.
func (t *Tracker) Everywhere(limit ids.Offset) ids.Offset {
	for i := range t.followers {
		limit = min(limit, t.followers[i].progress.Durable)
	}
	return max(limit, 0)
}

// LowestStart returns the lowest start among the logs of the live followers. It
// is ids.NoOffset if one has not reported, and the largest offset if there is none.
func (t *Tracker) LowestStart() ids.Offset {
	lowest := ids.Offset(math.MaxInt64)
	for _, f := range t.followers {
		if f.live != noEpoch && !f.failed {
			lowest = min(lowest, f.progress.Start)
		}
	}
	return lowest
}

// Reader returns the follower that a consumer at an offset is best sent to, among
// the live ones in sync that suit it: the furthest, then the highest id. It
// returns ids.NoNode if none holds the offset.
func (t *Tracker) Reader(offset ids.Offset, suits func(ids.NodeID) bool) ids.NodeID {
	best, end := ids.NoNode, ids.NoOffset
	for _, f := range t.followers {
		p := f.progress
		if !f.inSync || f.live != f.epoch || f.live == noEpoch || offset < p.Start || offset > p.End || !suits(f.node) {
			continue
		}
		if p.End > end || p.End == end && f.node > best {
			best, end = f.node, p.End
		}
	}
	return best
}
