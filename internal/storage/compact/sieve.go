package compact

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// sieve decides which records stay. It does no I/O.
type sieve struct {
	// latest has whole keys, not digests, so it cannot take one for another.
	latest map[string]ids.Offset
	bytes  int64      // that latest holds
	end    ids.Offset // of what latest covers

	dirty      ids.Offset // from here on, no earlier pass has been
	stable     ids.Offset
	replicated ids.Offset
	copied     bool
	producers  map[ids.ProducerID]producer.Info
	nowMs      int64
	horizonMs  int64 // for the tombstones and spent markers that this pass is the first to see

	// undecided has the producers of which filter has met a transactional batch, and
	// not yet its marker. A batch counts even if it goes, since a consumer or a replica
	// may just have read it, and even if it is empty, since a replay opens a transaction for it.
	undecided map[ids.ProducerID]bool
	purged    ids.Offset // after the last tombstone or marker that has gone
	replaced  bool       // a record has gone for a later one
	spared    Spared
}

// entryOverhead is roughly what the map takes for a key, besides its bytes.
const entryOverhead = 64

// learn is given the batches that no pass has seen, in order.
func (s *sieve) learn(b batch.Batch, aborted bool) error {
	s.end = b.NextOffset()
	if b.Control() || aborted {
		return nil
	}
	return b.EachKey(func(r batch.Keyed) {
		if r.Key == nil {
			return
		}
		known := len(s.latest)
		if s.latest[string(r.Key)] = r.Offset; len(s.latest) > known {
			s.bytes += int64(len(r.Key)) + entryOverhead
		}
	})
}

func (s *sieve) noteProducers(live []producer.Info) {
	s.producers = make(map[ids.ProducerID]producer.Info, len(live))
	for _, p := range live {
		s.producers[p.ID] = p
	}
}

// filter returns what is left of b, or nil. It is given every batch from the log's
// first on, in order.
func (s *sieve) filter(b batch.Batch, aborted bool) (batch.Batch, error) {
	switch {
	case b.NextOffset() > s.end:
		return b, nil
	case b.Control():
		return s.filterMarker(b)
	case b.Transactional():
		s.undecided[b.ProducerID()] = true
	}
	kept, err := b.Filter(func(r batch.Keyed) bool {
		// A record with no key dates from before the topic was compacted.
		if aborted || r.Key == nil {
			return false
		}
		if r.Offset < s.latest[string(r.Key)] {
			s.replaced = true
			return false
		}
		return !r.Tombstone || !s.purge(b, r.Offset)
	}, s.horizonMs)
	if err != nil || kept.Count() == 0 && !s.neededEmpty(b) {
		return nil, err
	}
	return kept, nil
}

// filterMarker treats a marker as a tombstone once it is spent: once a pass finds no
// batch that it decides. It is never emptied, so a replay learns its epochs.
func (s *sieve) filterMarker(b batch.Batch) (batch.Batch, error) {
	if s.undecided[b.ProducerID()] {
		delete(s.undecided, b.ProducerID())
		return b, nil
	}
	if !s.neededSpent(b) && s.purge(b, b.BaseOffset()) {
		return nil, nil
	}
	return b.Filter(func(batch.Keyed) bool { return true }, s.horizonMs)
}

// purge reports whether the tombstone or spent marker at an offset of b goes, and
// takes note either way.
func (s *sieve) purge(b batch.Batch, offset ids.Offset) bool {
	horizon, stamped := b.DeleteHorizon()
	if !stamped {
		horizon = s.horizonMs
	}
	// One that another replica has stamped may delete a value that goes only in this pass. The
	// log's purge point rises before that does, and would vouch for it to a copy.
	early := s.replaced && offset >= s.dirty
	if !stamped || s.nowMs < horizon || offset >= s.replicated || early {
		s.spared.bytes += 1 + int64(len(b))/max(int64(b.Count()), 1)
		s.spared.end, s.spared.horizonMs = offset+1, max(s.spared.horizonMs, horizon)
		return false
	}
	s.purged = offset + 1
	return true
}

const (
	// retryWindowMs is how long a producer is expected to repeat a batch. Clients give up
	// after two to five minutes by default.
	retryWindowMs = 5 * 60 * 1000
	// skewMs is how far this node's clock may be ahead of a producer's.
	skewMs = 60 * 60 * 1000
)

// neededEmpty reports whether a batch's header has to stay without its records.
// The log's last batch lets a consumer reach the end, and a producer's last one
// lets a replay find its sequence. A failover may take those of its last few that are not
// committed, and then an earlier one has to. Those few, and the stranded ones, also let a
// replica that copies the log recognise their retries.
func (s *sieve) neededEmpty(b batch.Batch) bool {
	if b.NextOffset() == s.stable {
		return true
	}
	p, live := s.producerOf(b)
	if !live {
		return false
	}
	// The last one goes by its offset, since a coordinator's batches all have sequence 0.
	return b.BaseOffset() == p.LastBatch ||
		p.LastBatch >= s.stable && b.BaseOffset() >= p.RetriesFrom ||
		p.RetriesFrom >= s.stable && batch.AddSequence(b.LastSequence(), 1) == p.RetriesFromSequence ||
		s.copied && s.mayBeRetried(b, p) && (b.BaseOffset() >= p.RetriesFrom || slices.Contains(p.Stranded, b.BaseOffset()))
}

// mayBeRetried reports whether a batch is recent, and its producer still active.
func (s *sieve) mayBeRetried(b batch.Batch, p producer.Info) bool {
	return p.AppendedMs > s.nowMs-retryWindowMs && b.MaxTimestamp() > s.nowMs-retryWindowMs-skewMs
}

// neededSpent reports whether a spent marker has to stay: as the log's last batch, or
// as the last of a producer whose epoch no other batch tells.
func (s *sieve) neededSpent(b batch.Batch) bool {
	p, live := s.producerOf(b)
	return b.NextOffset() == s.stable || live && p.LastBatch == ids.NoOffset && b.MaxTimestamp() == p.LastTimestamp
}

// producerOf returns b's producer, if it is live and still has b's epoch.
func (s *sieve) producerOf(b batch.Batch) (producer.Info, bool) {
	p, live := s.producers[b.ProducerID()]
	return p, live && p.Epoch == b.ProducerEpoch()
}
