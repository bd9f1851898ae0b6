package api

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/reject"
)

func createdParts(c kmsg.CreateACLsRequestCreation) aclParts {
	return aclParts{c.ResourceType, c.ResourcePatternType, c.Operation, c.PermissionType}
}

func checkCreateACLs(req *kmsg.CreateACLsRequest) (err error) {
	for _, c := range req.Creations {
		err = cmp.Or(err, createdParts(c).check())
	}
	return err
}

// createACLs makes the valid ACLs together, and refuses each of the others alone.
func (s *Service) createACLs(r *Request, req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	refusal := s.admitACLs(r)
	if refusal == nil && slices.ContainsFunc(req.Creations, isFilter) {
		refusal = reject.With(kerr.UnknownServerError, "ANY and MATCH are for filters; no ACL was created") // Kafka has no better code
	}
	errs := make([]error, len(req.Creations))
	var valid []acl.ACL
	for i, c := range req.Creations {
		if errs[i] = refusal; refusal != nil {
			continue
		}
		a := aclOf(c)
		if errs[i] = a.Check(); errs[i] == nil {
			valid = append(valid, a)
		} else {
			s.auditACL(r, a, errs[i])
		}
	}

	outcome := s.storeACLs(r, valid)
	resp := kmsg.NewPtrCreateACLsResponse()
	for _, err := range errs {
		result := kmsg.CreateACLsResponseResult{ErrorMessage: new("")} // Kafka's is empty here, not null
		if err = cmp.Or(err, outcome); err != nil {
			result.ErrorCode, result.ErrorMessage = reject.Code(err), reject.Message(err)
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func isFilter(c kmsg.CreateACLsRequestCreation) bool {
	return createdParts(c).has(acl.Any) || acl.Pattern(c.ResourcePatternType) == acl.Match
}

func aclOf(c kmsg.CreateACLsRequestCreation) acl.ACL {
	return acl.ACL{
		Kind: auth.Kind(c.ResourceType), Pattern: acl.Pattern(c.ResourcePatternType), Name: forwardable(c.ResourceName),
		Principal: auth.Principal(forwardable(c.Principal)), Host: forwardable(c.Host),
		Operation: auth.Operation(c.Operation), Permission: acl.Permission(c.PermissionType),
	}
}

func (s *Service) storeACLs(r *Request, acls []acl.ACL) error {
	if len(acls) == 0 {
		return nil
	}
	acls, _ = tally(acls)
	ctx, cancel := adminContext(r)
	defer cancel()
	err := s.Member.CreateACLs(ctx, acls)
	for _, a := range acls {
		s.auditACL(r, a, err)
		// Kafka takes these too, and a denial that never applies is worth a word.
		if reason := a.Idle(); err == nil && reason != "" {
			s.notices.Warn("an ACL applies to no client", "principal", quietlog.Clip(string(a.Principal)), "host", quietlog.Clip(a.Host), "reason", reason)
		}
	}
	return err
}
