package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

type describedConsumerGroup = kmsg.ConsumerGroupDescribeResponseGroup

// consumerGroupDescribe lists the refused groups first and the empty id next, as Kafka does.
func (s *Service) consumerGroupDescribe(r *Request, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	var (
		refused, empty []describedConsumerGroup
		asked          []string
	)
	answers := make(map[string]*coordinator.Reply[describedConsumerGroup])
	for _, id := range req.Groups {
		switch err := r.Authorize(id); {
		case !s.Settings.Groups.Consumer.Enabled:
			refused = append(refused, undescribedConsumerGroup(id, kerr.UnsupportedVersion))
		case err != nil:
			refused = append(refused, undescribedConsumerGroup(id, err))
		case id == "":
			empty = append(empty, undescribedConsumerGroup(id, kerr.InvalidGroupID))
		default:
			if asked = append(asked, id); answers[id] == nil {
				answers[id] = s.Groups.DescribeConsumer(id)
			}
		}
	}

	resp := &kmsg.ConsumerGroupDescribeResponse{Groups: slices.Concat(refused, empty)}
	var described repeats[string]
	for _, id := range asked {
		group, err := answers[id].Wait(r.Context)
		switch tooMany := described.tooMany(id); {
		case err != nil:
		case tooMany:
			err = reject.With(kerr.InvalidRequest, "too many groups are repeated; name each once")
		case showsHiddenTopic(r, &group):
			described.note(id)
			err = reject.With(kerr.TopicAuthorizationFailed, "this needs the right to describe every topic that the group is assigned")
		default:
			described.note(id)
		}
		if err != nil {
			group = undescribedConsumerGroup(id, err)
		} else if req.IncludeAuthorizedOperations {
			group.AuthorizedOperations = r.AuthorizedOperations(auth.Group.Named(id))
		}
		resp.Groups = append(resp.Groups, group)
	}
	return resp
}

func showsHiddenTopic(r *Request, group *describedConsumerGroup) bool {
	hidden := func(t kmsg.AssignmentTopicPartition) bool {
		return r.Require(auth.Describe, auth.Topic.Named(t.Topic)) != nil
	}
	return slices.ContainsFunc(group.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
		return slices.ContainsFunc(m.Assignment.TopicPartitions, hidden) || slices.ContainsFunc(m.TargetAssignment.TopicPartitions, hidden)
	})
}

func undescribedConsumerGroup(id string, err error) describedConsumerGroup {
	group := kmsg.NewConsumerGroupDescribeResponseGroup()
	group.Group, group.ErrorCode, group.ErrorMessage = id, reject.Code(err), reject.Message(err)
	return group
}
