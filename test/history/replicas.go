package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const fetchBytes = 8 << 20

// readReplicas reads the topic from each live node that has a replica. It fails if
// one of them is behind what is committed, and records what it found even so.
func (w *Workload) readReplicas(ctx context.Context) error {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &w.opts.Topic}}
	cluster, err := req.RequestWith(ctx, w.admin)
	if err == nil {
		err = kerr.ErrorForCode(cluster.Topics[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("find the replicas of topic %q: %w", w.opts.Topic, err)
	}

	for _, partition := range cluster.Topics[0].Partitions {
		index := partition.Partition
		w.mu.Lock()
		name, start, end := w.history.Partitions[index].Name, w.history.Partitions[index].MaxStart, w.progress[index].end
		w.mu.Unlock()

		var replicas []Replica
		for _, node := range partition.Replicas {
			if !slices.ContainsFunc(cluster.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }) {
				continue
			}
			replica, failure := w.readReplica(ctx, node, index, start)
			if failure == nil {
				replicas = append(replicas, replica)
				if replica.Watermark < end {
					failure = fmt.Errorf("its watermark is %d, and the records before %d are committed", replica.Watermark, end)
				}
			}
			if failure != nil && err == nil {
				err = fmt.Errorf("read %s from node %d: %w", name, node, failure)
			}
		}
		if partition.Leader < 0 && err == nil {
			err = fmt.Errorf("read %s: it has no leader", name)
		}
		w.record(func(h *History) { h.Partitions[index].Replicas = replicas })
	}
	return err
}

// readReplica is a consumer's fetch, which from version 11 on a follower answers too.
func (w *Workload) readReplica(ctx context.Context, node, partition int32, start int64) (Replica, error) {
	replica := Replica{Node: node, Start: start}
	for next := start; ; {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, next, fetchBytes
		req := kmsg.NewPtrFetchRequest()
		req.Topics = []kmsg.FetchRequestTopic{{Topic: w.opts.Topic, TopicID: w.topicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
		resp, err := req.RequestWith(ctx, w.admin.Broker(int(node)))
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if err != nil {
			return replica, err
		}

		answer := &resp.Topics[0].Partitions[0]
		fetched, after := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: next}, answer, kgo.DefaultDecompressor(), nil)
		if err := cmp.Or(kerr.ErrorForCode(answer.ErrorCode), fetched.Err); err != nil {
			return replica, fmt.Errorf("at offset %d: %w", next, err)
		}
		for _, r := range fetched.Records {
			replica.Entries = append(replica.Entries, decode(r))
		}
		replica.Watermark = answer.HighWatermark
		if after >= replica.Watermark {
			return replica, nil
		}
		if after == next {
			return replica, fmt.Errorf("there is nothing at offset %d, and the watermark is %d", next, replica.Watermark)
		}
		next = after
	}
}
