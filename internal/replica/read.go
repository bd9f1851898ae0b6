package replica

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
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
	// AnyReplica lets a follower answer, with what it knows to be committed.
	AnyReplica bool
	// Uncommitted reads up to the end of the log.
	Uncommitted bool
	// ReadCommitted stops at the last stable offset, and lists the aborts.
	ReadCommitted bool
	// Rack is where the client is, if it says.
	Rack string
}

// ReadResult is what a fetch found. After an error its offsets are -1.
type ReadResult struct {
	Records                             log.Range // to be released
	HighWatermark, LastStable, LogStart ids.Offset
	// Aborts are the aborted transactions that overlap Records, under ReadCommitted.
	Aborts []producer.Abort
	// Diverging is set, with no records, if the client has read records that
	// this log does not have. It says up to where the two agree.
	Diverging *EpochEnd
	// More says that the next segment has records too, so waiting is no use.
	More bool
	// PreferredReplica is ids.NoNode, or else the follower that the client is to
	// read from instead. There are no records then.
	PreferredReplica ids.NodeID
	// Lull, unless it is 0, says that the reader has caught up, and would get this
	// result again until the partition changes. It is for WatchOnce.
	Lull uint64
}

var noResult = ReadResult{
	HighWatermark: ids.NoOffset, LastStable: ids.NoOffset, LogStart: ids.NoOffset, PreferredReplica: ids.NoNode,
}

// Read returns records below the watermark, unless req says otherwise.
func (p *Partition) Read(req ReadRequest) (ReadResult, error) {
	moment := p.moment() // first, so that no change falls between it and what is found
	r, err := p.serving(req.CurrentEpoch, req.AnyReplica)
	if err != nil {
		return noResult, err
	}
	result, err := p.read(&req, moment)
	if p.outlived(r) {
		result.Records.Release()
		return p.Read(req)
	}
	return result, err
}

// outlived reports whether the epoch of a role is over. The log may have been cut
// since, so what was found there does not count, and the new epoch has to answer.
func (p *Partition) outlived(r *role) bool { return p.role.Load().epoch != r.epoch }

func (p *Partition) read(req *ReadRequest, moment uint64) (ReadResult, error) {
	h := p.horizon()
	nearest, mayRedirect := p.nearestReplica(req)
	result := ReadResult{HighWatermark: h.watermark, LastStable: h.stable, LogStart: h.start, PreferredReplica: nearest}
	if result.PreferredReplica != ids.NoNode {
		return result, nil
	}

	if req.LastFetchedEpoch != ids.NoLeaderEpoch {
		end := p.log.EndOfEpochForConsumers(req.LastFetchedEpoch)
		if end == log.UnknownEpochEnd || req.Offset < h.start {
			return noResult, kerr.OffsetOutOfRange
		}
		if end.Epoch < req.LastFetchedEpoch || end.End < req.Offset {
			result.Diverging = new(end)
			return result, nil
		}
	}

	got, err := p.readRecords(req, h)
	if err != nil {
		return noResult, err
	}
	result.Records, result.Aborts, result.More = got.Records, got.Aborts, got.More
	// Neither the end of the log nor a follower's progress is a change that is watched.
	caughtUp := req.Offset == h.watermark || req.ReadCommitted && req.Offset == h.stable
	if caughtUp && !req.Uncommitted && !mayRedirect {
		result.Lull = moment
	}
	return result, nil
}

func (p *Partition) readRecords(req *ReadRequest, h horizon) (got log.Committed, err error) {
	var limit log.Mark
	switch {
	case req.Uncommitted:
		limit = p.log.End()
	case req.ReadCommitted:
		return p.log.ReadCommitted(req.Offset, h.stable, req.MaxBytes, req.AtLeastOne)
	default:
		if limit, err = p.committedFrom(req.Offset, h); err != nil {
			return got, err
		}
	}
	got.Records, got.More, err = p.log.Read(req.Offset, limit, req.MaxBytes, req.AtLeastOne)
	return got, err
}

// nearestReplica returns the follower in the client's rack that a leader in
// another rack sends it to, or ids.NoNode. It reports whether this is such a leader.
func (p *Partition) nearestReplica(req *ReadRequest) (_ ids.NodeID, mayRedirect bool) {
	if req.Rack == "" || req.Uncommitted || !p.m.opts.Settings.Replication.RackAwareReads {
		return ids.NoNode, false
	}
	image := p.m.image.Load()
	if image == nil {
		return ids.NoNode, true
	}
	inRack := func(node ids.NodeID) bool {
		b := image.Broker(node)
		return b != nil && b.Rack == req.Rack
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lead == nil || inRack(p.m.opts.NodeID) {
		return ids.NoNode, false
	}
	return p.lead.books.Reader(req.Offset, inRack), true
}

// Beyond reports whether a reader has come to an offset or an epoch that is yet to come here.
func (p *Partition) Beyond(offset ids.Offset, epoch ids.LeaderEpoch) bool {
	return offset > p.log.End().Offset || epoch > p.role.Load().epoch
}

// EndOfEpoch returns the end of the largest epoch that is not above asked.
func (p *Partition) EndOfEpoch(current, asked ids.LeaderEpoch) (EpochEnd, error) {
	r, err := p.leading(current)
	if err != nil {
		return log.UnknownEpochEnd, err
	}
	end := p.log.EndOfEpochForConsumers(asked)
	if p.outlived(r) {
		return p.EndOfEpoch(current, asked)
	}
	return end, nil
}
