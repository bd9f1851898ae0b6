package coordinator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// Sim stands in for a shard in the tests of a state machine. It has no disk and
// no goroutine, and its time moves only when told to. A Reply for it is made with
// new, and is Ready as soon as the operation that sent it has returned.
type Sim struct {
	// MaxBatchBytes is the log's max.message.bytes.
	MaxBatchBytes int
	// Refusal, if set, is the error of every write.
	Refusal error
	// Fence, if set, is the error of Stage and Mark.
	Fence error
	// Epoch is the coordinator epoch.
	Epoch ids.LeaderEpoch
	// Log holds all that was written, oldest first.
	Log []Record
	// BatchEnds holds the lengths of Log at which a crash could have left it.
	BatchEnds []int

	now    time.Time
	timers timers
	jobs   []Job
}

// NewSim returns a Sim whose clock shows start.
func NewSim(start time.Time) *Sim {
	const kafkaDefault = 1048588
	return &Sim{MaxBatchBytes: kafkaDefault, now: start}
}

// Now returns the time.
func (s *Sim) Now() time.Time { return s.now }

// Run runs one operation, and returns the records that it wrote.
func (s *Sim) Run(operation func(*Op)) []Record {
	op := Op{now: s.now, tick: s.now, timers: &s.timers, epoch: s.Epoch, direct: s, maxBatchBytes: s.MaxBatchBytes, refusal: s.Refusal}
	before := len(s.Log)
	operation(&op)
	s.collect(&op)
	s.jobs = append(s.jobs, op.jobs...)
	for _, effect := range op.effects {
		s.jobs = append(s.jobs, func() func(*Op) { return effect(context.Background()) })
	}
	for _, reply := range op.replies {
		reply.release(replica.Commit{}, time.Time{})
	}
	return append([]Record(nil), s.Log[before:]...)
}

func (s *Sim) collect(op *Op) {
	end := len(s.Log)
	for _, u := range op.units {
		if end += u.count; u.count > 0 {
			s.BatchEnds = append(s.BatchEnds, end)
		}
	}
	s.Log, op.records, op.units = append(s.Log, op.records...), nil, nil
}

func (s *Sim) stage(op *Op, t Transaction, records []Record) error {
	return s.appendNow(op, Staged, t.Producer.ID, records)
}

func (s *Sim) mark(op *Op, e producer.Ending) error {
	return s.appendNow(op, roleOf(e.Marker), e.Producer.ID, []Record{{}})
}

func (s *Sim) appendNow(op *Op, role Role, by ids.ProducerID, records []Record) error {
	if s.collect(op); s.Fence != nil {
		return s.Fence
	}
	for _, r := range records {
		s.Log = append(s.Log, Record{Key: r.Key, Value: r.Value, Role: role, Producer: by})
	}
	s.BatchEnds = append(s.BatchEnds, len(s.Log))
	return nil
}

// Advance lets d pass, and fires each timer at its own time.
func (s *Sim) Advance(d time.Duration) {
	end := s.now.Add(d)
	for t := s.timers.takeDue(end); t != nil; t = s.timers.takeDue(end) {
		if t.due.After(s.now) {
			s.now = t.due
		}
		s.Run(t.fire)
	}
	s.now = end
}

// FinishJobs runs the jobs and effects that are waiting, and those that they start,
// and returns how many there were. Until it is called, none runs.
func (s *Sim) FinishJobs() (n int) {
	for ; len(s.jobs) > 0; n++ {
		job := s.jobs[0]
		s.jobs = s.jobs[1:]
		s.Run(job())
	}
	return n
}

// Timers returns how long each timer has left.
func (s *Sim) Timers() map[TimerKey]time.Duration {
	left := make(map[TimerKey]time.Duration)
	for _, t := range s.timers.queue {
		left[t.key] = t.due.Sub(s.now)
	}
	return left
}

// Compacted returns what compaction leaves of log when it has cleaned the first
// upTo records, or as many as come before an open transaction: of those, only the
// ones that no later one among them replaces. Tombstones among them stay or go as
// keepTombstones says, and so do aborted records and the markers that are spent.
func Compacted(log []Record, upTo int, keepTombstones bool) []Record {
	fates := make([]Role, len(log)) // Staged for a record whose transaction is open
	next := make(map[ids.ProducerID]Role)
	for i, r := range slices.Backward(log) {
		if r.isMarker() {
			next[r.Producer] = r.Role
		} else if r.Role == Staged {
			if fates[i] = cmp.Or(next[r.Producer], Staged); fates[i] == Staged {
				upTo = min(upTo, i)
			}
		}
	}
	last := make(map[string]int)
	for i, r := range log[:upTo] {
		if !r.isMarker() && fates[i] != Aborted {
			last[string(r.Key)] = i
		}
	}
	var kept []Record
	undecided := make(map[ids.ProducerID]bool)
	for i, r := range log[:upTo] {
		keep := keepTombstones
		switch {
		case r.isMarker():
			keep = keep || undecided[r.Producer]
			delete(undecided, r.Producer)
		case fates[i] != Aborted:
			keep = last[string(r.Key)] == i && (keep || r.Value != nil)
		}
		if keep {
			kept = append(kept, r)
		}
		if keep && r.Role == Staged {
			undecided[r.Producer] = true
		}
	}
	return append(kept, log[upTo:]...)
}

func (r Record) isMarker() bool { return r.Role == Committed || r.Role == Aborted }
