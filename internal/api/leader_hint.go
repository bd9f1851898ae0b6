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
	leader := wire.Leader{ID: partition.Leader, Epoch: partition.LeaderEpoch}
	// A replica learns of a new leader, and fails the requests that wait on it,
	// before the image is published.
	if local, err := s.Replicas.PartitionByID(topic.ID, index); err == nil {
		leader.ID, leader.Epoch = local.Leader()
	}
	listed := slices.ContainsFunc(*endpoints, func(e wire.Endpoint) bool { return e.ID == leader.ID })
	if broker := image.Broker(leader.ID); broker != nil && !broker.Fenced && !listed {
		if address, ok := broker.Endpoint(listener); ok {
			*endpoints = append(*endpoints, wire.Endpoint{ID: broker.ID, Host: address.Host, Port: address.Port, Rack: rackOf(broker)})
		}
	}
	return &leader
}
