package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
)

func (s *Service) initProducerID(r *Request, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	const fencedFrom = 4
	p, err := s.initProducer(r, req)
	return &kmsg.InitProducerIDResponse{ErrorCode: r.txnCode(err, fencedFrom), ProducerID: int64(p.ID), ProducerEpoch: int16(p.Epoch)}
}

// initProducer gives an idempotent producer a new id at epoch 0, also when it
// presents an old one: only a transactional id carries an identity over.
func (s *Service) initProducer(r *Request, req *kmsg.InitProducerIDRequest) (ids.Producer, error) {
	if err := authorizeProducer(r, req.TransactionalID); err != nil {
		return ids.NoProducer, err
	}
	held := producerOf(req.ProducerID, req.ProducerEpoch)
	if (held.ID == ids.NoProducerID) != (held.Epoch == ids.NoProducerEpoch) {
		return ids.NoProducer, kerr.InvalidRequest
	}
	if req.TransactionalID != nil {
		return s.Transactions.Init(r.Context, *req.TransactionalID, req.TransactionTimeoutMillis, held)
	}
	id, err := s.Transactions.NewProducerID(r.Context)
	if err != nil {
		return ids.NoProducer, err
	}
	return ids.Producer{ID: id}, nil
}

// authorizeProducer lets whoever may write to some topic be idempotent, since
// producers are so by default.
func authorizeProducer(r *Request, transactionalID *string) error {
	if transactionalID != nil {
		return r.Require(auth.Write, auth.TransactionalID.Named(*transactionalID))
	}
	if r.Allowed(auth.Write, auth.Topic.Any()) {
		return nil
	}
	return r.Authorize(auth.ClusterName)
}
