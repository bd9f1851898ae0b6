// Package coordinator runs state machines whose state is the log of an internal
// topic, and knows nothing of what they hold. Each partition that this node leads
// is a shard: one machine, loaded from the log, on which operations run one at a
// time.
//
// An operation changes the state at once, before its records are durable, so the
// next need not wait for the disk. What keeps that safe is that every reply, even
// to a read, waits until all that the shard had written is committed, and that a
// shard whose records cannot be appended drops its state and loads it again.
//
// It reaches the disk only through package replica. A Runtime is safe for
// concurrent use, except that Apply and Close are called from one goroutine. A
// request's operation runs on the goroutine that made it; a shard at rest has no
// goroutine, and a timer only while its machine has set one.
package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/replica"
)

// Machine is the state of a shard. It is pure: it has no I/O, clock or goroutine
// but those of an Op, and needs no lock.
type Machine interface {
	// Replay applies a record of the log, whose bytes are only lent. Replaying
	// the log, whole or compacted, must give the state that wrote it.
	Replay(Record) error
	// Resume is the first operation, which follows the last Replay.
	Resume(*Op)
}

// Options is what a Runtime works with.
type Options[M Machine] struct {
	Topic      string
	NewMachine func() M // returns an empty one; called from any goroutine
	// CommitTimeout is how long a reply waits for the log.
	CommitTimeout time.Duration
	// Transactional is for a machine that takes part in producers' transactions,
	// with Op.Stage and Op.Mark. Replay shows no other machine their batches.
	Transactional bool

	Replicas *replica.Manager
	Now      func() time.Time
	Logger   *slog.Logger
}

// maxLoads bounds the shards that load at once. So does the number of CPUs.
const maxLoads = 8

// Runtime holds the shards of one topic.
type Runtime[M Machine] struct {
	opts   Options[M]
	layout atomic.Pointer[layout[M]]

	loads, jobs *semaphore.Weighted
	running     sync.WaitGroup // the goroutines of both
}

// layout is immutable. It has no shards while the topic does not exist.
type layout[M Machine] struct {
	topic  ids.TopicID
	shards []*shard[M] // nil where this node does not lead
	keyed  int         // keys are spread over this many of them
}

// shardAt returns nil if the partition is not this node's, or does not exist.
func (l *layout[M]) shardAt(partition int32) *shard[M] {
	if partition < 0 || int(partition) >= len(l.shards) {
		return nil
	}
	return l.shards[partition]
}

func (l *layout[M]) shardFor(key string) *shard[M] {
	if l.keyed == 0 {
		return nil
	}
	return l.shards[partitionOf(key, l.keyed)]
}

// New returns a Runtime with no shards. It must be closed.
func New[M Machine](opts Options[M]) *Runtime[M] {
	cpus := int64(runtime.GOMAXPROCS(0))
	r := &Runtime[M]{
		opts:  opts,
		loads: semaphore.NewWeighted(min(cpus, maxLoads)),
		jobs:  semaphore.NewWeighted(max(cpus/2, 1)), // the rest are for requests
	}
	r.layout.Store(&layout[M]{})
	return r
}

// Apply starts and stops shards after a change of the metadata, which the replicas
// have followed already. It does not wait for any to load.
func (r *Runtime[M]) Apply(change metadata.Change) {
	old, topic := r.layout.Load(), change.After.Topic(r.opts.Topic)
	next := &layout[M]{}
	switch {
	case topic == nil:
	case topic.ID != old.topic:
		next = &layout[M]{topic: topic.ID, shards: make([]*shard[M], topic.NumPartitions()), keyed: int(topic.NumPartitions())}
	case slices.Contains(change.Topics, topic.ID):
		// As in Kafka, partitions that are added get keys only after a restart, since
		// that moves most keys away from their records. Markers may come before.
		next = &layout[M]{topic: topic.ID, shards: make([]*shard[M], topic.NumPartitions()), keyed: old.keyed}
	default:
		return
	}
	for i := range next.shards {
		switch tenure, leads := r.opts.Replicas.Tenure(next.topic, int32(i)); {
		case !leads:
		case i < len(old.shards) && old.shards[i] != nil && old.shards[i].log == tenure:
			next.shards[i] = old.shards[i]
		default:
			next.shards[i] = startShard(r, tenure)
		}
	}
	r.replace(next)
}

