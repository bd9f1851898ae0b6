package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/ids"
)

// txnProtocol is what the version of a transactional write says of its producer.
type txnProtocol int8

const (
	// txnV1 producers add their partitions first, and keep an epoch for many transactions.
	txnV1 txnProtocol = iota
	// txnV1Abortable ones also know TRANSACTION_ABORTABLE.
	txnV1Abortable
	// txnV2 producers add a partition by writing to it.
	txnV2
)

// protocolAt is given the versions of an API at which the later protocols begin.
func protocolAt(version, abortableFrom, v2From int16) txnProtocol {
	switch {
	case version >= v2From:
		return txnV2
	case version >= abortableFrom:
		return txnV1Abortable
	}
	return txnV1
}

func (p txnProtocol) v2() bool { return p == txnV2 }

// enlist asks the coordinator about writes that have their guards. It returns nil if
// all may go ahead, or else an error or nil for each partition.
func (s *Service) enlist(ctx context.Context, id string, by ids.Producer, partitions []txn.Partition, p txnProtocol) []error {
	if !p.v2() && !s.Member.Settings().VerifyTransactions {
		return nil
	}
	errs := s.Transactions.Enlist(ctx, id, by, partitions, p.v2())
	for i, err := range errs {
		switch {
		case errors.Is(err, kerr.ProducerFenced):
			errs[i] = kerr.InvalidProducerEpoch
		case errors.Is(err, kerr.TransactionAbortable) && p == txnV1:
			errs[i] = kerr.InvalidTxnState
		}
	}
	return errs
}
