package coordinator

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

const (
	// maxSharing is how many operations may leave their append to the next in line.
	maxSharing = 64
	// maxTimersAtOnce is how many timers fire before requests get a turn.
	maxTimersAtOnce = 256
)

var errTooFewReplicas = reject.With(kerr.CoordinatorNotAvailable, "too few replicas of the coordinator's log are in sync")

// shard is a partition for as long as this node leads it in one epoch.
type shard[M Machine] struct {
	runtime *Runtime[M]
	log     replica.Tenure
	ctx     context.Context // done when the shard has stopped
	cancel  context.CancelFunc

	// waiting counts those who are in enter. Each of them will call settle.
	waiting atomic.Int32

	mu      iolock.Mutex
	loaded  *loaded[M] // nil while there is no state...
	absence error      // ...and then this is what clients are told
	// failures counts the loads and appends that failed since an append did not.
	failures int

	// effects counts those that are running. A load waits for them, since a late
	// one would have the same epoch as those of the new state.
	effects sync.WaitGroup
}

// loaded is a shard's state, from one load until it is dropped. It is guarded by
// the shard's lock.
type loaded[M Machine] struct {
	machine M
	op      Op
	ctx     context.Context // done when the state is dropped
	cancel  context.CancelFunc

	timers  timers
	alarm   *time.Timer // made on first use
	alarmAt time.Time   // zero if it is not set

	// The state is the log up to written, plus the backlog.
	written replica.Commit
	backlog backlog
	// lostBefore is the log's at the load. Once that has risen, the state has records that the log lacks.
	lostBefore ids.Offset
}

// backlog is what finished operations have left for the next append.
type backlog struct {
	records    []batch.Record
	bytes      int
	replies    []*delivery
	effects    []Effect
	operations int
}

// enter takes the lock and returns the state, if there is any that the log bears out. leave must follow.
func (s *shard[M]) enter() *loaded[M] {
	s.waiting.Add(1)
	s.mu.Lock()
	s.waiting.Add(-1)
	if l := s.loaded; l != nil && l.lostBefore != s.log.LostBefore() {
		s.reload(replica.ErrLost)
	}
	return s.loaded
}

func (s *shard[M]) leave() {
	s.settle()
	s.mu.Unlock()
}

// settle appends the backlog and releases its replies, unless somebody is waiting
// for the lock. That one will then do it, with one append for both.
func (s *shard[M]) settle() {
	l := s.loaded
	if l == nil {
		return
	}
	b := &l.backlog
	if len(b.records) > 0 && b.operations < maxSharing && s.waiting.Load() > 0 {
		return
	}
	if !s.append(l) {
		return
	}
	if len(b.replies) > 0 {
		deadline := time.Now().Add(s.runtime.opts.CommitTimeout)
		for _, reply := range b.replies {
			reply.release(l.written, deadline)
		}
	}
	for _, effect := range b.effects {
		written := l.written
		s.effects.Add(1)
		s.runtime.running.Go(func() { s.runEffect(l, written, effect) })
	}
	b.replies, b.effects, b.operations = emptied(b.replies), emptied(b.effects), 0
}

// begin returns the Op for the next operation. end must follow.
func (s *shard[M]) begin(l *loaded[M]) *Op {
	op := &l.op
	op.now, op.tick, op.timers = s.runtime.opts.Now(), time.Now(), &l.timers
	op.index, op.epoch = s.log.ID().Index, s.log.Epoch()
	op.direct, op.maxBatchBytes, op.refusal = s, s.log.MaxBatchBytes(), s.refusal()
	return op
}

// refusal returns why the log would take no write, or nil. An operation that knows
// this beforehand leaves the state alone, and so costs no load.
func (s *shard[M]) refusal() error {
	switch err := s.log.Writable(); {
	case errors.Is(err, kerr.NotEnoughReplicas):
		// The write could not commit, and every later reply would wait for it.
		return errTooFewReplicas
	case err != nil:
		return forClient(err)
	case s.failures > 0 && !s.log.HasRoom():
		return reject.With(kerr.CoordinatorNotAvailable, "the coordinator's disk is full or has failed")
	}
	return nil
}

