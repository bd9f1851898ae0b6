package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
)

// listGroups leaves out, with no error, what the caller may not see. Whoever may
// describe the cluster sees all.
func (s *Service) listGroups(r *Request, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	resp := kmsg.NewPtrListGroupsResponse()
	groups, err := s.Groups.List(r.Context, req.StatesFilter, req.TypesFilter)
	resp.ErrorCode = reject.Code(err)
	seesAll := r.Allowed(auth.Describe, auth.TheCluster())
	for _, g := range groups {
		if seesAll || r.Allowed(auth.Describe, auth.Group.Named(g.ID)) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{
				Group: g.ID, ProtocolType: g.ProtocolType, GroupState: g.State, GroupType: g.Type,
			})
		}
	}
	return resp
}
