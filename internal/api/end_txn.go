package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
)

// endTxn answers once the decision is committed. The markers follow.
func (s *Service) endTxn(r *Request, req *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	const fencedFrom, v2From = 2, 5
	next, err := ids.NoProducer, r.Authorize(req.TransactionalID)
	if err == nil {
		by := producerOf(req.ProducerID, req.ProducerEpoch)
		next, err = s.Transactions.End(r.Context, req.TransactionalID, by, req.Commit, r.Version >= v2From)
	}
	return &kmsg.EndTxnResponse{ErrorCode: r.txnCode(err, fencedFrom), ProducerID: int64(next.ID), ProducerEpoch: int16(next.Epoch)}
}
