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

// readReplicas reads a topic from each live node that has a replica. It fails if
// one of them is behind what is committed, and records what it found even so.
func (w *Workload) readReplicas(ctx context.Context, t topic) error {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	cluster, err := req.RequestWith(ctx, w.admin)
	if err == nil {
		err = kerr.ErrorForCode(cluster.Topics[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("find the replicas of topic %q: %w", t.name, err)
	}

	for _, partition := range cluster.Topics[0].Partitions {
		index := t.first + int(partition.Partition)
		w.mu.Lock()
		p, committed := w.history.Partitions[index], w.progress[index].end
		w.mu.Unlock()

		var replicas []Replica
		for _, node := range partition.Replicas {
			if !slices.ContainsFunc(cluster.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }) {
				continue
			}
			from := Source{Node: node, Requestor: w.admin.Broker(int(node))}
			replica, failure := from.Read(ctx, t.name, t.id, partition.Partition, p.MaxStart)
			if failure == nil {
				replicas = append(replicas, replica)
				if replica.Watermark < committed {
					failure = fmt.Errorf("its watermark is %d, and the records before %d are committed", replica.Watermark, committed)
				}
			}
			if failure != nil && err == nil {
				err = fmt.Errorf("read %s from node %d: %w", p.Name, node, failure)
			}
		}
		if partition.Leader < 0 && err == nil {
			err = fmt.Errorf("read %s: it has no leader", p.Name)
		}
		w.record(func(h *History) { h.Partitions[index].Replicas = replicas })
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
