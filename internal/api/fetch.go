package api

import (
	"errors"
	"hash/maphash"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/api/fetchsession"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/wire"
)

// maxFetchBytes caps fetch.max.bytes, so that a reply's size fits its frame.
const maxFetchBytes = 1 << 30

// The isolation levels of Fetch and ListOffsets.
const (
	readUncommitted = 0
	readCommitted   = 1
)

// The replica ids that are neither a node's nor a plain consumer's -1.
const (
	// debuggingReplica may ask a follower for offsets. It fetches as a consumer.
	debuggingReplica = -2
	// futureReplica, in Kafka a copy on its way to another directory, fetches from
	// any replica and up to the end of its log.
	futureReplica = -3
)

// followerReadsFrom is the first version of Fetch that a follower answers.
const followerReadsFrom = 11

func fetchHandler() handler {
	return handler{serve: (*Service).fetch, overhead: kmsgOverhead}
}

// fetch reads what there is. If that is too little, the Reply waits for more.
func (s *Service) fetch(r *Request, body []byte) (Reply, error) {
	req, err := decode[*kmsg.FetchRequest](r.Version, body)
	if err != nil {
		return nil, err
	}
	image := s.Member.Image()
	nameOf := func(id ids.TopicID) string {
		if topic := image.TopicByID(id); topic != nil {
			return topic.Name
		}
		return ""
	}
	who, meter := readerOf(req), r.meter
	asked := sessionRequest(req, nameOf)
	asked.View = view{who.id, maphash.String(s.seed, who.rack), who.anyReplica, req.IsolationLevel, r.Caller, s.aclEditions.of(image.ACLs())}
	session, err := s.sessions.Begin(asked, nameOf, s.Now())
	if err != nil {
		return refuseFetch(r, wire.FetchResponse{ErrorCode: reject.Code(err)}), nil
	}

	if meter != nil && who.isFollower() && r.Allowed(auth.ClusterAction, auth.TheCluster()) {
		meter = nil
		r.waiveTime()
	}
	maxBytes := min(int(req.MaxBytes), s.Settings.FetchMaxBytes, maxFetchBytes, meter.MaxFetch())
	f := &fetchReply{
		service:       s,
		correlationID: r.correlationID,
		version:       r.Version,
		receipt:       r.receipt,
		meter:         meter,
		mute:          r.mute,
		reader:        who,
		minBytes:      min(int(req.MinBytes), maxBytes),
		maxBytes:      maxBytes,
		maxWait:       min(time.Duration(req.MaxWaitMillis)*time.Millisecond, s.longestWait()),
		session:       session,
	}
	f.screen(r, image)
	if len(f.ranges) > 0 && req.IsolationLevel != readUncommitted && req.IsolationLevel != readCommitted {
		return refuseFetch(r, unknownIsolation(req)), nil
	}
	f.ready = (f.read() || f.maxWait <= 0) && !f.overtaken
	r.chargeTime()
	if f.throttle = r.Throttle; f.throttle > 0 {
		f.ready = true // there is no point in waiting for records that will be withheld
	}
	return f, nil
}

// view is what decides the outcome of a read, besides the partition and what is asked of it.
// A session keeps it, so it holds nothing whose size the client chooses.
type view struct {
	replica    ids.NodeID
	rackHash   uint64
	anyReplica bool
	isolation  int8
	caller     auth.Caller
	aclEdition uint64
}

// reader is who fetches, and what that lets it see.
type reader struct {
	id   ids.NodeID // negative unless it claims to be a follower
	rack string

	anyReplica, uncommitted, readCommitted bool
}

func readerOf(req *kmsg.FetchRequest) reader {
	who := reader{id: ids.NodeID(req.ReplicaID)}
	if req.Version >= 15 {
		who.id = ids.NodeID(req.ReplicaState.ID)
	}
	switch {
	case who.isFollower():
		who.uncommitted = true
	case who.id == futureReplica:
		who.rack, who.anyReplica, who.uncommitted = req.Rack, true, true
	default:
		who.rack, who.anyReplica = req.Rack, req.Version >= followerReadsFrom
		who.readCommitted = req.IsolationLevel == readCommitted
	}
	return who
}

// isFollower goes by the request's word. Our own followers do not use Fetch, so this
// is a tool, and where it reads says nothing about any replica.
func (r *reader) isFollower() bool { return r.id >= 0 }

