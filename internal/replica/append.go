package replica

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// allReplicas is the acks of a producer that waits for the commit.
const allReplicas = -1

// Appended is the outcome of an append. After an error, BaseOffset and
// LogAppendTime are -1, and so is LogStart where Kafka does not give it.
type Appended struct {
	BaseOffset    ids.Offset
	LogStart      ids.Offset
	LogAppendTime int64
	Commit        Commit
}

// Append validates a producer's batch, which has passed batch.CheckFraming, and
// writes it. It changes records in place and does not keep them. A duplicate
// gets the outcome of its original, and waits for the same commit. A batch that
// would open a transaction needs a live Guard, or gets producer.ErrUnverified.
func (p *Partition) Append(records []byte, acks int16, allowance *batch.Allowance, g producer.Guard) (Appended, error) {
	r, err := p.leading(ids.NoLeaderEpoch)
	if err != nil {
		return p.refused(err)
	}
	if acks == allReplicas && r.belowMinISR {
		return p.refused(kerr.NotEnoughReplicas)
	}
	nowMs := p.m.opts.Now().UnixMilli()
	b, err := batch.Admit(records, &r.rules.batches, nowMs, allowance)
	if err != nil {
		return p.refused(err)
	}
	at, err := p.log.Append(b, producer.Claim{Guard: g}, r.epoch, r.rules.settings, nowMs)
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		p.m.opts.Logger.Debug("refused a batch that is out of sequence", "partition", p.ID().String(), "error", err)
	}
	if err != nil {
		return p.refused(err)
	}
	p.offer()

	a := Appended{BaseOffset: at.Base, LogStart: at.LogStart, LogAppendTime: ids.NoTimestamp}
	// Kafka gives a duplicate its original's timestamp whatever the topic's type.
	if r.rules.settings.LogAppendTime || at.Duplicate {
		a.LogAppendTime = at.MaxTimestamp
	}
	if acks != 0 {
		// A node that is out of touch may have been replaced, and what it alone
		// has would then be lost.
		local := acks != allReplicas && (!r.replicated() || p.m.opts.Cluster.InTouch())
		a.Commit = Commit{partition: p, epoch: r.epoch, offset: at.Next, local: local}
	}
	return a, nil
}

// refused returns the outcome of a failed append. The start of the log helps a
// producer to make sense of what was wrong with its records or its sequence.
func (p *Partition) refused(err error) (Appended, error) {
	a := Appended{BaseOffset: ids.NoOffset, LogStart: ids.NoOffset, LogAppendTime: ids.NoTimestamp}
	code, _ := errors.AsType[*kerr.Error](err)
	switch code {
	case kerr.NotLeaderForPartition, kerr.KafkaStorageError, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.CorruptMessage:
	default:
		a.LogStart = p.log.Start()
	}
	return a, err
}
