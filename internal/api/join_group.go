package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) joinGroup(r *Request, req *kmsg.JoinGroupRequest) Reply {
	refuse := func(err error, memberID string) Reply {
		return park(r, coordinator.Refused[*kmsg.JoinGroupResponse](err), joinShape(memberID))
	}
	if err := r.Authorize(req.Group); err != nil {
		return refuse(err, "")
	}
	switch err := s.Groups.CheckJoin(req); {
	case errors.Is(err, kerr.InvalidRequest): // its member id may be too long to send back
		return refuse(err, "")
	case err != nil:
		return refuse(err, req.MemberID)
	}
	return park(r, s.Groups.Join(r.client(), req), joinShape(""))
}

// joinShape has an error name the given member. Kafka names the sender only in
// those that it finds before it turns to the group's coordinator.
func joinShape(memberID string) func(*kmsg.JoinGroupResponse, error) kmsg.Response {
	return func(resp *kmsg.JoinGroupResponse, err error) kmsg.Response {
		if err != nil {
			return &kmsg.JoinGroupResponse{ErrorCode: reject.Code(err), Generation: -1, MemberID: memberID}
		}
		return resp
	}
}
