package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/reject"
)

// deleteGroups lists the refused groups last, as Kafka does.
func (s *Service) deleteGroups(r *Request, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	var (
		allowed []string
		replies []*coordinator.Reply[struct{}]
		denied  []kmsg.DeleteGroupsResponseGroup
	)
	// All are deleted before any is waited for, so that they share a sync.
	groups, _ := tally(req.Groups)
	for _, id := range groups {
		if err := r.Authorize(id); err != nil {
			denied = append(denied, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: reject.Code(err)})
		} else {
			allowed, replies = append(allowed, id), append(replies, s.Groups.Delete(id))
		}
	}
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for i, id := range allowed {
		_, err := replies[i].Wait(r.Context)
		s.audit(r, auth.Group.Named(id).String(), err)
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)})
	}
	resp.Groups = append(resp.Groups, denied...)
	return resp
}
