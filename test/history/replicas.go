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

const (
	fetchBytes    = 8 << 20
	readCommitted = 1
	// fetchVersion is for a Requestor that does not choose one.
	fetchVersion = 13
)

// describe returns a broker's view of the cluster and of one topic.
func (w *Workload) describe(ctx context.Context, name string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	cluster, err := req.RequestWith(ctx, w.admin)
	if err == nil {
		err = kerr.ErrorForCode(cluster.Topics[0].ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("find the replicas of topic %q: %w", name, err)
	}
	return cluster, nil
}

// readReplicas records what each live node has of a topic, even if it fails on some.
func (w *Workload) readReplicas(ctx context.Context, t topic) error {
	cluster, err := w.describe(ctx, t.name)
	if err != nil {
		return err
	}
	for _, partition := range cluster.Topics[0].Partitions {
		index := t.first + int(partition.Partition)
		w.mu.Lock()
		start, committed := w.history.Partitions[index].MaxStart, w.progress[index].end
		w.mu.Unlock()
		replicas, failure := w.fetchReplicas(ctx, cluster.Brokers, t, partition, start, committed)
		w.record(func(h *History) { h.Partitions[index].Replicas = replicas })
		err = cmp.Or(err, failure)
	}
	return err
}

// fetchReplicas fails if a replica is behind what is committed, and returns what it found even so.
func (w *Workload) fetchReplicas(
	ctx context.Context, live []kmsg.MetadataResponseBroker, t topic, p kmsg.MetadataResponseTopicPartition, start, committed int64,
) (replicas []Replica, err error) {
	for _, node := range p.Replicas {
		if !slices.ContainsFunc(live, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }) {
			continue
		}
		replica, failure := w.source(node).Read(ctx, t.name, t.id, p.Partition, start)
		if failure == nil {
			replicas = append(replicas, replica)
			if replica.Watermark < committed {
				failure = fmt.Errorf("its watermark is %d, and the records before %d are committed", replica.Watermark, committed)
			}
		}
		if failure != nil && err == nil {
			err = fmt.Errorf("read %s[%d] from node %d: %w", t.name, p.Partition, node, failure)
		}
	}
	if p.Leader < 0 && err == nil {
		err = fmt.Errorf("read %s[%d]: it has no leader", t.name, p.Partition)
	}
	return replicas, err
}

func (w *Workload) source(node int32) Source { return Source{node, w.admin.Broker(int(node))} }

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
