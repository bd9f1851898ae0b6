package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/reject"
)

// leaveListsMembers is the first version of LeaveGroup that takes several members.
const leaveListsMembers = 3

func (s *Service) leaveGroup(r *Request, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if err := r.Authorize(req.Group); err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: reject.Code(err)}
	}
	leavers := req.Members
	if r.Version < leaveListsMembers {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	outcomes, err := s.Groups.Leave(req.Group, leavers).Wait(r.Context)
	switch {
	case err != nil:
		return &kmsg.LeaveGroupResponse{ErrorCode: reject.Code(err)}
	case r.Version < leaveListsMembers:
		return &kmsg.LeaveGroupResponse{ErrorCode: outcomes[0].ErrorCode}
	default:
		return &kmsg.LeaveGroupResponse{Members: outcomes}
	}
}
