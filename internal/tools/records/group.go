package records

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// inGroup keeps r.next to the partitions that the group assigns.
func (r *reader) inGroup() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.topics()...), kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(),
		// With the last, a first assignment may be empty, and would pass for the end. It is there for groups that have no other.
		kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.StickyBalancer(), kgo.CooperativeStickyBalancer()),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, gained map[string][]int32) { r.reassign(gained, true) }),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { r.reassign(lost, false) }),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, lost map[string][]int32) {
			_ = client.CommitMarkedOffsets(ctx) // or else their next owner repeats some records
			r.reassign(lost, false)
		}),
		kgo.AdjustFetchOffsetsFn(r.begin),
	}
}

func (r *reader) reassign(partitions map[string][]int32, gained bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assigned = gained || r.assigned && len(partitions) == 0
	for topic, indexes := range partitions {
		for _, index := range indexes {
			if id := (admin.PartitionID{Topic: topic, Index: index}); gained {
				r.next[id] = unknown
			} else {
				delete(r.next, id)
			}
		}
	}
}

// begin takes the group's offsets, and fills in those that it lacks.
func (r *reader) begin(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for topic, partitions := range offsets {
		for index, offset := range partitions {
			id := admin.PartitionID{Topic: topic, Index: index}
			span := r.spans[id]
			if r.next[id] = max(offset.EpochOffset().Offset, span.Start); offset.EpochOffset().Offset < 0 {
				r.next[id], partitions[index] = span.Within(), kgo.NewOffset().At(span.Within())
			}
		}
	}
	return offsets, nil
}
