// Package group coordinates consumer groups and keeps their committed offsets,
// in the topic __consumer_offsets.
//
// The two protocols and the offsets are packages of their own, which do not know
// each other. This one holds what joins them: the Service that requests enter by,
// each shard's registry of groups, the replay of its log, and the change of a
// group from one protocol to the other.
//
// It reaches the disk only through package coordinator. A Service is safe for
// concurrent use; everything else runs inside one shard's operations.
package group

import (
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
)

// maxIDBytes is the longest group id, which is what a record's key can hold.
const maxIDBytes = math.MaxInt16

// Options is what a Service works with.
type Options struct {
	Replicas *replica.Manager
	Settings *config.Broker
	Now      func() time.Time
	Logger   *slog.Logger
}

// Service coordinates the groups whose partitions of Topic this node leads.
type Service struct {
	settings *config.Broker
	image    atomic.Pointer[metadata.Image]
	shards   *coordinator.Runtime[*state]
}

// logBurst is the lines a minute about groups. It lets each rebalance be logged
// when a whole fleet restarts, and still bounds what a client can cause.
const logBurst = 10_000

// NewService returns a Service that coordinates nothing until Apply. It must be closed.
func NewService(opts Options) *Service {
	s := &Service{settings: opts.Settings}
	logger := quietlog.NewWithBurst(opts.Logger, logBurst)
	s.shards = coordinator.New(coordinator.Options[*state]{
		Topic: Topic, CommitTimeout: opts.Settings.Groups.CommitTimeout, Transactional: true,
		Replicas: opts.Replicas, Now: opts.Now, Logger: opts.Logger,
		NewMachine: func() *state {
			return newState(&kind.Env{Image: s.image.Load(), Settings: opts.Settings, Logger: logger, NewUUID: newUUID}, s.image.Load)
		},
	})
	return s
}

// Apply follows a change of the metadata, which the replicas have followed already.
// It is called from one goroutine, and not after Close.
func (s *Service) Apply(change metadata.Change) {
	// A shard that is still loading misses the change, and finds the image instead.
	s.image.Store(change.After)
	s.shards.Apply(change)
	change.Topics = reshapedTopics(change)
	s.shards.Tell(func(st *state, op *coordinator.Op) { st.metadataChanged(op, change) })
}

// reshapedTopics returns the topics that change creates, deletes or adds partitions
// to. Groups need not hear of the rest, which a failover brings by the thousand.
func reshapedTopics(change metadata.Change) []ids.TopicID {
	var reshaped []ids.TopicID
	for _, id := range change.Topics {
		before, after := change.Before.TopicByID(id), change.After.TopicByID(id)
		if before == nil || after == nil || before.NumPartitions() != after.NumPartitions() {
			reshaped = append(reshaped, id)
		}
	}
	return reshaped
}

// Close unloads every shard, which fails the requests that wait.
func (s *Service) Close() { s.shards.Close() }

// PartitionFor returns the partition of Topic that holds a group, or false if
// there is no such topic yet.
func (s *Service) PartitionFor(groupID string) (int32, bool) { return s.shards.PartitionFor(groupID) }

// do runs an operation on a group's shard, and replies with what it returns.
func do[R any](s *Service, groupID string, operation func(*state, *coordinator.Op) (R, error)) *coordinator.Reply[R] {
	if err := checkID(groupID); err != nil {
		return coordinator.Refused[R](err)
	}
	return coordinator.Do(s.shards, groupID, operation)
}

// call is do for an operation that sends its reply itself, or parks it.
func call[R any](s *Service, groupID string, operation func(*state, *coordinator.Op, *coordinator.Reply[R])) *coordinator.Reply[R] {
	if err := checkID(groupID); err != nil {
		return coordinator.Refused[R](err)
	}
	return coordinator.Call(s.shards, groupID, operation)
}

// checkID lets the empty id pass, since some requests allow it.
func checkID(groupID string) error {
	switch {
	case len(groupID) > maxIDBytes:
		return reject.With(kerr.InvalidGroupID, "a group id of %d bytes exceeds the limit of %d", len(groupID), maxIDBytes)
	case !utf8.ValidString(groupID):
		return reject.With(kerr.InvalidGroupID, "the group id %q is not UTF-8", groupID)
	}
	return nil
}

func newUUID() string {
	id := ids.NewUUID()
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
