package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/offsets"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// offsetsByTopicID is the first version of OffsetCommit and of OffsetFetch that
// names topics by id.
const offsetsByTopicID = 10

func (s *Service) offsetCommit(r *Request, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	answers, positions := s.screenCommit(r, req.Topics, r.Version >= offsetsByTopicID, r.Authorize(req.Group))
	if len(positions) > 0 {
		answers.settle(s.Groups.CommitOffsets(&offsets.Commit{
			Group:       req.Group,
			By:          kind.Committer{MemberID: req.MemberID, InstanceID: req.InstanceID, Epoch: req.Generation, Version: r.Version},
			RetentionMs: req.RetentionTimeMillis,
			Partitions:  positions,
		}).Wait(r.Context))
	}
	return &kmsg.OffsetCommitResponse{Topics: answers}
}

// commitAnswers has a result for each partition of a commit.
type commitAnswers []kmsg.OffsetCommitResponseTopic

// screenCommit refuses the partitions that are unknown or forbidden, or all of them
// with denied. It returns the rest as positions, which are for the coordinator to judge.
func (s *Service) screenCommit(r *Request, topics []kmsg.OffsetCommitRequestTopic, byID bool, denied error) (answers commitAnswers, positions []offsets.Position) {
	answers = make(commitAnswers, 0, len(topics))
	image := s.Member.Image()
	for _, asked := range topics {
		topic, refusal := (*metadata.Topic)(nil), denied
		if denied == nil {
			topic, refusal = readableTopic(r, image, asked.Topic, asked.TopicID, byID)
		}
		if refusal == nil && len(asked.Partitions) == 0 {
			continue // as Kafka does
		}
		results := make([]kmsg.OffsetCommitResponseTopicPartition, len(asked.Partitions))
		for i, p := range asked.Partitions {
			results[i].Partition = p.Partition
			if results[i].ErrorCode = partitionCode(topic, p.Partition, refusal); results[i].ErrorCode == 0 {
				positions = append(positions, position(topic, p))
			}
		}
		answers = append(answers, kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: results})
	}
	return answers, positions
}

// settle fills in what the coordinator said of the positions.
func (answers commitAnswers) settle(refusals offsets.Refusals, err error) {
	next := 0 // among the positions
	for _, topic := range answers {
		for i := range topic.Partitions {
			if result := &topic.Partitions[i]; result.ErrorCode == 0 {
				result.ErrorCode = reject.Code(cmp.Or(err, refusals.Of(next)))
				next++
			}
		}
	}
}

func position(topic *metadata.Topic, p kmsg.OffsetCommitRequestTopicPartition) offsets.Position {
	at := offsets.Position{
		Topic: topic, Partition: p.Partition, Offset: ids.Offset(p.Offset), LeaderEpoch: ids.LeaderEpoch(p.LeaderEpoch), CommitMs: p.Timestamp,
	}
	if p.Metadata != nil {
		at.Metadata = *p.Metadata
	}
	return at
}

// readableTopic returns a topic whose offsets the client may change, or an error.
func readableTopic(r *Request, image *metadata.Image, name string, id ids.TopicID, byID bool) (*metadata.Topic, error) {
	var topic *metadata.Topic
	if !byID {
		topic = image.Topic(name)
	} else if topic = image.TopicByID(id); topic != nil {
		name = topic.Name
	} else {
		return nil, kerr.UnknownTopicID
	}
	switch {
	case r.Require(auth.Read, auth.Topic.Named(name)) != nil:
		return nil, auth.Topic.Denied()
	case topic == nil:
		return nil, kerr.UnknownTopicOrPartition
	}
	return topic, nil
}

// partitionCode judges a partition of what readableTopic returned.
func partitionCode(topic *metadata.Topic, index int32, refusal error) int16 {
	if refusal == nil && (index < 0 || index >= topic.NumPartitions()) {
		refusal = kerr.UnknownTopicOrPartition
	}
	return reject.Code(refusal)
}