func sessionRequest(req *kmsg.FetchRequest, nameOf func(ids.TopicID) string) fetchsession.Request {
	out := fetchsession.Request{SessionID: req.SessionID, Epoch: req.SessionEpoch, TopicIDs: wire.UsesTopicIDs(req.Version)}
	partitions := 0
	for _, t := range req.Topics {
		partitions += len(t.Partitions)
	}
	out.Wants = make([]fetchsession.Want, 0, partitions)
	for _, t := range req.Topics {
		topic, name := wire.Topic{Name: t.Topic, ID: t.TopicID}, t.Topic
		if out.TopicIDs {
			name = nameOf(topic.ID)
		}
		for _, p := range t.Partitions {
			out.Wants = append(out.Wants, fetchsession.Want{
				Key:      fetchsession.Key{Topic: topic, Index: p.Partition},
				Name:     name,
				Offset:   ids.Offset(p.FetchOffset),
				MaxBytes: p.PartitionMaxBytes,
				// Any negative epoch means none.
				CurrentEpoch:     max(ids.LeaderEpoch(p.CurrentLeaderEpoch), ids.NoLeaderEpoch),
				LastFetchedEpoch: max(ids.LeaderEpoch(p.LastFetchedEpoch), ids.NoLeaderEpoch),
			})
		}
	}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			out.Forgotten = append(out.Forgotten, fetchsession.Key{Topic: wire.Topic{Name: t.Topic, ID: t.TopicID}, Index: index})
		}
	}
	return out
}

// screen answers for the partitions that do not exist or may not be read, and
// moves them behind the others. Unlike a failed read, they do not end the wait.
func (f *fetchReply) screen(r *Request, image *metadata.Image) {
	type refusal struct {
		want fetchsession.Want
		code int16
	}
	var (
		unknownIDs, others []refusal // Kafka lists them in this order
		topic              *metadata.Topic
		topicErr           error
		name               string
	)
	wants := f.session.Wants[:0]
	for i, want := range f.session.Wants {
		if i == 0 || want.Name != name {
			name = want.Name
			topic, topicErr = f.findTopic(r, image, name)
		}
		switch {
		case errors.Is(topicErr, kerr.UnknownTopicID):
			unknownIDs = append(unknownIDs, refusal{want, kerr.UnknownTopicID.Code})
		case topicErr != nil:
			others = append(others, refusal{want, reject.Code(topicErr)})
		case want.Index < 0 || want.Index >= topic.NumPartitions():
			others = append(others, refusal{want, kerr.UnknownTopicOrPartition.Code})
		default:
			wants = append(wants, want)
		}
	}
	f.ranges = make([]log.Range, len(wants))
	f.results = make([]wire.FetchResult, len(wants), len(f.session.Wants))
	for _, refused := range append(unknownIDs, others...) {
		wants = append(wants, refused.want)
		f.results = append(f.results, unreadFetch(refused.want.Key, refused.code))
	}
	f.session.Wants = wants
}

func (f *fetchReply) findTopic(r *Request, image *metadata.Image, name string) (*metadata.Topic, error) {
	switch {
	case f.isFollower() && r.Require(auth.ClusterAction, auth.TheCluster()) != nil:
		return nil, kerr.TopicAuthorizationFailed
	case name == "" && wire.UsesTopicIDs(r.Version):
		return nil, kerr.UnknownTopicID
	case !f.isFollower():
		if err := r.Authorize(name); err != nil {
			return nil, err
		}
	}
	if topic := image.Topic(name); topic != nil {
		return topic, nil
	}
	return nil, kerr.UnknownTopicOrPartition
}

// failedFetch is the result of a read that failed.
func failedFetch(key fetchsession.Key, code int16) wire.FetchResult {
	return wire.FetchResult{
		Topic: key.Topic, Index: key.Index, ErrorCode: code,
		HighWatermark: ids.NoOffset, LastStable: ids.NoOffset, LogStart: ids.NoOffset,
	}
}

// unreadFetch is the result for a partition that was refused without a read, to
// which Kafka gives an empty list of aborted transactions and not a null one.
func unreadFetch(key fetchsession.Key, code int16) wire.FetchResult {
	result := failedFetch(key, code)
	result.ListsAborted = true
	return result
}

// unknownIsolation is Kafka's answer to an isolation level that does not exist.
// Versions that may lack the request's own error field get it in each partition.
func unknownIsolation(req *kmsg.FetchRequest) wire.FetchResponse {
	resp := wire.FetchResponse{ErrorCode: kerr.UnknownServerError.Code, SessionID: req.SessionID}
	if wire.UsesTopicIDs(req.Version) {
		return resp
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			key := fetchsession.Key{Topic: wire.Topic{Name: t.Topic}, Index: p.Partition}
			resp.Partitions = append(resp.Partitions, unreadFetch(key, resp.ErrorCode))
		}
	}
	return resp
}

// refuseFetch makes a Reply of a response with no records.
func refuseFetch(r *Request, resp wire.FetchResponse) Reply {
	var out wire.Replies
	r.chargeTime()
	resp.ThrottleMillis = r.throttleMillis()
	r.answered(firstFetchError(&resp))
	out.AppendFetch(r.correlationID, r.Version, &resp)
	return encoded(out.Bytes)
}
