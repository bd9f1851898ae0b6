package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// marking orders one node to end a transaction on partitions that it leads.
//
// Under the older protocol, a marker that arrived late would end the producer's next
// transaction. So no attempt may take effect after one that replaces it: a later
// coordinator's has a higher epoch, a later leader's a higher LeaderEpoch, and one
// coordinator's calls to one leader take effect in order.
type marking struct {
	Ending  producer.Ending
	Targets []target
}

type target struct {
	Partition
	LeaderEpoch ids.LeaderEpoch
}

// WriteMarker ends a producer's transaction on a partition that this node leads, and
// returns what waits for the commit. expected is the leader epoch that the caller
// believes in, or ids.NoLeaderEpoch.
func (s *Service) WriteMarker(p Partition, expected ids.LeaderEpoch, e producer.Ending) (wait func(context.Context) error) {
	partition, err := s.opts.Replicas.Partition(p.Topic, p.Index)
	if err != nil {
		return func(context.Context) error { return err }
	}
	if p.Topic == group.Topic {
		reply := s.opts.Groups.AppendMarker(p.Index, expected, e)
		return func(ctx context.Context) error {
			_, err := reply.Wait(ctx)
			return asPartitionError(err)
		}
	}
	commit, err := partition.AppendMarker(expected, e)
	if err != nil {
		return func(context.Context) error { return err }
	}
	deadline := time.Now().Add(commitWait)
	return func(ctx context.Context) error { return commit.WaitUntil(ctx, deadline) }
}

func asPartitionError(err error) error {
	if errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return kerr.NotLeaderForPartition
	}
	return err
}

// mark appends all of m's markers, and returns what waits for their outcomes.
func (s *Service) mark(m marking) func(context.Context) []reject.Portable {
	waits := make([]func(context.Context) error, len(m.Targets))
	for i, t := range m.Targets {
		waits[i] = s.WriteMarker(t.Partition, t.LeaderEpoch, m.Ending)
	}
	return func(ctx context.Context) []reject.Portable {
		outcomes := make([]reject.Portable, len(waits))
		for i, wait := range waits {
			outcomes[i] = reject.Pack(wait(ctx))
		}
		return outcomes
	}
}

// writeMarkers makes one attempt at each partition, wherever its leader is. It returns
// those that need another, and the reason for one of them.
func (s *Service) writeMarkers(ctx context.Context, e producer.Ending, partitions []Partition) (left []Partition, reason error) {
	var mu sync.Mutex
	judge := func(p Partition, err error) {
		// A partition that has seen a higher epoch has no transaction of this one open.
		if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) {
			mu.Lock()
			defer mu.Unlock()
			left, reason = append(left, p), fmt.Errorf("%s-%d: %w", p.Topic, p.Index, err)
		}
	}

	image, byLeader := s.image.Load(), make(map[ids.NodeID][]target)
	for _, p := range partitions {
		switch at, exists := locate(image, p); {
		case !exists: // deleted
		case at.Leader == ids.NoNode:
			judge(p, kerr.LeaderNotAvailable)
		default:
			byLeader[at.Leader] = append(byLeader[at.Leader], target{p, at.LeaderEpoch})
		}
	}
	var others sync.WaitGroup
	for leader, targets := range byLeader {
		if leader != s.opts.Node {
			others.Go(func() { s.markOn(ctx, leader, marking{e, targets}, judge) })
		}
	}
	own := byLeader[s.opts.Node]
	for i, outcome := range s.mark(marking{e, own})(ctx) {
		judge(own[i].Partition, outcome.Unpack())
	}
	others.Wait()
	return left, reason
}

func (s *Service) markOn(ctx context.Context, leader ids.NodeID, m marking, judge func(Partition, error)) {
	answer, err := s.links.call(ctx, leader, request{Mark: &m})
	if err == nil && len(answer.Marked) != len(m.Targets) {
		err = fmt.Errorf("node %d answered for %d of %d partitions", leader, len(answer.Marked), len(m.Targets))
	}
	for i, t := range m.Targets {
		if err != nil {
			judge(t.Partition, err)
		} else {
			judge(t.Partition, answer.Marked[i].Unpack())
		}
	}
}
