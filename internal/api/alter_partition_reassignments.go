package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// alterPartitionReassignments starts, replaces and cancels moves. It does not wait
// for any to complete.
func (s *Service) alterPartitionReassignments(r *Request, req *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	outcomes, err := s.reassign(r, req)
	switch {
	case err != nil:
		resp.ErrorCode, resp.ErrorMessage = reject.Code(err), reject.Message(err)
	case len(req.Topics) == 0:
		resp.ErrorMessage = new("") // Kafka's is empty here, not null
	default:
		resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	}
	for _, asked := range req.Topics {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			outcome := err
			if err == nil {
				outcome, outcomes = outcomes[0], outcomes[1:]
			}
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: reject.Code(outcome), ErrorMessage: reject.Message(outcome),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// reassign returns an error or nil for each partition that req names, in order, or
// one error for all.
func (s *Service) reassign(r *Request, req *kmsg.AlterPartitionAssignmentsRequest) ([]error, error) {
	if err := r.Authorize(auth.ClusterName); err != nil || len(req.Topics) == 0 {
		return nil, err
	}
	var moves []controller.Reassignment
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			if len(moves) == controller.MaxNamedPartitions {
				return nil, errTooManyPartitions()
			}
			moves = append(moves, controller.Reassignment{
				NamedPartition: namedPartition(topic.Topic, p.Partition), Replicas: targetReplicas(p.Replicas),
			})
		}
	}
	ctx, cancel := controllerContext(r, req.TimeoutMillis)
	defer cancel()
	outcomes, err := s.Member.Reassign(ctx, moves, req.AllowReplicationFactorChange)
	for i, move := range moves {
		s.auditTopic(r, move.Topic, outcomeAt(outcomes, i, err), "partition", move.Index, "replicas", move.Replicas)
	}
	return outcomes, err
}

// targetReplicas keeps a null list, which cancels a move, apart from an empty one,
// which is a mistake.
func targetReplicas(listed []int32) []ids.NodeID {
	if listed == nil {
		return nil
	}
	nodes := make([]ids.NodeID, len(listed))
	for i, node := range listed {
		nodes[i] = ids.NodeID(node)
	}
	return nodes
}
