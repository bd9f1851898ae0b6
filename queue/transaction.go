package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactor writes outputs and commits marks in one transaction.
//
// Lanes keep their outputs until they are committed, so a transaction that fails is simply
// made again, and no handler runs twice for it. Every failure has one cure: a new client
// with the same id, whose start ends the old one's transaction, one way or the other.
type transactor struct {
	id     string
	client *writer
	// unsettled says that a transaction may be open, and doubtful what it may have committed.
	unsettled bool
	doubtful  []progress
}

// commit leaves it to recover to say what became of work, if that is not known.
func (t *transactor) commit(ctx context.Context, c *Consumer, work []progress) error {
	err := t.open(ctx, c)
	if err == nil {
		t.unsettled = true
		err = t.transact(ctx, c, work)
	}
	for _, p := range work {
		p.settle(err)
	}
	if err == nil {
		t.unsettled, t.doubtful = false, nil
		if t.client != nil && t.client.unanswered.Load() {
			t.close()
		}
		return nil
	}
	t.close()
	// Readers of the outputs wait for as long as the transaction is open.
	_ = t.recover(ctx, c) // the next commit tries again
	return err
}

func (t *transactor) open(ctx context.Context, c *Consumer) error {
	if t.client != nil {
		return nil
	}
	t.id = cmp.Or(t.id, c.config.TransactionalIDPrefix+"-"+cmp.Or(c.config.InstanceID, rand.Text()))
	w, err := newWriter(c, t.id)
	if err != nil {
		return Permanent(err)
	}
	t.client = w
	if _, _, err = t.client.ProducerID(ctx); err != nil {
		t.close()
	}
	return err
}

func (t *transactor) close() {
	if t.client != nil {
		t.client.close()
		t.client = nil
	}
}

func (t *transactor) transact(ctx context.Context, c *Consumer, work []progress) error {
	// A batch that is on its way is given up only with its client.
	stop := context.AfterFunc(ctx, t.client.close)
	defer func() {
		if !stop() {
			t.close()
		}
	}()
	if err := t.client.BeginTransaction(); err != nil {
		return err
	}
	if err := t.write(ctx, c, work); err != nil {
		return err
	}
	if err := t.stageOffsets(ctx, c, work); err != nil {
		return err
	}
	// Offsets are staged by name. A topic that is deleted after this takes them with it.
	lanes := make([]*lane, len(work))
	for i, p := range work {
		lanes[i] = p.lane
	}
	if err := c.checkTopics(ctx, lanes); err != nil {
		return err
	}
	t.doubtful = work
	err := t.client.EndTransaction(ctx, kgo.TryCommit)
	if err != nil || slices.ContainsFunc(work, func(p progress) bool { return len(p.outputs) > 0 }) {
		return err
	}
	return t.client.commitOffsetsAlone(ctx)
}

func (t *transactor) write(ctx context.Context, c *Consumer, work []progress) (err error) {
	var records []*kgo.Record
	for _, p := range work {
		for _, r := range p.outputs {
			records = append(records, new(*r)) // the client writes to those that it is given
		}
	}
	for _, result := range t.client.ProduceSync(ctx, records...) {
		topic := c.telemetry.topic(c.config.unqualify(result.Record.Topic))
		if topic.sent(result.Err); isUnwritable(result.Err) {
			return Permanent(produceError(recordOf(result.Record, topic.name), result.Err))
		}
		err = cmp.Or(err, result.Err)
	}
	return err
}

// stageOffsets makes the marks part of the transaction. The group refuses them from a
// member that no longer owns their partitions.
func (t *transactor) stageOffsets(ctx context.Context, c *Consumer, work []progress) error {
	id, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	if err := t.client.addGroup(ctx, c.config.Group); err != nil {
		return err
	}

	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = t.id, id, epoch, c.config.Group
	req.MemberID, req.Generation = c.client.GroupMetadata()
	if c.config.InstanceID != "" {
		req.InstanceID = &c.config.InstanceID
	}
	if err := checkOwned(work); err != nil {
		return err
	}
	// A broker checks no membership that is not stated.
	if req.MemberID == "" || req.Generation <= 0 {
		return errRebalancing
	}
	req.Topics = stagedTopics(work)
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

func stagedTopics(work []progress) (topics []kmsg.TxnOffsetCommitRequestTopic) {
	partitions := make(map[string][]kmsg.TxnOffsetCommitRequestTopicPartition)
	for _, p := range work {
		staged := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		staged.Partition, staged.Offset, staged.LeaderEpoch = p.lane.id.index, p.mark.Offset, p.mark.Epoch
		partitions[p.lane.id.topic] = append(partitions[p.lane.id.topic], staged)
	}
	for name, staged := range partitions {
		topic := kmsg.NewTxnOffsetCommitRequestTopic()
		topic.Topic, topic.Partitions = name, staged
		topics = append(topics, topic)
	}
	return topics
}

// recover ends a transaction that has failed, and learns from the group's offsets whether
// it was committed after all. Nothing else may be committed before that is known.
func (t *transactor) recover(ctx context.Context, c *Consumer) error {
	if !t.unsettled {
		return nil
	}
	if err := t.open(ctx, c); err != nil {
		return err
	}
	if len(t.doubtful) > 0 {
		offsets, err := t.client.committedOffsets(ctx, c.config.Group, t.doubtful)
		if err != nil {
			return fmt.Errorf("the outcome of a transaction is not known yet: %w", err)
		}
		for _, p := range t.doubtful {
			if offset, ok := offsets[p.lane.id]; ok && offset == p.mark.Offset {
				p.settle(nil)
			}
		}
	}
	t.unsettled, t.doubtful = false, nil
	return nil
}

// committedOffsets returns a group's offsets for some lanes, once no transaction can change them.
func (c *client) committedOffsets(ctx context.Context, group string, work []progress) (map[partition]int64, error) {
	partitions := make([]partition, len(work))
	for i, p := range work {
		partitions[i] = p.lane.id
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group, req.RequireStable = group, true
	for topic, indexes := range byTopic(partitions) {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: indexes})
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	err, offsets := kerr.ErrorForCode(resp.ErrorCode), make(map[partition]int64)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			offsets[partition{t.Topic, p.Partition}], err = p.Offset, cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if err == nil && len(offsets) < len(partitions) {
		err = fmt.Errorf("the broker has given the offsets of %d partitions out of %d", len(offsets), len(partitions))
	}
	return offsets, err
}
