package replica

import (
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// Timestamps that stand for a place in the log and not for a time.
const (
	Latest                int64 = -1
	Earliest              int64 = -2
	MaxTimestamp          int64 = -3
	EarliestLocal         int64 = -4
	LatestTiered          int64 = -5
	EarliestPendingUpload int64 = -6
)

// OffsetQuery asks for the first offset with at least a timestamp.
type OffsetQuery struct {
	Timestamp    int64
	CurrentEpoch ids.LeaderEpoch
}

// FoundOffset answers an OffsetQuery. All of it is -1 if there is no such record.
type FoundOffset = log.Found

// ListOffset looks among the committed records.
func (p *Partition) ListOffset(q OffsetQuery) (FoundOffset, error) {
	r, err := p.leading(q.CurrentEpoch)
	if err != nil {
		return log.NotFound, err
	}
	var found FoundOffset
	switch q.Timestamp {
	case Latest:
		return FoundOffset{Offset: p.highWatermark().Offset, Timestamp: ids.NoTimestamp, Epoch: r.epoch}, nil
	case Earliest, EarliestLocal:
		start := p.log.Start()
		return FoundOffset{Offset: start, Timestamp: ids.NoTimestamp, Epoch: p.log.EpochAt(start)}, nil
	case LatestTiered, EarliestPendingUpload:
		return log.NotFound, nil
	case MaxTimestamp:
		found, err = p.log.FindMaxTime()
	default:
		found, err = p.log.FindTime(q.Timestamp)
	}
	if err != nil || found.Offset >= p.highWatermark().Offset {
		return log.NotFound, err
	}
	return found, nil
}
