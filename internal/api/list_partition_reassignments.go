package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// listPartitionReassignments takes a null list of topics for all of them. What
// does not exist or is not moving is left out, with no error.
func (s *Service) listPartitionReassignments(r *Request, req *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	err := r.Authorize(auth.ClusterName)
	if err == nil && (req.Topics == nil || len(req.Topics) > 0) {
		// A client that started a move through another broker would take its
		// absence here for its end.
		ctx, cancel := adminContext(r)
		defer cancel()
		err = s.Member.CatchUp(ctx)
	}
	if err != nil {
		return refuseListing(req, err)
	}

	view, resp := s.view(r), kmsg.NewPtrListPartitionReassignmentsResponse()
	add := func(topic string, moves []listedMove) {
		if len(moves) > 0 {
			resp.Topics = append(resp.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic, Partitions: moves})
		}
	}
	if req.Topics == nil {
		for topic := range view.image.Topics() {
			add(topic.Name, allMoves(view, topic))
		}
	}
	for _, asked := range req.Topics {
		if topic := view.image.Topic(asked.Topic); topic != nil {
			add(topic.Name, movesAmong(view, topic, asked.Partitions))
		}
	}
	return resp
}

type listedMove = kmsg.ListPartitionReassignmentsResponseTopicPartition

func allMoves(view *clusterView, topic *metadata.Topic) (moves []listedMove) {
	for index, partition := range topic.Partitions() {
		if partition.Move != nil {
			moves = append(moves, describeMove(view, index, partition))
		}
	}
	return moves
}

func movesAmong(view *clusterView, topic *metadata.Topic, indexes []int32) (moves []listedMove) {
	for _, index := range indexes {
		if partition, ok := topic.Partition(index); ok && partition.Move != nil {
			moves = append(moves, describeMove(view, index, partition))
		}
	}
	return moves
}

func describeMove(view *clusterView, index int32, partition metadata.Partition) listedMove {
	return listedMove{
		Partition:        index,
		Replicas:         view.replicas(partition),
		AddingReplicas:   view.numbers(partition.Move.Adding),
		RemovingReplicas: view.numbers(partition.Move.Removing),
	}
}

// refuseListing echoes the partitions that were asked for, as Kafka does.
func refuseListing(req *kmsg.ListPartitionReassignmentsRequest, err error) *kmsg.ListPartitionReassignmentsResponse {
	resp := &kmsg.ListPartitionReassignmentsResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	for _, asked := range req.Topics {
		topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: asked.Topic}
		for _, index := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, listedMove{Partition: index})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
