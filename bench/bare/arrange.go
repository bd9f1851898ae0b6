package main

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// self is the id that the benchmark gives its only node.
const self = 1

// arrange answers what comes before and after a round, and is not measured.
func (s *store) arrange(req kmsg.Request) (kmsg.Response, error) {
	switch req := req.(type) {
	case *kmsg.ApiVersionsRequest:
		return &kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 13}}}, nil
	case *kmsg.MetadataRequest:
		return s.describe(req), nil
	case *kmsg.CreateTopicsRequest:
		t, err := s.create(req.Topics[0].Topic, int(req.Topics[0].NumPartitions))
		return &kmsg.CreateTopicsResponse{Topics: []kmsg.CreateTopicsResponseTopic{{Topic: t.name, TopicID: t.id}}}, err
	case *kmsg.DeleteTopicsRequest:
		return req.ResponseKind(), s.remove(req.Topics[0].TopicID)
	case *kmsg.InitProducerIDRequest:
		return new(kmsg.InitProducerIDResponse), nil
	case *kmsg.ListOffsetsRequest:
		return s.ends(req.Topics[0]), nil
	case *kmsg.FindCoordinatorRequest:
		return &kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{NodeID: self}}}, nil
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return s.assign(req), nil
	case *kmsg.OffsetFetchRequest:
		return s.committed(req.Groups[0])
	}
	return nil, errors.ErrUnsupported
}

func (s *store) describe(req *kmsg.MetadataRequest) kmsg.Response {
	resp := &kmsg.MetadataResponse{Brokers: []kmsg.MetadataResponseBroker{{NodeID: self}}}
	for _, asked := range req.Topics {
		described := kmsg.MetadataResponseTopic{Topic: asked.Topic}
		for i := range s.named(*asked.Topic).partitions {
			described.Partitions = append(described.Partitions, kmsg.MetadataResponseTopicPartition{Partition: int32(i), Leader: self})
		}
		resp.Topics = append(resp.Topics, described)
	}
	return resp
}

func (s *store) ends(asked kmsg.ListOffsetsRequestTopic) kmsg.Response {
	var listed kmsg.ListOffsetsResponseTopic
	for _, p := range asked.Partitions {
		end := s.named(asked.Topic).partitions[p.Partition].end()
		listed.Partitions = append(listed.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: int64(end)})
	}
	return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{listed}}
}

// assign gives a member that joins the first partition of its topic.
func (s *store) assign(req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	resp := &kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: 1}
	for _, name := range req.SubscribedTopicNames {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{
			Topics: []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: s.named(name).id, Partitions: []int32{0}}},
		}
	}
	return resp
}

func (s *store) committed(asked kmsg.OffsetFetchRequestGroup) (kmsg.Response, error) {
	g, err := s.group(asked.Group)
	if err != nil {
		return nil, err
	}
	var offsets kmsg.OffsetFetchResponseGroupTopic
	for _, index := range asked.Topics[0].Partitions {
		offsets.Partitions = append(offsets.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: g.offset.Load()})
	}
	return &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{Topics: []kmsg.OffsetFetchResponseGroupTopic{offsets}}}}, nil
}