// replace puts a layout in force, and stops the shards that it does not keep.
func (r *Runtime[M]) replace(next *layout[M]) {
	for i, s := range r.layout.Swap(next).shards {
		if s != nil && (i >= len(next.shards) || next.shards[i] != s) {
			s.stop()
		}
	}
}

// Close stops every shard, which fails the replies that are parked, and waits for
// the loads and jobs that are running.
func (r *Runtime[M]) Close() {
	r.replace(&layout[M]{})
	r.running.Wait()
}

// PartitionFor returns the partition that a key belongs to, or false if the topic
// does not exist.
func (r *Runtime[M]) PartitionFor(key string) (int32, bool) {
	n := r.layout.Load().keyed
	if n == 0 {
		return 0, false
	}
	return partitionOf(key, n), true
}

// partitionOf has to agree with Kafka, since tools that read the topic compute it
// too: the absolute value of Java's String.hashCode, which is taken as 0 where it
// would overflow.
func partitionOf(key string, partitions int) int32 {
	var hash int32
	for _, c := range key {
		if utf16.RuneLen(c) == 2 {
			high, low := utf16.EncodeRune(c)
			hash, c = 31*hash+high, low
		}
		hash = 31*hash + c
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}

// Call runs an operation on the shard that holds key. The operation sends the
// reply or parks it. It does not run, and the reply is an error, if the shard is
// on another node or not loaded.
func Call[M Machine, R any](r *Runtime[M], key string, operation func(M, *Op, *Reply[R])) *Reply[R] {
	return callShard(r.layout.Load().shardFor(key), operation)
}

// Do is Call for an operation that has its answer when it returns.
func Do[M Machine, R any](r *Runtime[M], key string, operation func(M, *Op) (R, error)) *Reply[R] {
	return doOnShard(r.layout.Load().shardFor(key), operation)
}

// DoAt is Do for the shard of a partition.
func DoAt[M Machine, R any](r *Runtime[M], partition int32, operation func(M, *Op) (R, error)) *Reply[R] {
	return doOnShard(r.layout.Load().shardAt(partition), operation)
}

func doOnShard[M Machine, R any](s *shard[M], operation func(M, *Op) (R, error)) *Reply[R] {
	return callShard(s, func(m M, op *Op, reply *Reply[R]) {
		if value, err := operation(m, op); err != nil {
			reply.Fail(op, err)
		} else {
			reply.Send(op, value)
		}
	})
}

// Gather runs an operation on each shard of this node and waits for the answers.
// A shard that leaves meanwhile is left out; any other error fails the whole.
func Gather[M Machine, R any](ctx context.Context, r *Runtime[M], operation func(M, *Op) R) ([]R, error) {
	var replies []*Reply[R]
	for _, s := range r.layout.Load().shards {
		if s != nil {
			replies = append(replies, callShard(s, func(m M, op *Op, reply *Reply[R]) { reply.Send(op, operation(m, op)) }))
		}
	}
	answers := make([]R, 0, len(replies))
	for _, reply := range replies {
		answer, err := reply.Wait(ctx)
		switch {
		case err == nil:
			answers = append(answers, answer)
		case ctx.Err() != nil || !errors.Is(err, kerr.NotCoordinator):
			return nil, err
		}
	}
	return answers, nil
}

// Tell runs an operation on each shard that is loaded, and does not wait for its
// records to be committed. The others have to catch up in Resume.
func (r *Runtime[M]) Tell(operation func(M, *Op)) {
	for _, s := range r.layout.Load().shards {
		if s == nil {
			continue
		}
		if l := s.enter(); l != nil {
			operation(l.machine, s.begin(l))
			s.end(l)
		}
		s.leave()
	}
}

func callShard[M Machine, R any](s *shard[M], operation func(M, *Op, *Reply[R])) *Reply[R] {
	if s == nil {
		return Refused[R](kerr.NotCoordinator)
	}
	l := s.enter()
	if l == nil {
		defer s.leave()
		return Refused[R](s.absence)
	}
	reply := new(Reply[R])
	operation(l.machine, s.begin(l), reply)
	s.end(l)
	s.settle()
	if !reply.released {
		reply.parked, reply.unloaded = make(chan struct{}), l.ctx.Done()
	}
	s.mu.Unlock()
	return reply
}
