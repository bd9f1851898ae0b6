package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// skipHidden steps over the offsets that have no record to show, since they are aborted, compacted
// or deleted. A consumer says nothing of those, so a reader whose last offsets they are would
// wait for ever.
func (r *reader) skipHidden(ctx context.Context, client *kgo.Client) error {
	left := r.unfinished()
	topics, err := r.admin.Topics(ctx, r.topics()...)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			next, ok := left[p.PartitionID]
			if !ok || next == unknown {
				continue
			}
			if next, err = r.firstShown(ctx, client, topic, p, next); err != nil {
				return fmt.Errorf("partition %v: %w", p.PartitionID, err)
			}
			r.mu.Lock()
			if was, ours := r.next[p.PartitionID]; ours && was == left[p.PartitionID] {
				r.next[p.PartitionID] = next
			}
			r.mu.Unlock()
		}
	}
	return nil
}

// firstShown returns an offset before which, from the given one on, there is nothing to show.
func (r *reader) firstShown(ctx context.Context, client *kgo.Client, topic admin.Topic, p admin.Partition, offset int64) (int64, error) {
	if p.Leader == admin.NoLeader {
		return 0, kerr.LeaderNotAvailable
	}
	for offset < r.spans[p.PartitionID].End {
		raw, err := r.fetch(ctx, client.Broker(int(p.Leader)), topic, p.Index, offset)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			spans, err := r.admin.Spans(ctx, []admin.Partition{p}, admin.Position{}, false)
			return max(offset, spans[p.PartitionID].Start), err
		} else if err != nil {
			return 0, err
		}
		opts := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: offset, IsolationLevel: r.isolation}
		fetched, next := kgo.ProcessFetchPartition(opts, raw, &budget{Decompressor: r.budget.Decompressor, limit: r.Budget}, nil)
		if errors.Is(fetched.Err, errOverBudget) {
			fetched.Err = nil
		}
		if len(fetched.Records) > 0 || fetched.Err != nil || next <= offset {
			return offset, fetched.Err
		}
		offset = next
	}
	return offset, nil
}

func (r *reader) fetch(ctx context.Context, leader *kgo.Broker, topic admin.Topic, index int32, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	const someBatches = 64 << 10
	want := kmsg.NewFetchRequestTopicPartition()
	want.Partition, want.FetchOffset, want.PartitionMaxBytes = index, offset, someBatches
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{want}}}
	if !r.Uncommitted {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, leader)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			return &p, kerr.ErrorForCode(p.ErrorCode)
		}
	}
	return nil, fmt.Errorf("its leader answers for no partition, with the error code %d", resp.ErrorCode)
}
