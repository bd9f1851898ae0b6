package api

import (
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/wire"
)

func (p *produceReply) protocol() txnProtocol {
	const abortableFrom, v2From = 11, 12
	return protocolAt(p.version, abortableFrom, v2From)
}

// checkTransaction looks for transactional batches, before anything else. What
// it finds wrong on the way fails every partition of the request, as in Kafka.
func checkTransaction(r *Request, req *wire.ProduceRequest) error {
	var (
		authorized bool
		owner      batch.Batch
	)
	for _, entry := range req.Partitions {
		b, err := batch.First(entry.Records)
		if err != nil && !authorized {
			return err
		}
		if b == nil || !b.Transactional() {
			continue
		}
		authorized = authorized || req.HasTransactionalID && r.Require(auth.Write, auth.TransactionalID.Named(req.TransactionalID)) == nil
		switch {
		case !authorized:
			return kerr.TransactionalIDAuthorizationFailed
		case !b.HasProducer():
		case owner == nil:
			owner = b
		case b.Producer() != owner.Producer():
			return reject.With(kerr.InvalidProducerIDMapping, "one request holds transactional batches of several producers")
		}
	}
	return nil
}

// opensTransaction reports whether w would open a transaction on its partition, for
// which the coordinator has to be asked. If so, it gives w a guard.
func (p *produceReply) opensTransaction(w *write) (opens bool, err error) {
	b := batch.Batch(w.records)
	if len(b) < batch.HeaderSize || !b.Transactional() || !b.HasProducer() {
		return false, nil
	}
	partition, err := p.partition(w)
	if err != nil {
		return false, err
	}
	w.guard, opens, err = partition.Guard(b.Producer(), b.BaseSequence(), p.protocol().v2())
	return opens, err
}

// appendOpenings asks once about all writes of a request that open a transaction, which have one producer.
// The connection reads nothing meanwhile, so no later batch can overtake them.
func (p *produceReply) appendOpenings(r *Request, openings []write) {
	partitions := make([]txn.Partition, len(openings))
	for i, o := range openings {
		partitions[i] = txn.Partition{Topic: o.topic.Name, Index: o.index}
	}
	id, by := strings.Clone(p.req.TransactionalID), batch.Batch(openings[0].records).Producer()
	errs := p.service.enlist(r.Context, id, by, partitions, p.protocol())
	for i := range openings {
		o := &openings[i]
		if errs != nil && errs[i] != nil {
			p.settle(o, notAppended(), asProduceError(errs[i], p.protocol()))
		} else {
			p.append(o)
		}
	}
}

// asProduceError turns a coordinator's error into one that producers expect of a write.
// Every client retries NOT_ENOUGH_REPLICAS, and none asks for metadata first.
func asProduceError(err error, p txnProtocol) error {
	switch {
	case errors.Is(err, kerr.InvalidTxnState):
		return reject.With(kerr.InvalidTxnState, "the partition was not added to the transaction")
	case errors.Is(err, kerr.ConcurrentTransactions) && !p.v2(), errors.Is(err, kerr.NetworkException),
		errors.Is(err, kerr.NotCoordinator), errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(err, kerr.CoordinatorLoadInProgress):
		return reject.With(kerr.NotEnoughReplicas, "could not check the write with its transaction's coordinator: %s",
			kerr.TypedErrorForCode(reject.Code(err)).Message)
	}
	return err
}
