package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
)

func (s *Service) addOffsetsToTxn(r *Request, req *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	const fencedFrom = 2
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: r.txnCode(s.addGroupPartition(r, req), fencedFrom)}
}

// addGroupPartition adds the partition that holds the group's offsets.
func (s *Service) addGroupPartition(r *Request, req *kmsg.AddOffsetsToTxnRequest) error {
	if err := r.Authorize(req.TransactionalID); err != nil {
		return err
	}
	if err := r.Require(auth.Read, auth.Group.Named(req.Group)); err != nil {
		return err
	}
	s.ensureTopic(r, group.Topic) // a producer looks for the group's coordinator only after this
	index, ok := s.Groups.PartitionFor(req.Group)
	if !ok {
		return kerr.CoordinatorNotAvailable
	}
	by := producerOf(req.ProducerID, req.ProducerEpoch)
	err := s.Transactions.Add(r.Context, req.TransactionalID, by, []txn.Partition{{Topic: group.Topic, Index: index}}, false)
	if errors.Is(err, kerr.UnknownTopicOrPartition) { // the groups learn of a new topic first
		return kerr.CoordinatorLoadInProgress
	}
	return err
}
