package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/api/fetchsession"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/producer"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	// fetchEntrySize is roughly what one partition of a Fetch takes in memory.
	fetchEntrySize = 376

	// These are roughly what a reply takes on the wire, besides its records.
	fetchHeaderSize    = 20
	fetchPartitionSize = 50
)

// fetchReply is a Fetch from its first read until it is answered.
type fetchReply struct {
	service       *Service
	correlationID int32
	version       int16
	receipt

	meter    *quota.Meter
	mute     *mute
	throttle time.Duration // if it is set, the reply is empty

	reader
	minBytes, maxBytes int
	maxWait            time.Duration

	// results has an element for each of session.Wants. The partitions to be
	// read come first, and have one in ranges too, which their Records point to.
	session fetchsession.Fetch
	results []wire.FetchResult
	ranges  []log.Range
	ready   bool

	// overtaken says that a result stands in for one that has to wait for catchUp.
	overtaken bool
	catchUp   catchUp
}

func (f *fetchReply) Ready() bool { return f.ready }

func (f *fetchReply) Size() int {
	size := len(f.rack) + len(f.results)*fetchEntrySize
	for _, refused := range f.results[len(f.ranges):] {
		size += len(refused.Topic.Name) // it can be any length
	}
	return size
}

func (f *fetchReply) AppendTo(ctx context.Context, out *wire.Replies) {
	if !f.ready {
		f.poll(ctx)
	}
	if f.throttle == 0 && f.meter.Limits(quota.FetchedBytes) {
		f.throttle = f.meter.Fetch(f.chargedSize())
	}
	if f.throttle > 0 {
		f.withhold(out)
		return
	}
	for i := range f.ranges {
		if n := f.ranges[i].Len(); n > 0 {
			f.service.Traffic.Read(f.session.Wants[i].Name, n)
		}
	}
	resp := f.service.sessions.End(f.session, f.results, f.service.Now())
	if resp.SessionID != 0 {
		f.service.sweepSessionsLater()
	}
	if resp.ErrorCode != 0 {
		f.release()
	}
	for i := range resp.Partitions {
		result := &resp.Partitions[i]
		switch code := result.ErrorCode; {
		case f.version <= 5 && code == kerr.KafkaStorageError.Code:
			result.ErrorCode = kerr.NotLeaderForPartition.Code // which such clients know to retry
		case f.version >= 16 && (code == kerr.NotLeaderForPartition.Code || code == kerr.FencedLeaderEpoch.Code):
			result.Leader = f.service.leaderHint(result.Topic, result.Index, f.conn.Listener, &resp.Endpoints)
		}
	}
	if f.isFollower() {
		resp.Endpoints = nil // as in Kafka, whose replicas know them
	}
	f.answered(firstFetchError(&resp))
	out.AppendFetch(f.correlationID, f.version, &resp)
}

func firstFetchError(resp *wire.FetchResponse) int16 {
	code := resp.ErrorCode
	for i := 0; code == 0 && i < len(resp.Partitions); i++ {
		code = resp.Partitions[i].ErrorCode
	}
	return code
}

// chargedSize is about the size of the reply, less the partitions that have no records,
// which a session leaves out.
func (f *fetchReply) chargedSize() int {
	size := fetchHeaderSize
	for i := range f.ranges {
		if n := f.ranges[i].Len(); n > 0 {
			size += fetchPartitionSize + n
		}
	}
	return size
}

// withhold answers a client that is over a quota with no partitions at all.
func (f *fetchReply) withhold(out *wire.Replies) {
	f.release()
	f.mute.extend(f.throttle)
	resp := f.service.sessions.Withhold(f.session)
	resp.ThrottleMillis = int32(f.throttle.Milliseconds())
	f.answered(resp.ErrorCode)
	out.AppendFetch(f.correlationID, f.version, &resp)
}