// end carries out what an operation asked for. It may drop the state, or find that
// the operation has.
func (s *shard[M]) end(l *loaded[M]) {
	op, b := &l.op, &l.backlog
	defer op.reset()
	if s.loaded != l || !s.collect(l) {
		return
	}
	b.replies, b.effects = append(b.replies, op.replies...), append(b.effects, op.effects...)
	b.operations++
	for _, job := range op.jobs {
		s.runtime.running.Go(func() { s.runJob(l, job) })
	}
	s.setAlarm(l)
}

// collect moves the operation's records to the backlog, which it appends whenever
// it is full.
func (s *shard[M]) collect(l *loaded[M]) (ok bool) {
	op, b := &l.op, &l.backlog
	records := op.records
	for _, u := range op.units {
		// Records grow when they move back in a batch, but never to twice their size.
		if batch.HeaderSize+2*(b.bytes+u.bytes) > op.maxBatchBytes && !s.append(l) {
			return false
		}
		for _, r := range records[:u.count] {
			b.records = append(b.records, batch.Record{Key: r.Key, Value: r.Value})
		}
		b.bytes, records = b.bytes+u.bytes, records[u.count:]
	}
	op.records, op.units = emptied(op.records), emptied(op.units)
	return true
}

// append writes the backlog's records as one batch. If that fails the state is
// ahead of the log for good, so it is dropped, along with every unreleased reply.
func (s *shard[M]) append(l *loaded[M]) (ok bool) {
	b := &l.backlog
	if len(b.records) == 0 {
		return true
	}
	nowMs := l.op.now.UnixMilli()
	for i := range b.records {
		b.records[i].Timestamp = nowMs
	}
	written, err := s.log.Append(batch.Build(batch.Anonymous(batch.None), b.records...), producer.Guard{})
	if err != nil {
		s.reload(err)
		return false
	}
	l.written, s.failures = written, 0
	b.records, b.bytes = emptied(b.records), 0
	return true
}

func (s *shard[M]) runJob(l *loaded[M], job Job) {
	if s.runtime.jobs.Acquire(l.ctx, 1) != nil {
		return
	}
	finish := job()
	s.runtime.jobs.Release(1)
	s.takeBack(l, finish)
}

func (s *shard[M]) runEffect(l *loaded[M], written replica.Commit, effect Effect) {
	defer s.effects.Done()
	switch err := s.awaitCommit(l.ctx, written); {
	case err == nil:
		s.takeBack(l, effect(l.ctx))
	case errors.Is(err, replica.ErrLost):
		// Entering drops the state, which would wait for the effect for ever. Any other error ends the tenure.
		s.enter()
		s.leave()
	}
}

// takeBack runs an operation on the state l, unless that has been dropped.
func (s *shard[M]) takeBack(l *loaded[M], finish func(*Op)) {
	if s.enter() == l {
		finish(s.begin(l))
		s.end(l)
	}
	s.leave()
}

// setAlarm has ring called no later than the first timer is due. An alarm that is
// early is left alone, since every heartbeat puts a timer off.
func (s *shard[M]) setAlarm(l *loaded[M]) {
	switch first, isSet := l.timers.first(), !l.alarmAt.IsZero(); {
	case first == nil && isSet:
		l.alarm.Stop()
		l.alarmAt = time.Time{}
	case first == nil, isSet && !first.due.Before(l.alarmAt):
	case l.alarm == nil:
		l.alarm, l.alarmAt = time.AfterFunc(time.Until(first.due), func() { s.ring(l) }), first.due
	default:
		l.alarm.Reset(time.Until(first.due))
		l.alarmAt = first.due
	}
}

// ring fires the timers that are due.
func (s *shard[M]) ring(l *loaded[M]) {
	s.enter()
	defer s.leave()
	now := time.Now()
	for fired := 0; s.loaded == l && fired < maxTimersAtOnce; fired++ {
		t := l.timers.takeDue(now)
		if t == nil {
			break
		}
		t.fire(s.begin(l))
		s.end(l)
	}
	if s.loaded == l {
		l.alarmAt = time.Time{}
		s.setAlarm(l)
	}
}
