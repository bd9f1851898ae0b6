package api

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
)

// The first versions of TxnOffsetCommit that have these.
const (
	stagingKnowsLoading     = 2
	stagingKnowsAbortable   = 4
	stagingAddsItsPartition = 5
	stagingByTopicID        = 6
	stagingKnowsGroupErrors = 6 // GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH
)

func (s *Service) txnOffsetCommit(r *Request, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	denied := r.Authorize(req.TransactionalID)
	if denied == nil {
		denied = r.Require(auth.Read, auth.Group.Named(req.Group))
	}
	answers, positions := s.screenCommit(r, asPlainCommit(req.Topics), r.Version >= stagingByTopicID, denied)
	if len(positions) > 0 {
		refusals, err := s.stageOffsets(r, req, positions)
		answers.settle(refusals, stagingError(err, r.Version))
	}

	resp := &kmsg.TxnOffsetCommitResponse{Topics: make([]kmsg.TxnOffsetCommitResponseTopic, len(answers))}
	for i, topic := range answers {
		results := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(topic.Partitions))
		for j, p := range topic.Partitions {
			results[j] = kmsg.TxnOffsetCommitResponseTopicPartition(p)
		}
		resp.Topics[i] = kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: results}
	}
	return resp
}

func asPlainCommit(topics []kmsg.TxnOffsetCommitRequestTopic) []kmsg.OffsetCommitRequestTopic {
	plain := make([]kmsg.OffsetCommitRequestTopic, len(topics))
	for i, topic := range topics {
		partitions := make([]kmsg.OffsetCommitRequestTopicPartition, len(topic.Partitions))
		for j, p := range topic.Partitions {
			partitions[j] = kmsg.OffsetCommitRequestTopicPartition{
				Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata, Timestamp: record.NoTime,
			}
		}
		plain[i] = kmsg.OffsetCommitRequestTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions}
	}
	return plain
}

// stageOffsets blocks while the producer's coordinator is asked, so that no later
// request of the connection overtakes this one.
func (s *Service) stageOffsets(r *Request, req *kmsg.TxnOffsetCommitRequest, positions []offsets.Position) (offsets.Refusals, error) {
	by := producerOf(req.ProducerID, req.ProducerEpoch)
	protocol := protocolAt(r.Version, stagingKnowsAbortable, stagingAddsItsPartition)
	t, needed, err := s.Groups.Guard(req.Group, by, protocol.v2())
	if needed {
		err = cmp.Or(s.enlist(r.Context, req.TransactionalID, by, []txn.Partition{{Topic: group.Topic, Index: t.Partition()}}, protocol)...)
	}
	if err != nil {
		return nil, err
	}
	return s.Groups.CommitOffsets(&offsets.Commit{
		Group: req.Group,
		By: kind.Committer{
			MemberID: req.MemberID, InstanceID: req.InstanceID, Epoch: req.Generation, Version: r.Version, Transactional: true,
		},
		RetentionMs: offsets.BrokersRetention,
		Partitions:  positions,
		Transaction: t,
	}).Wait(r.Context)
}

// stagingError puts the error of either coordinator in terms that clients of a version know.
func stagingError(err error, version int16) error {
	switch code, _ := errors.AsType[*kerr.Error](err); code {
	case kerr.NetworkException, kerr.CoordinatorLoadInProgress:
		if version < stagingKnowsLoading {
			return kerr.CoordinatorNotAvailable
		}
		return kerr.CoordinatorLoadInProgress // which is retried with no new search for the coordinator
	case kerr.UnknownTopicOrPartition: // of the offsets topic, which the other coordinator has yet to hear of
		return kerr.CoordinatorNotAvailable
	case kerr.GroupIDNotFound, kerr.StaleMemberEpoch:
		if version < stagingKnowsGroupErrors {
			return kerr.IllegalGeneration
		}
	}
	return err
}
