package replica

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/producer"
)

// scanBytes is how much of a log a Scan reads at a time, unless a batch is larger.
const scanBytes = 256 << 10

// Tenure is this node's leadership of a partition during one epoch. It is how a
// coordinator uses its log: once the epoch is over nothing more can be written
// through it, so state that was loaded under one leader never adds to the log of
// another. Tenures are comparable.
type Tenure struct {
	partition *Partition
	epoch     ids.LeaderEpoch
}

// Tenure returns the present tenure, if this node leads a partition.
func (m *Manager) Tenure(id ids.TopicID, index int32) (Tenure, bool) {
	p, err := m.PartitionByID(id, index)
	if err != nil {
		return Tenure{}, false
	}
	r, err := p.leading(ids.NoLeaderEpoch)
	return Tenure{partition: p, epoch: r.epoch}, err == nil
}

// ID returns which partition this is.
func (t Tenure) ID() ids.Partition { return t.partition.ID() }

// Epoch returns the leader epoch, which is higher for each later tenure on any node.
func (t Tenure) Epoch() ids.LeaderEpoch { return t.epoch }

// MaxBatchBytes returns the size of the largest batch that the log takes.
func (t Tenure) MaxBatchBytes() int {
	settings := t.partition.Config()
	return int(min(int64(settings.MaxMessageBytes), settings.SegmentBytes))
}

// HasRoom reports whether the disk has space for the largest batch. It costs a
// system call.
func (t Tenure) HasRoom() bool {
	space, err := t.partition.log.Dir().Space()
	return err == nil && space.Usable >= int64(t.MaxBatchBytes())
}

// Writable returns why a batch that is appended now could not be committed, or nil.
func (t Tenure) Writable() error {
	r, err := t.partition.leading(t.epoch)
	if err == nil && r.belowMinISR {
		return kerr.NotEnoughReplicas
	}
	return err
}

// Append writes a batch of the broker's own making, which is not validated. It
// changes b in place and does not keep it. A transactional one has sequence 0, is
// never a duplicate, and needs a live Guard to open a transaction.
func (t Tenure) Append(b batch.Batch, g producer.Guard) (Commit, error) {
	p := t.partition
	r, err := p.leading(t.epoch)
	if err != nil {
		return Commit{}, err
	}
	at, err := p.log.Append(b, producer.Claim{Guard: g, Unsequenced: true}, t.epoch, r.rules.settings, b.MaxTimestamp())
	if err != nil {
		return Commit{}, err
	}
	p.offer()
	return Commit{partition: p, epoch: t.epoch, offset: at.Next}, nil
}

// Guard is Partition.Guard for a batch that is to be given to Append.
func (t Tenure) Guard(by ids.Producer, v2 bool) (g producer.Guard, needed bool, err error) {
	return t.partition.guard(t.epoch, producer.Applicant{Producer: by, V2: v2})
}

// AppendMarker is Partition.AppendMarker within the tenure.
func (t Tenure) AppendMarker(e producer.Ending) (Commit, error) {
	return t.partition.AppendMarker(t.epoch, e)
}

// End returns the Commit of all that the log holds, which leaves out what it has lost.
func (t Tenure) End() Commit {
	p := t.partition
	end, lostBefore := p.log.End().Offset, t.LostBefore()
	for 0 < end && end <= lostBefore && p.log.InHole(end-1) {
		end--
	}
	return Commit{partition: p, epoch: t.epoch, offset: end}
}

// LostBefore rises when records are lost before their commit, as for ErrLost.
func (t Tenure) LostBefore() ids.Offset { return ids.Offset(t.partition.lostBefore.Load()) }

// Empty reports whether the log has no record, committed or not.
func (t Tenure) Empty() bool { return t.partition.log.Start() == t.partition.log.End().Offset }

// Scan verifies each committed batch and lends it to visit, oldest first.
// Compaction may have left gaps between the batches, and some of them empty.
func (t Tenure) Scan(ctx context.Context, visit func(batch.Batch) error) error {
	p := t.partition
	h := p.horizon()
	next := h.start
	end, err := p.committedFrom(next, h)
	if err != nil {
		return err
	}
	var buf []byte
	for next < end.Offset {
		if err := ctx.Err(); err != nil {
			return err
		}
		run, err := p.log.ReadSound(&buf, next, end, scanBytes)
		if err != nil || len(run) == 0 {
			return err
		}
		for b := range run.Batches() {
			if err := visit(b); err != nil {
				return err
			}
			next = b.NextOffset()
		}
	}
	return nil
}
