package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/reject"
)

// quorumTopic is Kafka's name for the metadata log, which is its partition 0.
const quorumTopic = "__cluster_metadata"

// describeQuorum gives the controller's view. Raft's term stands for the leader
// epoch, and places in its log for offsets.
func (s *Service) describeQuorum(r *Request, req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	if err := r.Authorize(auth.ClusterName); err != nil {
		return refuseQuorum(err)
	}
	if !namesQuorum(req) {
		return unknownQuorums(req)
	}
	ctx, cancel := adminContext(r)
	defer cancel()
	quorum, err := s.Member.DescribeQuorum(ctx)
	if err != nil {
		return refuseQuorum(err)
	}

	// Kafka's messages are empty here, not null.
	resp := &kmsg.DescribeQuorumResponse{ErrorMessage: new("")}
	state := kmsg.DescribeQuorumResponseTopicPartition{
		ErrorMessage: new(""), LeaderID: int32(quorum.Leader), LeaderEpoch: int32(quorum.Term), HighWatermark: quorum.Committed,
	}
	for _, member := range quorum.Members {
		if !member.Voter {
			state.Observers = append(state.Observers, replicaState(member))
			continue
		}
		state.CurrentVoters = append(state.CurrentVoters, replicaState(member))
		at := member.Endpoint
		resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{
			NodeID:    int32(member.Node),
			Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: at.Listener, Host: at.Host, Port: uint16(at.Port)}},
		})
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: quorumTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{state}}}
	return resp
}

func replicaState(member membership.MemberProgress) kmsg.DescribeQuorumResponseTopicPartitionReplicaState {
	return kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
		ReplicaID: int32(member.Node), ReplicaDirectoryID: member.Dir, LogEndOffset: member.End,
		LastFetchTimestamp: member.LastHeardMs, LastCaughtUpTimestamp: member.CaughtUpMs,
	}
}

// namesQuorum reports whether req asks for the metadata log and nothing else.
func namesQuorum(req *kmsg.DescribeQuorumRequest) bool {
	if len(req.Topics) != 1 {
		return false
	}
	topic := req.Topics[0]
	return topic.Topic == quorumTopic && len(topic.Partitions) == 1 && topic.Partitions[0].Partition == 0
}

// unknownQuorums fails every partition that req names, the metadata log's too.
func unknownQuorums(req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	resp := &kmsg.DescribeQuorumResponse{ErrorMessage: new("")}
	advice := new("ask only for partition 0 of " + quorumTopic)
	for _, asked := range req.Topics {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeQuorumResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code, ErrorMessage: advice,
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func refuseQuorum(err error) *kmsg.DescribeQuorumResponse {
	return &kmsg.DescribeQuorumResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
}
