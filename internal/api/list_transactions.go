package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// listTransactions leaves out, with no error, the ids that the caller may not see.
func (s *Service) listTransactions(r *Request, req *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	filter := txn.Filter{States: req.StateFilters, LongerThanMs: req.DurationFilterMillis}
	for _, id := range req.ProducerIDFilters {
		filter.Producers = append(filter.Producers, ids.ProducerID(id))
	}
	if req.TransactionalIDPattern != nil {
		filter.Pattern = *req.TransactionalIDPattern
	}
	listed, unknownStates, err := s.Transactions.List(r.Context, filter)
	if err != nil {
		return &kmsg.ListTransactionsResponse{ErrorCode: reject.Code(err)}
	}
	resp := &kmsg.ListTransactionsResponse{UnknownStateFilters: unknownStates}
	for _, d := range listed {
		if r.Allowed(auth.Describe, auth.TransactionalID.Named(d.ID)) {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: d.ID, ProducerID: int64(d.Producer.ID), TransactionState: d.State.String(),
			})
		}
	}
	return resp
}
