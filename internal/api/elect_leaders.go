package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The types of election. Version 0 has only the first.
const (
	preferredElection = 0
	uncleanElection   = 1
)

// electLeaders takes a null list of topics for all of them.
func (s *Service) electLeaders(r *Request, req *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	resp := kmsg.NewPtrElectLeadersResponse()
	elections, err := s.holdElections(r, req)
	if req.Topics == nil && err == nil {
		resp.Topics = s.electionsByTopic(elections)
		return resp
	}
	resp.ErrorCode = reject.Code(err)
	for _, asked := range req.Topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: asked.Topic}
		for _, index := range asked.Partitions {
			outcome := err
			if err == nil {
				outcome, elections = elections[0].Err, elections[1:]
			}
			topic.Partitions = append(topic.Partitions, electionResult(index, outcome))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// holdElections returns an outcome for each partition that req names, in order.
func (s *Service) holdElections(r *Request, req *kmsg.ElectLeadersRequest) ([]controller.Election, error) {
	if err := r.Authorize(auth.ClusterName); err != nil {
		return nil, err
	}
	if req.Topics != nil && len(req.Topics) == 0 {
		return nil, nil
	}
	ctx, cancel := controllerContext(r, req.TimeoutMillis)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		return nil, reject.With(kerr.InvalidRequest, "election type %d is unknown; use 0 (preferred) or 1 (unclean)", req.ElectionType)
	}
	var partitions []controller.NamedPartition
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			if len(partitions) == controller.MaxNamedPartitions {
				return nil, errTooManyPartitions()
			}
			partitions = append(partitions, namedPartition(topic.Topic, index))
		}
	}
	if req.Topics != nil && partitions == nil {
		return nil, nil // the controller would take this for all
	}
	unclean := req.ElectionType == uncleanElection
	elections, err := s.Member.ElectLeaders(ctx, unclean, partitions)
	if err != nil {
		s.auditCluster(r, err, "unclean", unclean)
	}
	for _, election := range elections {
		if !errors.Is(election.Err, kerr.ElectionNotNeeded) {
			s.auditTopic(r, election.Topic, election.Err, "partition", election.Index, "unclean", unclean)
		}
	}
	return elections, err
}

// electionsByTopic answers a request for all partitions. As in Kafka, it lists every
// topic, also those in which no election was needed.
func (s *Service) electionsByTopic(elections []controller.Election) []kmsg.ElectLeadersResponseTopic {
	results := make(map[string][]kmsg.ElectLeadersResponseTopicPartition)
	for _, election := range elections {
		results[election.Topic] = append(results[election.Topic], electionResult(election.Index, election.Err))
	}
	var topics []kmsg.ElectLeadersResponseTopic
	for topic := range s.Member.Image().Topics() {
		topics = append(topics, kmsg.ElectLeadersResponseTopic{Topic: topic.Name, Partitions: results[topic.Name]})
	}
	return topics
}

func electionResult(index int32, err error) kmsg.ElectLeadersResponseTopicPartition {
	return kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
}
