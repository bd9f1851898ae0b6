package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// initProducerID gives an idempotent producer a new id at epoch 0, also when it
// presents an old one: only a transactional id carries an identity over.
func (s *Service) initProducerID(r *Request, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	resp := kmsg.NewPtrInitProducerIDResponse()
	id, err := s.newProducerID(r, req)
	resp.ProducerID, resp.ErrorCode = int64(id), reject.Code(err)
	if err != nil {
		resp.ProducerEpoch = int16(ids.NoProducerEpoch)
	}
	return resp
}

func (s *Service) newProducerID(r *Request, req *kmsg.InitProducerIDRequest) (ids.ProducerID, error) {
	if err := authorizeProducer(r, req.TransactionalID); err != nil {
		return ids.NoProducerID, err
	}
	hasID := ids.ProducerID(req.ProducerID) != ids.NoProducerID
	hasEpoch := ids.ProducerEpoch(req.ProducerEpoch) != ids.NoProducerEpoch
	if hasID != hasEpoch || req.TransactionalID != nil && *req.TransactionalID == "" {
		return ids.NoProducerID, kerr.InvalidRequest
	}
	if req.TransactionalID != nil {
		// The reply has no room for a message. Clients do not retry this code.
		s.refusals.Warn("refused a transactional producer: transactions are not supported; remove its transactional.id",
			"client", r.ClientID)
		return ids.NoProducerID, kerr.UnsupportedVersion
	}
	ctx, cancel := context.WithTimeout(r.Context, briefWait)
	defer cancel()
	id, err := s.Member.NextProducerID(ctx)
	if err != nil {
		// The Java producer gives up on a time-out, and retries this.
		return ids.NoProducerID, kerr.CoordinatorLoadInProgress
	}
	return id, nil
}

// authorizeProducer lets whoever may write to some topic be idempotent, since
// producers are so by default.
func authorizeProducer(r *Request, transactionalID *string) error {
	if transactionalID != nil {
		if !r.Allowed(auth.Write, auth.TransactionalID.Named(*transactionalID)) {
			return auth.TransactionalID.Denied()
		}
		return nil
	}
	if r.Allowed(auth.Write, auth.Topic.Any()) {
		return nil
	}
	return r.Authorize(auth.ClusterName)
}
