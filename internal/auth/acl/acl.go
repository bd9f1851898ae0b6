// Package acl holds access control lists, and judges requests by them as Kafka's
// StandardAuthorizer does.
//
// It only computes. A Set and a Policy are immutable, and may be used from any goroutine.
package acl

import (
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
)

// ACL allows or denies an operation on some resources to a principal at some hosts.
type ACL struct {
	Kind       auth.Kind
	Pattern    Pattern
	Name       string
	Principal  auth.Principal
	Host       string // Wildcard, an address or a CIDR block
	Operation  auth.Operation
	Permission Permission
}

const (
	// Wildcard is every host, and as a Literal name every resource of a kind.
	Wildcard = "*"
	// Everyone is every principal, auth.Anonymous included.
	Everyone auth.Principal = "User:*"
)

// Pattern says how an ACL's name is compared with a resource's. The values are the protocol's.
type Pattern int8

// The patterns.
const (
	Match    Pattern = 2 // in a Filter: whichever ACLs bear on the resource of that name
	Literal  Pattern = 3
	Prefixed Pattern = 4
)

func (p Pattern) String() string {
	if p == Prefixed {
		return "Prefixed"
	}
	return "Literal"
}

// Permission is what an ACL says. The values are the protocol's.
type Permission int8

// The permissions.
const (
	Deny  Permission = 2
	Allow Permission = 3
)

func (p Permission) String() string {
	if p == Allow {
		return "Allow"
	}
	return "Deny"
}

// maxText is the longest string that every version of DescribeAcls can return.
const maxText = math.MaxInt16

// Check returns the error that CreateAcls gives for a, or nil if a Set can hold it.
func (a ACL) Check() error {
	invalid := func(format string, args ...any) error { return reject.With(kerr.InvalidRequest, format, args...) }
	switch {
	case a.Kind == auth.Cluster && a.Name != auth.ClusterName:
		return invalid("the cluster's resource must be named %s", auth.ClusterName)
	case a.Name == "":
		return invalid("the resource has no name; the literal name %s stands for all", Wildcard)
	case !a.Kind.Valid():
		return invalid("resource type %d is unknown", a.Kind)
	case a.Pattern != Literal && a.Pattern != Prefixed:
		return invalid("pattern type %d is neither literal nor prefixed", a.Pattern)
	case !a.Operation.Valid():
		return invalid("operation %d is unknown", a.Operation)
	case a.Permission != Allow && a.Permission != Deny:
		return invalid("permission type %d is neither allow nor deny", a.Permission)
	case max(len(a.Name), len(a.Principal), len(a.Host)) > maxText:
		return invalid("a name, a principal or a host may have at most %d bytes", maxText)
	case !strings.Contains(string(a.Principal), ":"):
		return invalid("principal %q has no type; write it as User:NAME", a.Principal)
	case a.Host == "":
		return invalid("the host is empty; %s stands for all", Wildcard)
	case strings.Contains(a.Host, "/") && !network(a.Host).IsValid():
		return invalid("host %q is not a CIDR block such as 10.0.0.0/8 or 2001:db8::/32", a.Host)
	}
	return nil
}

// Idle returns why a valid ACL can apply to no client, or "" if it can.
func (a ACL) Idle() string {
	switch {
	case !strings.HasPrefix(string(a.Principal), "User:"):
		return "every client's principal begins with User:"
	case a.Host != Wildcard && !network(a.Host).IsValid():
		return "a host must be a CIDR block or an address, which for IPv6 is spelled as in 0:0:0:0:0:0:0:1"
	}
	return ""
}

// Size is the bytes of text in a.
func (a ACL) Size() int { return len(a.Name) + len(a.Principal) + len(a.Host) }

// place returns where a's pattern is in a trie of names. The wildcard is the empty
// prefix, which no ACL can have otherwise.
func (a ACL) place() (name string, prefixed bool) {
	if a.Pattern == Literal && a.Name == Wildcard {
		return "", true
	}
	return a.Name, a.Pattern == Prefixed
}
