package api

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/wire"
)

// leaderHint returns a partition's leader, or nil, for a client that asked the
// wrong broker or with an old epoch. It adds the leader's address on the
// client's listener to endpoints, which saves the client a Metadata request.
func (s *Service) leaderHint(asked wire.Topic, index int32, listener string, endpoints *[]wire.Endpoint) *wire.Leader {
	image := s.Member.Image()
	topic := image.Topic(asked.Name)
	if topic == nil {
		topic = image.TopicByID(asked.ID)
	}
	if topic == nil {
		return nil
	}
	partition, ok := topic.Partition(index)
	if !ok {
		return nil
	}
	listed := slices.ContainsFunc(*endpoints, func(e wire.Endpoint) bool { return e.ID == partition.Leader })
	if broker := image.Broker(partition.Leader); broker != nil && !broker.Fenced && !listed {
		if address, ok := broker.Endpoint(listener); ok {
			endpoint := wire.Endpoint{ID: broker.ID, Host: address.Host, Port: address.Port}
			if broker.Rack != "" {
				endpoint.Rack = new(broker.Rack)
			}
			*endpoints = append(*endpoints, endpoint)
		}
	}
	return &wire.Leader{ID: partition.Leader, Epoch: partition.LeaderEpoch}
}
