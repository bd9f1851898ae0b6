package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/replica"
)

// Sim stands in for a shard in the tests of a state machine. It has no disk and
// no goroutine, and its time moves only when told to. A Reply for it is made with
// new, and is Ready as soon as the operation that sent it has returned.
type Sim struct {
	// MaxBatchBytes is the log's max.message.bytes.
	MaxBatchBytes int
	// Refusal, if set, is the error of every write.
	Refusal error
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
	op := Op{now: s.now, tick: s.now, timers: &s.timers, epoch: s.Epoch, maxBatchBytes: s.MaxBatchBytes, refusal: s.Refusal}
	operation(&op)
	end := len(s.Log)
	for _, u := range op.units {
		if end += u.count; u.count > 0 {
			s.BatchEnds = append(s.BatchEnds, end)
		}
	}
	s.Log, s.jobs = append(s.Log, op.records...), append(s.jobs, op.jobs...)
	for _, effect := range op.effects {
		s.jobs = append(s.jobs, func() func(*Op) { return effect(context.Background()) })
	}
	for _, reply := range op.replies {
		reply.release(replica.Commit{}, time.Time{})
	}
	return op.records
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
// upTo records: of those, only the ones that no later one among them replaces.
// Tombstones among them stay or go as keepTombstones says.
func Compacted(log []Record, upTo int, keepTombstones bool) []Record {
	var kept []Record
	seen := make(map[string]bool)
	for _, r := range slices.Backward(log[:upTo]) {
		if !seen[string(r.Key)] && (r.Value != nil || keepTombstones) {
			kept = append(kept, r)
		}
		seen[string(r.Key)] = true
	}
	slices.Reverse(kept)
	return append(kept, log[upTo:]...)
}
