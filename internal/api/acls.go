package api

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/reject"
)

// admitACLs makes the checks that the three APIs begin with.
func (s *Service) admitACLs(r *Request) error {
	if s.Authorizer == nil {
		return reject.With(kerr.SecurityDisabled, "ACLs are off on this node: set authorizer.class.name")
	}
	return r.Authorize(auth.ClusterName)
}

var errUnknownACLPart = errors.New("a resource type, pattern type, operation or permission type is UNKNOWN (0): give each a value")

// aclParts is the numbers in an ACL or a filter.
type aclParts struct {
	kind       kmsg.ACLResourceType
	pattern    kmsg.ACLResourcePatternType
	operation  kmsg.ACLOperation
	permission kmsg.ACLPermissionType
}

func (p aclParts) has(value int8) bool {
	return slices.Contains([]int8{int8(p.kind), int8(p.pattern), int8(p.operation), int8(p.permission)}, value)
}

// check fails for what Kafka takes for a malformed request.
func (p aclParts) check() error {
	if p.has(0) {
		return errUnknownACLPart
	}
	return nil
}

func (p aclParts) filter(name, principal, host *string) acl.Filter {
	text := func(s *string) *string {
		if s == nil {
			return nil
		}
		return new(forwardable(*s))
	}
	return acl.Filter{
		Kind: auth.Kind(p.kind), Pattern: acl.Pattern(p.pattern), Name: text(name), Principal: text(principal), Host: text(host),
		Operation: auth.Operation(p.operation), Permission: acl.Permission(p.permission),
	}
}

func (s *Service) auditACL(r *Request, a acl.ACL, err error) {
	s.audit(r, a.Kind.Named(a.Name).String(), err,
		"pattern", a.Pattern, "acl_principal", a.Principal, "acl_host", a.Host, "operation", a.Operation, "permission", a.Permission)
}
