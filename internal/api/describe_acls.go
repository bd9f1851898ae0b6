package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/reject"
)

func describedParts(req *kmsg.DescribeACLsRequest) aclParts {
	return aclParts{req.ResourceType, req.ResourcePatternType, req.Operation, req.PermissionType}
}

func checkDescribeACLs(req *kmsg.DescribeACLsRequest) error { return describedParts(req).check() }

// describeACLs answers from this node's metadata. Version 0 knows only literal patterns.
func (s *Service) describeACLs(r *Request, req *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	if err := s.admitACLs(r); err != nil {
		return &kmsg.DescribeACLsResponse{ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err)}
	}
	resp := &kmsg.DescribeACLsResponse{ErrorMessage: new("")} // Kafka's is empty here, not null
	var last acl.ACL
	for a := range s.Member.Image().ACLs().Find(describedParts(req).filter(req.ResourceName, req.Principal, req.Host)) {
		if a.Kind != last.Kind || a.Pattern != last.Pattern || a.Name != last.Name {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: kmsg.ACLResourceType(a.Kind), ResourceName: a.Name, ResourcePatternType: kmsg.ACLResourcePatternType(a.Pattern),
			})
			last = a
		}
		resource := &resp.Resources[len(resp.Resources)-1]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: string(a.Principal), Host: a.Host, Operation: kmsg.ACLOperation(a.Operation), PermissionType: kmsg.ACLPermissionType(a.Permission),
		})
	}
	return resp
}
