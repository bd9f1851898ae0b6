package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// EpochEnd says where a leader epoch's records end.
type EpochEnd = log.EpochEnd

// ReadRequest is a consumer's fetch from one partition.
type ReadRequest struct {
	Offset   ids.Offset
	MaxBytes int
	// AtLeastOne returns the first batch even if it exceeds MaxBytes.
	AtLeastOne bool
	// CurrentEpoch is the epoch that the client believes in, and
	// LastFetchedEpoch that of the record before Offset. Either may be absent.
	CurrentEpoch, LastFetchedEpoch ids.LeaderEpoch
}

// ReadResult is what a fetch found. After an error its offsets are -1.
type ReadResult struct {
	Records                             log.Range // to be released
	HighWatermark, LastStable, LogStart ids.Offset
	// Diverging is set, with no records, if the client has read records that
	// this log does not have. It says up to where the two agree.
	Diverging *EpochEnd
	// More says that the next segment has records too, so waiting is no use.
	More bool
}

var noResult = ReadResult{HighWatermark: ids.NoOffset, LastStable: ids.NoOffset, LogStart: ids.NoOffset}

// Read returns committed records. No transaction can be open, so the last stable
// offset is the watermark and both isolation levels see the same.
func (p *Partition) Read(req ReadRequest) (ReadResult, error) {
	if _, err := p.leading(req.CurrentEpoch); err != nil {
		return noResult, err
	}
	start, watermark := p.log.Start(), p.highWatermark()
	result := ReadResult{HighWatermark: watermark.Offset, LastStable: watermark.Offset, LogStart: start}

	if req.LastFetchedEpoch != ids.NoLeaderEpoch {
		end := p.log.EndOfEpoch(req.LastFetchedEpoch)
		if end == log.UnknownEpochEnd || req.Offset < start {
			return noResult, kerr.OffsetOutOfRange
		}
		if end.Epoch < req.LastFetchedEpoch || end.End < req.Offset {
			result.Diverging = new(end)
			return result, nil
		}
	}

	var err error
	if result.Records, result.More, err = p.log.Read(req.Offset, watermark, req.MaxBytes, req.AtLeastOne); err != nil {
		return noResult, err
	}
	return result, nil
}

// EndOfEpoch returns the end of the largest epoch that is not above asked.
func (p *Partition) EndOfEpoch(current, asked ids.LeaderEpoch) (EpochEnd, error) {
	if _, err := p.leading(current); err != nil {
		return log.UnknownEpochEnd, err
	}
	return p.log.EndOfEpoch(asked), nil
}