// read replaces the results, and reports whether they are worth sending.
func (f *fetchReply) read() bool {
	f.release()
	urgent := len(f.ranges) == 0 && !f.session.Dozing
	room, taken, available := f.maxBytes, 0, 0
	for i := range f.ranges {
		want := &f.session.Wants[i]
		limit := min(int(want.MaxBytes), room)
		// The first records found are sent whatever the limits, or a large batch
		// would stop its consumer for good.
		got, err := f.readPartition(want, limit, taken == 0)
		if err != nil {
			f.results[i], urgent = failedFetch(want.Key, reject.Code(err)), true
			continue
		}
		n := got.Records.Len()
		room, taken, available = max(room-n, 0), taken+n, available+n
		redirected := got.PreferredReplica != ids.NoNode
		urgent = urgent || got.More || got.Diverging != nil || redirected

		// A batch that did not fit shows that there was enough to fill the room.
		withheld := n == 0 && limit > 0 && want.Offset < f.visibleEnd(&got)
		if withheld {
			available += limit
		}
		f.results[i] = wire.FetchResult{
			Topic: want.Topic, Index: want.Index,
			HighWatermark: got.HighWatermark, LastStable: got.LastStable, LogStart: got.LogStart,
			ListsAborted: f.readCommitted && !withheld && got.Diverging == nil && !redirected,
			Aborted:      abortedOf(got.Aborts),
		}
		if redirected {
			f.results[i].Preferred = new(got.PreferredReplica)
		}
		if got.Diverging != nil {
			f.results[i].Diverging = &wire.EpochEnd{Epoch: got.Diverging.Epoch, End: got.Diverging.End}
		}
		if n > 0 {
			f.ranges[i] = got.Records
			f.results[i].Records = &f.ranges[i]
		} else {
			got.Records.Release()
		}
	}
	return urgent || available >= f.minBytes
}

func abortedOf(aborts []producer.Abort) []wire.Aborted {
	list := make([]wire.Aborted, len(aborts))
	for i, a := range aborts {
		list[i] = wire.Aborted{Producer: a.Producer, First: a.First}
	}
	return list
}

func (f *fetchReply) visibleEnd(got *replica.ReadResult) ids.Offset {
	if f.readCommitted {
		return got.LastStable
	}
	return got.HighWatermark
}

func (f *fetchReply) readPartition(want *fetchsession.Want, limit int, atLeastOne bool) (replica.ReadResult, error) {
	want.Lull = fetchsession.Lull{}
	partition, err := f.partition(want)
	if err != nil {
		return replica.ReadResult{}, err
	}
	if f.isFollower() {
		if err := f.checkFollower(partition, want.CurrentEpoch); err != nil {
			return replica.ReadResult{}, err
		}
	}
	req := replica.ReadRequest{
		Offset:           want.Offset,
		MaxBytes:         max(limit, 0),
		AtLeastOne:       atLeastOne,
		CurrentEpoch:     want.CurrentEpoch,
		LastFetchedEpoch: want.LastFetchedEpoch,
		AnyReplica:       f.anyReplica,
		Uncommitted:      f.uncommitted,
		ReadCommitted:    f.readCommitted,
		Rack:             f.rack,
	}
	got, err := partition.Read(req)
	if errors.Is(err, kerr.OffsetOutOfRange) && !f.catchUp.done && partition.MayBeDeposed() && partition.Beyond(want.Offset, want.LastFetchedEpoch) {
		f.overtaken = true
		return got, kerr.NotLeaderForPartition
	}
	if got.Lull != 0 {
		want.Lull = fetchsession.Lull{Partition: partition, At: got.Lull}
	}
	if err == nil && got.PreferredReplica != ids.NoNode {
		view := clusterView{image: f.service.Member.Image(), listener: f.conn.Listener}
		if view.online(got.PreferredReplica) {
			return got, nil
		}
		req.Rack = "" // the client could not reach that replica
		got, err = partition.Read(req)
	}
	if err == nil && limit < 0 && got.Diverging == nil && want.Offset < f.visibleEnd(&got) {
		// Kafka has no code for a negative limit, and minds it only if there are records.
		got.Records.Release()
		return replica.ReadResult{}, kerr.UnknownServerError
	}
	return got, err
}

// partition goes by name even when there is an id, so that a session learns
// that its topic was deleted, or replaced by another of the same name.
func (f *fetchReply) partition(want *fetchsession.Want) (*replica.Partition, error) {
	partition, err := f.service.Replicas.Partition(want.Name, want.Index)
	if err == nil && wire.UsesTopicIDs(f.version) && partition.ID().TopicID != want.Topic.ID {
		return nil, kerr.InconsistentTopicID
	}
	return partition, err
}

// checkFollower refuses a replica id that is not one of this leader's followers. As
// in Kafka, the epoch and the leadership are judged first.
func (f *fetchReply) checkFollower(partition *replica.Partition, claimed ids.LeaderEpoch) error {
	self := f.service.Settings.NodeID
	switch leader, epoch := partition.Leader(); {
	case f.id != self && partition.HasReplica(f.id):
		return nil
	case claimed == ids.NoLeaderEpoch, claimed == epoch && leader != self:
		return kerr.NotLeaderForPartition
	case claimed < epoch:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// release lets go of the records that were read.
func (f *fetchReply) release() {
	for i := range f.ranges {
		f.ranges[i].Release()
	}
	clear(f.ranges)
}
