package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Ongoing is the State of a transaction that is open and not yet decided.
const Ongoing = "Ongoing"

// Transaction is a transactional id, as its coordinator sees it.
type Transaction struct {
	ID            string `json:"id"`
	State         string `json:"state"`
	Coordinator   int32  `json:"coordinator"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	TimeoutMillis int32  `json:"timeout_ms"`
	// Began is null unless it has partitions.
	Began      *time.Time    `json:"began"`
	Partitions []PartitionID `json:"partitions"`
}

// Transactions returns those of the named ids, or else of all, in order.
func (c *Client) Transactions(ctx context.Context, names ...string) ([]Transaction, error) {
	described, err := c.kadm.DescribeTransactions(ctx, names...)
	all, failures := []Transaction{}, []error{err}
	for _, d := range described.Sorted() {
		switch {
		case d.Err == nil:
			all = append(all, transactionOf(d))
		case !errors.Is(d.Err, kerr.TransactionalIDNotFound):
			failures = append(failures, about(d.Err, "transactional id %q", d.TxnID))
		case len(names) > 0:
			failures = append(failures, fmt.Errorf(`there is no transactional id %q; "odradek txn list" shows those that there are`, d.TxnID))
		}
	}
	return all, errors.Join(failures...)
}

func transactionOf(d kadm.DescribedTransaction) Transaction {
	t := Transaction{
		ID: d.TxnID, State: d.State, Coordinator: d.Coordinator, ProducerID: d.ProducerID, ProducerEpoch: d.ProducerEpoch,
		TimeoutMillis: d.TimeoutMillis, Partitions: []PartitionID{},
	}
	d.Topics.Each(func(topic string, index int32) { t.Partitions = append(t.Partitions, PartitionID{topic, index}) })
	if slices.SortFunc(t.Partitions, PartitionID.Compare); len(t.Partitions) > 0 && d.StartTimestamp >= 0 {
		t.Began = new(time.UnixMilli(d.StartTimestamp).UTC())
	}
	return t
}

// Abort ends whatever transaction an id has open, and fences its producer, as a new producer with that id would.
func (c *Client) Abort(ctx context.Context, t Transaction) error {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &t.ID, t.TimeoutMillis
	for giveUp := time.Now().Add(c.opts.Timeout); ; {
		resp, err := req.RequestWith(ctx, c.kgo)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) || time.Now().After(giveUp) || !pause(ctx) {
			return about(err, "abort the transaction of %q", t.ID)
		}
	}
}

// OpenWrite is a transaction as a partition sees it, where it holds back read_committed consumers.
type OpenWrite struct {
	PartitionID
	StartOffset   int64 `json:"start_offset"`
	ProducerID    int64 `json:"producer_id"`
	ProducerEpoch int16 `json:"producer_epoch"`
	// ID is null if no coordinator knows of it, as far as the user may see. It then hangs.
	ID *string `json:"id"`

	coordinatorEpoch int32
}

// OpenWrites returns those of some partitions, in order.
func (c *Client) OpenWrites(ctx context.Context, partitions []Partition) ([]OpenWrite, error) {
	described, err := c.kadm.DescribeProducers(ctx, setOf(partitions))
	if err != nil {
		return nil, err
	}
	transactions, err := c.Transactions(ctx)
	writes := []OpenWrite{}
	for _, p := range described.SortedPartitions() {
		id := PartitionID{p.Topic, p.Partition}
		err = cmp.Or(err, about(refused(p.Err, p.ErrMessage), "partition %v", id))
		for _, producer := range p.ActiveProducers.Sorted() {
			if producer.CurrentTxnStartOffset < 0 {
				continue
			}
			w := OpenWrite{id, producer.CurrentTxnStartOffset, producer.ProducerID, producer.ProducerEpoch, nil, producer.CoordinatorEpoch}
			for _, t := range transactions {
				if t.ProducerID == w.ProducerID && slices.Contains(t.Partitions, id) {
					w.ID = &t.ID
				}
			}
			writes = append(writes, w)
		}
	}
	return writes, err
}

// AbortWrite puts a marker in one partition, without asking any coordinator.
func (c *Client) AbortWrite(ctx context.Context, w OpenWrite) error {
	marker := kadm.TxnMarkers{ProducerID: w.ProducerID, ProducerEpoch: w.ProducerEpoch, CoordinatorEpoch: max(w.coordinatorEpoch, 0)}
	marker.Topics.Add(w.Topic, w.Index)
	results, err := c.kadm.WriteTxnMarkers(ctx, marker)
	results.EachPartition(func(r kadm.TxnMarkersPartitionResponse) { err = cmp.Or(err, r.Err) })
	return about(err, "partition %v", w.PartitionID)
}
