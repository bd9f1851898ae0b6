package txn

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// admission asks a coordinator whether a producer may write to some partitions.
type admission struct {
	ID         string
	By         ids.Producer
	Partitions []Partition
	Add, V2    bool // unless Add is set, they have to be in the transaction already
}

// admitted answers an admission.
type admitted struct {
	Missing []Partition `json:",omitempty"`
	Err     reject.Portable
}

// admit replies with the partitions that are not part of the transaction.
func (s *Service) admit(a admission) *coordinator.Reply[[]Partition] {
	if !a.Add {
		return submit(s, a.ID, true, func(m *machine, _ *coordinator.Op) ([]Partition, error) {
			return m.verify(a.ID, a.By, a.Partitions)
		})
	}
	// Every later coordinator knows of a partition that this one does. So one that
	// it cannot find has been deleted, and needs no marker.
	image := s.image.Load()
	partitions := make([]Partition, len(a.Partitions))
	for i, p := range a.Partitions {
		if _, ok := locate(image, p); !ok {
			return coordinator.Refused[[]Partition](kerr.UnknownTopicOrPartition)
		}
		partitions[i] = Partition{Topic: image.Topic(p.Topic).Name, Index: p.Index} // to share the name
	}
	return submit(s, a.ID, true, func(m *machine, op *coordinator.Op) ([]Partition, error) {
		return nil, m.add(op, a.ID, a.By, partitions, a.V2)
	})
}

// Enlist precedes a transactional write, on any node. It has the coordinator add
// the partitions (in version 2) or verify them. It returns nil if all may be written
// to, or else an error or nil for each: the coordinator's, or NETWORK_EXCEPTION.
func (s *Service) Enlist(ctx context.Context, id string, by ids.Producer, partitions []Partition, v2 bool) []error {
	missing, err := s.enlist(ctx, admission{ID: id, By: by, Partitions: partitions, Add: v2, V2: v2})
	if err != nil {
		return slices.Repeat([]error{err}, len(partitions))
	}
	if len(missing) == 0 {
		return nil
	}
	errs, refused := make([]error, len(partitions)), partitionSet(nil).with(missing)
	for i, p := range partitions {
		if refused.has(p) {
			errs[i] = kerr.TransactionAbortable
		}
	}
	return errs
}

func (s *Service) enlist(ctx context.Context, a admission) (missing []Partition, err error) {
	if err := checkID(a.ID); err != nil {
		return nil, err
	}
	index, ok := s.PartitionFor(a.ID)
	shard, exists := locate(s.image.Load(), Partition{Topic: Topic, Index: index})
	switch {
	case !ok || !exists || shard.Leader == ids.NoNode:
		return nil, kerr.CoordinatorNotAvailable
	case shard.Leader == s.opts.Node:
		return s.admit(a).Wait(ctx)
	}
	answer, err := s.links.call(ctx, shard.Leader, request{Admit: &a})
	if err != nil {
		return nil, err
	}
	return answer.Admitted.Missing, answer.Admitted.Err.Unpack()
}

func locate(image *metadata.Image, p Partition) (metadata.Partition, bool) {
	topic := image.Topic(p.Topic)
	if topic == nil {
		return metadata.Partition{}, false
	}
	return topic.Partition(p.Index)
}
