package replica

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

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
	// Uncommitted looks past the high watermark too.
	Uncommitted bool
	// ReadCommitted looks only below the last stable offset.
	ReadCommitted bool
	// AnyReplica lets a follower answer.
	AnyReplica bool
}

// FoundOffset answers an OffsetQuery. All of it is -1 if there is no such record.
type FoundOffset = log.Found

// ListOffset looks among the committed records, unless q says otherwise.
func (p *Partition) ListOffset(q OffsetQuery) (FoundOffset, error) {
	r, err := p.serving(q.CurrentEpoch, q.AnyReplica)
	if err != nil {
		return log.NotFound, err
	}
	h := p.horizon()
	end := h.watermark
	if q.ReadCommitted {
		end = h.stable
	}
	// The last leader may have shown clients more than this one knows to be
	// committed, and an answer that depends on the watermark must not go back.
	var unsure error
	if q.Uncommitted {
		end = p.log.End().Offset
	} else if h.watermark < r.epochStart {
		unsure = kerr.OffsetNotAvailable
	}
	var found FoundOffset
	switch q.Timestamp {
	case Latest:
		if unsure != nil {
			return log.NotFound, unsure
		}
		return FoundOffset{Offset: end, Timestamp: ids.NoTimestamp, Epoch: r.epoch}, nil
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
	if err != nil || found == log.NotFound || found.Offset >= end {
		return log.NotFound, cmp.Or(err, unsure)
	}
	return found, nil
}
