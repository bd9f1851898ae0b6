package api

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The first versions of OffsetFetch that have these.
const (
	fetchHasGroupError = 2
	fetchHasManyGroups = 8
)

// maxOffsetMetadataBytes bounds those in one reply, since a few bytes of request can ask
// for them again and again.
const maxOffsetMetadataBytes = 256 << 20

func (s *Service) offsetFetch(r *Request, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if r.Version >= fetchHasManyGroups {
		return &kmsg.OffsetFetchResponse{Groups: s.fetchGroupOffsets(r, req.Groups, req.RequireStable)}
	}
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = req.Group
	if req.Topics != nil {
		asked.Topics = make([]offsets.Query, len(req.Topics))
	}
	for i, topic := range req.Topics {
		asked.Topics[i] = offsets.Query{Topic: topic.Topic, Partitions: topic.Partitions}
	}

	answer := s.fetchGroupOffsets(r, []kmsg.OffsetFetchRequestGroup{asked}, req.RequireStable)[0]
	if answer.ErrorCode != 0 && r.Version < fetchHasGroupError {
		for _, topic := range asked.Topics {
			answer.Topics = append(answer.Topics, offsets.Blank(topic, answer.ErrorCode))
		}
	}
	resp := &kmsg.OffsetFetchResponse{ErrorCode: answer.ErrorCode}
	for _, topic := range answer.Topics {
		partitions := make([]kmsg.OffsetFetchResponseTopicPartition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			partitions[i] = kmsg.OffsetFetchResponseTopicPartition(p)
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetFetchResponseTopic{Topic: topic.Topic, Partitions: partitions})
	}
	return resp
}

// offsetLookup is one group's part in a request.
type offsetLookup struct {
	reply   *coordinator.Reply[[]offsets.TopicOffsets]
	refused []offsets.TopicOffsets // the topics that the coordinator is not asked about
}

// fetchGroupOffsets asks every group before it waits for any.
func (s *Service) fetchGroupOffsets(r *Request, groups []kmsg.OffsetFetchRequestGroup, stable bool) []kmsg.OffsetFetchResponseGroup {
	lookups := make([]offsetLookup, len(groups))
	var listed repeats[string]
	for i, asked := range groups {
		err := r.Authorize(asked.Group)
		if err == nil && asked.Topics == nil {
			if listed.tooMany(asked.Group) {
				err = kerr.InvalidRequest
			}
			listed.note(asked.Group)
		}
		if err != nil {
			lookups[i].reply = coordinator.Refused[[]offsets.TopicOffsets](err)
		} else {
			lookups[i] = s.lookUpOffsets(r, asked, stable)
		}
	}

	answers := make([]kmsg.OffsetFetchResponseGroup, len(groups))
	room := maxOffsetMetadataBytes
	for i, lookup := range lookups {
		topics, err := lookup.wait(r)
		if size := metadataBytes(topics); size > room {
			topics, err = nil, kerr.InvalidRequest
		} else {
			room -= size
		}
		answers[i] = kmsg.OffsetFetchResponseGroup{Group: groups[i].Group, Topics: topics, ErrorCode: reject.Code(err)}
	}
	return answers
}

func (s *Service) lookUpOffsets(r *Request, asked kmsg.OffsetFetchRequestGroup, stable bool) (lookup offsetLookup) {
	query := group.OffsetQuery{Group: asked.Group, MemberID: asked.MemberID, MemberEpoch: asked.MemberEpoch, RequireStable: stable}
	// A consumer that resumed from a replaced coordinator's offsets would process again
	// what a transaction has committed, and no fencing would notice.
	query.Confirm = stable && !s.Member.InTouch()
	if asked.Topics != nil {
		query.Topics = make([]offsets.Query, 0, len(asked.Topics))
	}
	image := s.Member.Image()
	for _, q := range asked.Topics {
		if r.Version >= offsetsByTopicID {
			topic := image.TopicByID(q.TopicID)
			if topic == nil {
				lookup.refused = append(lookup.refused, offsets.Blank(q, kerr.UnknownTopicID.Code))
				continue
			}
			q.Topic = topic.Name
		}
		if r.Require(auth.Describe, auth.Topic.Named(q.Topic)) == nil {
			query.Topics = append(query.Topics, q)
		} else {
			lookup.refused = append(lookup.refused, offsets.Blank(q, kerr.TopicAuthorizationFailed.Code))
		}
	}
	lookup.reply = s.Groups.FetchOffsets(query)
	return lookup
}

func (l offsetLookup) wait(r *Request) ([]offsets.TopicOffsets, error) {
	topics, err := l.reply.Wait(r.Context)
	if errors.Is(err, kerr.CoordinatorNotAvailable) {
		return nil, kerr.NotCoordinator // Java's consumer before 3.9 gives up on the other
	} else if err != nil {
		return nil, err
	}
	// A listing of all offsets leaves out what the client may not know of.
	topics = slices.DeleteFunc(topics, func(t offsets.TopicOffsets) bool { return !r.Allowed(auth.Describe, auth.Topic.Named(t.Topic)) })
	return append(topics, l.refused...), nil
}

func metadataBytes(topics []offsets.TopicOffsets) (n int) {
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			n += len(*p.Metadata)
		}
	}
	return n
}
