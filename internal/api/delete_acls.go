package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// An ACL is listed again for each filter that matches it, so these bound a reply.
const (
	maxMatches    = 10 * controller.MaxACLChanges
	maxMatchBytes = controller.MaxACLBytes
)

func deletedParts(f kmsg.DeleteACLsRequestFilter) aclParts {
	return aclParts{f.ResourceType, f.ResourcePatternType, f.Operation, f.PermissionType}
}

func checkDeleteACLs(req *kmsg.DeleteACLsRequest) (err error) {
	for _, f := range req.Filters {
		err = cmp.Or(err, deletedParts(f).check())
	}
	return err
}

// deleteACLs removes all that its filters match, or nothing.
func (s *Service) deleteACLs(r *Request, req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	results, err := s.removeACLs(r, req.Filters)
	if err != nil {
		results = make([]kmsg.DeleteACLsResponseResult, len(req.Filters))
		for i := range results {
			results[i].ErrorCode, results[i].ErrorMessage = reject.Code(err), reject.Message(err)
		}
	}
	return &kmsg.DeleteACLsResponse{Results: results}
}

func (s *Service) removeACLs(r *Request, filters []kmsg.DeleteACLsRequestFilter) ([]kmsg.DeleteACLsResponseResult, error) {
	if err := s.admitACLs(r); err != nil || len(filters) == 0 {
		return nil, err
	}
	// The ACLs may just have been created through another broker.
	ctx, cancel := adminContext(r)
	defer cancel()
	if err := s.Member.CatchUp(ctx); err != nil {
		return nil, err
	}
	results, doomed, err := matchACLs(ctx, s.Member.Image().ACLs(), filters)
	if err != nil || len(doomed) == 0 {
		return results, err
	}
	err = s.Member.DeleteACLs(ctx, doomed)
	for _, a := range doomed {
		s.auditACL(r, a, err)
	}
	return results, err
}

// matchACLs returns each filter's result, and the distinct ACLs in them.
func matchACLs(ctx context.Context, acls *acl.Set, filters []kmsg.DeleteACLsRequestFilter) ([]kmsg.DeleteACLsResponseResult, []acl.ACL, error) {
	var (
		results = make([]kmsg.DeleteACLsResponseResult, len(filters))
		matched []acl.ACL
		size    int
	)
	tooMany := reject.With(kerr.InvalidRequest, "the filters match too much; delete at most %d ACLs at a time, each by one filter", controller.MaxACLChanges)
	for i, f := range filters {
		if err := ctx.Err(); err != nil { // a filter with no name looks at every ACL
			return nil, nil, err
		}
		filter := deletedParts(f).filter(f.ResourceName, f.Principal, f.Host)
		if !filter.Known() {
			results[i].ErrorCode, results[i].ErrorMessage = kerr.InvalidRequest.Code, new("a number in the filter has no meaning")
			continue
		}
		for a := range acls.Find(filter) {
			if matched, size = append(matched, a), size+a.Size(); len(matched) > maxMatches || size > maxMatchBytes {
				return nil, nil, tooMany
			}
			results[i].MatchingACLs = append(results[i].MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: kmsg.ACLResourceType(a.Kind), ResourceName: a.Name, ResourcePatternType: kmsg.ACLResourcePatternType(a.Pattern),
				Principal: string(a.Principal), Host: a.Host, Operation: kmsg.ACLOperation(a.Operation), PermissionType: kmsg.ACLPermissionType(a.Permission),
			})
		}
	}
	if matched, _ = tally(matched); len(matched) > controller.MaxACLChanges {
		return nil, nil, tooMany
	}
	return results, matched, nil
}
