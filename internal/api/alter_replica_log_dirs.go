package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
)

type (
	movedTopic   = kmsg.AlterReplicaLogDirsResponseTopic
	movedReplica = kmsg.AlterReplicaLogDirsResponseTopicPartition
)

// alterReplicaLogDirs answers once the moves have begun. A partition that is named
// more than once goes where it was named last.
func (s *Service) alterReplicaLogDirs(r *Request, req *kmsg.AlterReplicaLogDirsRequest) *kmsg.AlterReplicaLogDirsResponse {
	if err := r.Authorize(auth.ClusterName); err != nil {
		return refuseMoves(req, err)
	}
	var paths mentions[string]
	for _, dir := range req.Dirs {
		for _, t := range dir.Topics {
			for _, index := range t.Partitions {
				paths.add(t.Topic, index, dir.Dir)
			}
		}
	}
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	for _, t := range paths.topics {
		topic := movedTopic{Topic: t.name}
		for _, p := range t.partitions {
			err := s.Replicas.MoveReplica(t.name, p.index, p.last)
			s.auditTopic(r, t.name, err, "partition", p.index, "dir", p.last)
			topic.Partitions = append(topic.Partitions, movedReplica{Partition: p.index, ErrorCode: reject.Code(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// refuseMoves answers each mention, repeated or not, as Kafka does.
func refuseMoves(req *kmsg.AlterReplicaLogDirsRequest, err error) *kmsg.AlterReplicaLogDirsResponse {
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	for _, dir := range req.Dirs {
		for _, t := range dir.Topics {
			topic := movedTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, movedReplica{Partition: index, ErrorCode: reject.Code(err)})
			}
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return resp
}
