package history

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// session is one life of a transactional producer.
type session struct {
	*kgo.Client
	id string
	v2 bool

	strayed atomic.Bool // a request got no answer, and may still be on its way
}

// openSession returns once the transactional id is the new producer's.
func (b *bank) openSession(ctx context.Context, id string, v2 bool, timeout time.Duration) (*session, error) {
	s := &session{id: id, v2: v2}
	opts := append(producerOptions(), kgo.TransactionalID(id), kgo.TransactionTimeout(timeout), kgo.WithHooks(s))
	if !v2 {
		older := kversion.Stable()
		older.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
		older.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
		older.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
		opts = append(opts, kgo.MaxVersions(older))
	}
	var err error
	if s.Client, err = kgo.NewClient(b.clientOptions(opts...)...); err != nil {
		return nil, err
	}
	if _, _, err := s.ProducerID(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// OnBrokerE2E is the client's hook for the end of each request.
func (s *session) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e kgo.BrokerE2E) {
	if e.Err() != nil && (key == kmsg.EndTxn.Int16() || key == kmsg.TxnOffsetCommit.Int16()) {
		s.strayed.Store(true)
	}
}

// isUnsafe reports whether the next transaction needs a new epoch. In the older protocol no
// broker can tell a late copy of a request from one of the next transaction.
func (s *session) isUnsafe() bool { return !s.v2 && s.strayed.Load() }

// produce waits for the records, which the client itself would go on sending after ctx ends.
func (s *session) produce(ctx context.Context, records []*kgo.Record) error {
	answers := make(chan error, len(records))
	for _, r := range records {
		s.Produce(ctx, r, func(_ *kgo.Record, err error) { answers <- err })
	}
	for range records {
		select {
		case err := <-answers:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// stageOffset puts a group's offset for partition 0 of a topic into the transaction. The
// client would do that only for a member of the group.
func (s *session) stageOffset(ctx context.Context, group string, t topic, offset int64) error {
	producer, epoch, err := s.ProducerID(ctx)
	if err != nil {
		return err
	}
	if !s.v2 {
		add := kmsg.AddOffsetsToTxnRequest{TransactionalID: s.id, ProducerID: producer, ProducerEpoch: epoch, Group: group}
		resp, err := add.RequestWith(ctx, s)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if err != nil {
			return err
		}
	}
	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Offset = offset
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = s.id, producer, epoch, group
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition}}}
	resp, err := req.RequestWith(ctx, s)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}
