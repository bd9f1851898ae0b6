// Package txn coordinates transactions, and keeps their state in the topic
// __transaction_state.
//
// The protocol's rules are pure methods of identity. A machine applies them to one
// shard's ids, and completes what is decided. The Service is the shell: requests
// enter by it, and it carries markers and questions to other nodes.
//
// It reaches the disk through packages coordinator and replica, and the network
// through package peer. A Service is safe for concurrent use. Its methods that take
// a context block until their answer is committed, and give the error code of the
// newest version of their request.
package txn

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

// Topic is where the state of transactional ids is kept.
const Topic = metadata.TransactionsTopic

// maxIDBytes is the longest transactional id, which is what a record's key can hold.
const maxIDBytes = math.MaxInt16

// commitWait is how long a reply or a marker waits for its log. Other nodes' calls
// wait too, so this is well within rpc.Patience.
const commitWait = 5 * time.Second

// producerIDWait bounds the wait for the controller, when a node has run out of ids.
const producerIDWait = 5 * time.Second

// Options is what a Service works with.
type Options struct {
	Node     ids.NodeID
	Replicas *replica.Manager
	Groups   *group.Service
	Settings *config.Broker

	NextProducerID func(context.Context) (ids.ProducerID, error)
	// CatchUp returns once Apply has been given all that the cluster had decided.
	CatchUp func(context.Context) error
	// InTouch is false while the node has reason to think that it was fenced without knowing.
	InTouch func() bool

	Dial   peer.DialFunc
	Now    func() time.Time
	Logger *slog.Logger
}

// Service coordinates the ids whose partitions of Topic this node leads, and stands
// between this node's partitions and the coordinators of all others.
type Service struct {
	opts   Options
	logger *slog.Logger // with a quota, for what clients can cause
	image  atomic.Pointer[metadata.Image]
	shards *coordinator.Runtime[*machine]

	links   links
	callers callers

	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewService returns a Service that coordinates nothing until Apply. It must be closed.
func NewService(opts Options) *Service {
	s := &Service{opts: opts, logger: quietlog.New(opts.Logger)}
	s.image.Store(new(metadata.Image))
	shared := &env{
		settings: &opts.Settings.Transactions, logger: s.logger,
		v2:      func() bool { return s.image.Load().Feature(metadata.TransactionFeature) >= protocolV2 },
		inTouch: opts.InTouch, newProducerID: s.NewProducerID, writeMarkers: s.writeMarkers,
	}
	s.shards = coordinator.New(coordinator.Options[*machine]{
		Topic: Topic, CommitTimeout: commitWait, NewMachine: func() *machine { return &machine{env: shared} },
		Replicas: opts.Replicas, Now: opts.Now, Logger: opts.Logger,
	})
	s.links.dial = s.dial
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { s.watchForOrphans(ctx) })
	return s
}

// Apply follows a change of the metadata, which the replicas and the groups have
// followed already. It is called from one goroutine, and not after Close.
func (s *Service) Apply(change metadata.Change) {
	s.image.Store(change.After)
	s.shards.Apply(change)
	// A node that the cluster has given up on may never answer, and calls to it
	// have somewhere else to go by now.
	s.links.hangUp(func(node ids.NodeID) bool {
		b := change.After.Broker(node)
		return b == nil || b.Fenced
	})
}

// Close unloads every shard, which fails the requests that wait.
func (s *Service) Close() {
	s.stop()
	s.links.close()
	s.shards.Close()
	s.running.Wait()
}

// PartitionFor returns the partition of Topic that holds an id, or false if there
// is no such topic yet.
func (s *Service) PartitionFor(id string) (int32, bool) { return s.shards.PartitionFor(id) }

