package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) deleteGroups(r *Request, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	groups, _ := tally(req.Groups)
	// All are deleted before any is waited for, so that they share a sync.
	replies := make([]*coordinator.Reply[struct{}], len(groups))
	for i, id := range groups {
		if err := r.Authorize(id); err != nil {
			replies[i] = coordinator.Refused[struct{}](err)
		} else {
			replies[i] = s.Groups.Delete(id)
		}
	}
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for i, id := range groups {
		_, err := replies[i].Wait(r.Context)
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)})
	}
	return resp
}
