package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// asker makes single requests about topics. A part has its own, since a request that
// waits holds up those behind it on the connection.
type asker struct{ *kgo.Client }

func (a asker) create(ctx context.Context, asked kmsg.CreateTopicsRequestTopic, patience time.Duration) (id [16]byte, err error) {
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics, req.TimeoutMillis = append(req.Topics, asked), int32(patience.Milliseconds())
	resp, err := req.RequestWith(ctx, a)
	if err != nil {
		return id, err
	}
	return resp.Topics[0].TopicID, kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

// describe returns a broker's view of the cluster and of one topic.
func (a asker) describe(ctx context.Context, name string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	cluster, err := req.RequestWith(ctx, a)
	if err == nil {
		err = kerr.ErrorForCode(cluster.Topics[0].ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("find the replicas of topic %q: %w", name, err)
	}
	return cluster, nil
}

// fetchReplicas fails if a replica is behind what is committed, and returns what it found even so.
func (a asker) fetchReplicas(
	ctx context.Context, live []kmsg.MetadataResponseBroker, t topic, p kmsg.MetadataResponseTopicPartition, start, committed int64,
) (replicas []Replica, err error) {
	for _, node := range p.Replicas {
		if !slices.ContainsFunc(live, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }) {
			continue
		}
		replica, failure := a.source(node).Read(ctx, t.name, t.id, p.Partition, start)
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

func (a asker) source(node int32) Source { return Source{node, a.Broker(int(node))} }
