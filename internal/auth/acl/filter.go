package acl

import (
	"strings"

	"github.com/odradek-mq/odradek/internal/auth"
)

// Any is the protocol's value for "whichever" in each of a Filter's numbers.
const Any = 1

// Filter picks ACLs. A nil string matches all; any other is compared as text, so
// Wildcard and Everyone find only the ACLs that say so.
type Filter struct {
	Kind       auth.Kind
	Pattern    Pattern
	Name       *string
	Principal  *string
	Host       *string
	Operation  auth.Operation
	Permission Permission
}

// Known reports whether each of f's numbers has a meaning. If not, f matches nothing.
func (f Filter) Known() bool {
	return (f.Kind == Any || f.Kind.Valid()) && (f.Operation == Any || f.Operation.Valid()) &&
		Any <= f.Pattern && f.Pattern <= Prefixed && Any <= f.Permission && f.Permission <= Allow
}

// matches leaves the kind to Set.Find.
func (f Filter) matches(a *ACL) bool {
	return f.matchesPattern(a) &&
		(f.Principal == nil || *f.Principal == string(a.Principal)) &&
		(f.Host == nil || *f.Host == a.Host) &&
		(f.Operation == Any || f.Operation == a.Operation) &&
		(f.Permission == Any || f.Permission == a.Permission)
}

func (f Filter) matchesPattern(a *ACL) bool {
	switch {
	case f.Pattern != Any && f.Pattern != Match && f.Pattern != a.Pattern:
		return false
	case f.Name == nil || *f.Name == a.Name:
		return true
	}
	prefix, prefixed := a.place()
	return f.Pattern == Match && prefixed && strings.HasPrefix(*f.Name, prefix)
}
