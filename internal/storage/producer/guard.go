package producer

import (
	"maps"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/ids"
)

// maxGuards bounds the producers of one partition that were given a Guard and have
// not written since. Beyond it the older half lose theirs.
const maxGuards = 1 << 14

// Guard proves that no marker of a producer was appended since its coordinator was
// asked. Without that, a write that the coordinator allowed could land after the end
// of its transaction, and open one that nobody ends. The zero Guard proves nothing.
type Guard struct {
	serial uint64
	leader ids.LeaderEpoch
}

// Predates reports whether g was given out before a leader epoch.
func (g Guard) Predates(epoch ids.LeaderEpoch) bool { return g.serial != 0 && g.leader < epoch }

// serials is shared by all states, so that a Guard fits no other, such as the one
// that a truncation puts in the place of its own.
var serials atomic.Uint64

// Applicant is a producer that wants to write a transactional batch.
type Applicant struct {
	ids.Producer
	FirstSequence int32
	// V2 says that it gets a new epoch for each transaction.
	V2 bool
}

// verification is a producer whose coordinator is being asked.
type verification struct {
	// Applicant has the highest epoch that was seen, and the lowest sequence of that.
	Applicant
	serial  uint64
	ordinal int // among the verifications of this state
	sinceMs int64
}

// Guard is called before a producer's coordinator is asked about a batch. It is not
// needed if the producer has a transaction open at that epoch.
func (s *State) Guard(a Applicant, leader ids.LeaderEpoch, nowMs int64) (g Guard, needed bool, err error) {
	if e := s.producers[a.ID]; e != nil && a.Epoch < e.epoch {
		return Guard{}, false, fenced(a.Producer, e.epoch)
	} else if e.continues(a.Epoch) {
		return Guard{}, false, nil
	}
	v, ok := s.verifying[a.ID]
	switch {
	case !ok:
		s.makeRoomForGuard()
		s.verified++
		v = verification{Applicant: a, serial: serials.Add(1), ordinal: s.verified}
	case a.Epoch > v.Epoch:
		v.Applicant = a
	case a.Epoch == v.Epoch:
		v.FirstSequence = min(v.FirstSequence, a.FirstSequence)
	}
	v.sinceMs = nowMs
	s.verifying[a.ID] = v
	return Guard{serial: v.serial, leader: leader}, true, nil
}

func (s *State) makeRoomForGuard() {
	if s.verifying == nil {
		s.verifying = make(map[ids.ProducerID]verification)
	}
	if len(s.verifying) >= maxGuards {
		maps.DeleteFunc(s.verifying, func(_ ids.ProducerID, v verification) bool { return v.ordinal <= s.verified-maxGuards/2 })
	}
}

// Revoke voids the Guard of a producer whose marker is about to be appended.
//
// A v2 marker has the epoch of the producer's next transaction, whose first write may
// be waiting for this very marker. That write's Guard stays.
func (s *State) Revoke(e Ending) {
	if v := s.verifying[e.Producer.ID]; !e.V2 || !v.V2 || v.Epoch != e.Producer.Epoch {
		delete(s.verifying, e.Producer.ID)
	}
}

// RevokeAll voids every Guard. It is for a log that ceases to lead, and so to see
// the markers as they are written.
func (s *State) RevokeAll() { s.verifying = nil }

func (s *State) expireGuards(idleSinceMs int64) {
	maps.DeleteFunc(s.verifying, func(_ ids.ProducerID, v verification) bool { return v.sinceMs <= idleSinceMs })
	if len(s.verifying) == 0 {
		s.verifying = nil
	}
}
