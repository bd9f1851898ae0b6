package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

// describeGroupsFindsFault is the first version in which an unknown group is an error.
const describeGroupsFindsFault = 6

// describeGroups lists the refused groups first, as Kafka does.
func (s *Service) describeGroups(r *Request, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	var allowed []string
	answers := make(map[string]*coordinator.Reply[kmsg.DescribeGroupsResponseGroup])
	for _, id := range req.Groups {
		if err := r.Authorize(id); err != nil {
			resp.Groups = append(resp.Groups, undescribedGroup(id, err))
			continue
		}
		if allowed = append(allowed, id); answers[id] == nil {
			answers[id] = s.Groups.DescribeClassic(id)
		}
	}

	var described repeats[string]
	for _, id := range allowed {
		group, err := answers[id].Wait(r.Context)
		if described.tooMany(id) {
			err = reject.With(kerr.InvalidRequest, "too many groups are repeated; name each once")
		}
		switch {
		case err == nil:
			described.note(id)
		case errors.Is(err, kerr.GroupIDNotFound):
			if r.Version < describeGroupsFindsFault {
				err = nil
			}
			group = undescribedGroup(id, err)
			group.State = "Dead"
		default:
			group = undescribedGroup(id, err)
		}
		if err == nil && req.IncludeAuthorizedOperations {
			group.AuthorizedOperations = r.AuthorizedOperations(auth.Group.Named(id))
		}
		resp.Groups = append(resp.Groups, group)
	}
	return resp
}

func undescribedGroup(id string, err error) kmsg.DescribeGroupsResponseGroup {
	group := kmsg.NewDescribeGroupsResponseGroup()
	group.Group, group.ErrorCode, group.ErrorMessage = id, reject.Code(err), reject.Message(err)
	return group
}
