package process

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Metadata returns the brokers and all topics, as this node knows them.
func (b *Broker) Metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	resp, err := b.Ask(ctx, kmsg.NewPtrMetadataRequest())
	if err != nil {
		return nil, err
	}
	return resp.(*kmsg.MetadataResponse), nil
}

// Quorum is the state of the metadata log, whose leader is the controller.
type Quorum = kmsg.DescribeQuorumResponseTopicPartition

// Quorum asks this node for the state of the metadata log.
func (b *Broker) Quorum(ctx context.Context) (Quorum, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	resp, err := b.Ask(ctx, req)
	if err != nil {
		return Quorum{}, err
	}
	quorum := resp.(*kmsg.DescribeQuorumResponse)
	if err := kerr.ErrorForCode(quorum.ErrorCode); err != nil {
		return Quorum{}, err
	}
	return quorum.Topics[0].Partitions[0], nil
}
