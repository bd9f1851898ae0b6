package history

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	fetchBytes    = 8 << 20
	readCommitted = 1
	// fetchVersion is for a Requestor that does not choose one.
	fetchVersion = 13
)

// readReplicas records what each live node has of a topic, even if it fails on some.
func (w *Workload) readReplicas(ctx context.Context, t topic) error {
	cluster, err := asker{w.admin}.describe(ctx, t.name)
	if err != nil {
		return err
	}
	for _, partition := range cluster.Topics[0].Partitions {
		index := t.first + int(partition.Partition)
		w.mu.Lock()
		start, committed := w.history.Partitions[index].MaxStart, w.progress[index].end
		w.mu.Unlock()
		replicas, failure := asker{w.admin}.fetchReplicas(ctx, cluster.Brokers, t, partition, start, committed)
		w.record(func(h *History) { h.Partitions[index].Replicas = replicas })
		err = cmp.Or(err, failure)
	}
	return err
}

// Source is a node to read from.
type Source struct {
	Node int32
	kmsg.Requestor
}

// Read fetches as a consumer does at read_committed, up to the last stable offset. A
// follower answers that too.
func (s Source) Read(ctx context.Context, topic string, topicID [16]byte, partition int32, start int64) (Replica, error) {
	replica := Replica{Node: s.Node, Start: start}
	for next := start; ; {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, next, fetchBytes
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
		req.Version, req.IsolationLevel = fetchVersion, readCommitted
		resp, err := req.RequestWith(ctx, s)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if err != nil {
			return replica, err
		}

		answer := &resp.Topics[0].Partitions[0]
		how := kgo.ProcessFetchPartitionOpts{Offset: next, IsolationLevel: kgo.ReadCommitted()}
		fetched, after := kgo.ProcessFetchPartition(how, answer, kgo.DefaultDecompressor(), nil)
		if err := cmp.Or(kerr.ErrorForCode(answer.ErrorCode), fetched.Err); err != nil {
			return replica, fmt.Errorf("at offset %d: %w", next, err)
		}
		for _, r := range fetched.Records {
			replica.Entries = append(replica.Entries, decode(r))
		}
		replica.Watermark, replica.Unstable = answer.HighWatermark, answer.HighWatermark-answer.LastStableOffset
		if after >= answer.LastStableOffset {
			return replica, nil
		}
		if after == next {
			return replica, fmt.Errorf("there is nothing at offset %d, and the watermark is %d", next, replica.Watermark)
		}
		next = after
	}
}