// Init serves an InitProducerId. held is ids.NoProducer unless the client presents one.
func (s *Service) Init(ctx context.Context, id string, timeoutMs int32, held ids.Producer) (ids.Producer, error) {
	if err := checkID(id); err != nil {
		return ids.NoProducer, err
	}
	if limit := s.opts.Settings.Transactions.MaxTimeout.Milliseconds(); timeoutMs <= 0 || int64(timeoutMs) > limit {
		// The reply has no room for a message.
		s.logger.Warn("refused a producer whose transaction.timeout.ms is out of range",
			"transactional_id", quietlog.Clip(id), "timeout_ms", timeoutMs, "transaction.max.timeout.ms", limit)
		return ids.NoProducer, kerr.InvalidTransactionTimeout
	}
	return s.grant(ctx, id, true, func(m *machine, op *coordinator.Op, fresh ids.ProducerID) (ids.Producer, error) {
		return m.init(op, id, timeoutMs, held, fresh)
	})
}

// Add makes partitions part of a producer's transaction, which it begins if need be.
func (s *Service) Add(ctx context.Context, id string, by ids.Producer, partitions []Partition, v2 bool) error {
	_, err := s.admit(admission{ID: id, By: by, Partitions: partitions, Add: true, V2: v2}).Wait(ctx)
	return err
}

// Verify returns those of the partitions that are not part of a producer's transaction.
func (s *Service) Verify(ctx context.Context, id string, by ids.Producer, partitions []Partition) (missing []Partition, err error) {
	return s.admit(admission{ID: id, By: by, Partitions: partitions}).Wait(ctx)
}

// End serves an EndTxn. In version 2 it returns the producer for the next transaction.
func (s *Service) End(ctx context.Context, id string, by ids.Producer, commit, v2 bool) (ids.Producer, error) {
	// Without an epoch of its own, a repeated request that waited could end the next transaction.
	next, err := s.grant(ctx, id, v2, func(m *machine, op *coordinator.Op, fresh ids.ProducerID) (ids.Producer, error) {
		return m.end(op, id, by, commit, v2, fresh)
	})
	if !v2 {
		return ids.NoProducer, err
	}
	return next, err
}

// grant serves a request that names a producer, a second time if that takes a fresh
// producer id. The id is fetched outside the shard, so that a request which has been
// given up cannot come back later and fence the one that was made in its place.
func (s *Service) grant(
	ctx context.Context, id string, patient bool, request func(*machine, *coordinator.Op, ids.ProducerID) (ids.Producer, error),
) (ids.Producer, error) {
	try := func(fresh ids.ProducerID) (ids.Producer, error) {
		return submit(s, id, patient, func(m *machine, op *coordinator.Op) (ids.Producer, error) { return request(m, op, fresh) }).Wait(ctx)
	}
	p, err := try(ids.NoProducerID)
	if errors.Is(err, errNeedsProducerID) {
		var fresh ids.ProducerID
		if fresh, err = s.NewProducerID(ctx); err == nil {
			p, err = try(fresh)
		}
	}
	if err != nil {
		return ids.NoProducer, err
	}
	return p, nil
}

// NewProducerID returns one that has never been used.
func (s *Service) NewProducerID(ctx context.Context) (ids.ProducerID, error) {
	ctx, cancel := context.WithTimeout(ctx, producerIDWait)
	defer cancel()
	fresh, err := s.opts.NextProducerID(ctx)
	if err != nil {
		// The Java producer gives up on a time-out, and retries this.
		return ids.NoProducerID, kerr.CoordinatorLoadInProgress
	}
	return fresh, nil
}

// submit serves a request on an id's shard.
func submit[R any](s *Service, id string, patient bool, request func(*machine, *coordinator.Op) (R, error)) *coordinator.Reply[R] {
	if err := checkID(id); err != nil {
		return coordinator.Refused[R](err)
	}
	return coordinator.Call(s.shards, id, func(m *machine, op *coordinator.Op, reply *coordinator.Reply[R]) {
		serve(m, op, id, patient, reply, func(op *coordinator.Op) (R, error) { return request(m, op) })
	})
}

func checkID(id string) error {
	switch {
	case id == "":
		return reject.With(kerr.InvalidRequest, "a transactional id cannot be empty")
	case len(id) > maxIDBytes:
		return reject.With(kerr.InvalidRequest, "a transactional id of %d bytes exceeds the limit of %d", len(id), maxIDBytes)
	case !utf8.ValidString(id):
		return reject.With(kerr.InvalidRequest, "the transactional id %.200q is not UTF-8", id)
	}
	return nil
}
