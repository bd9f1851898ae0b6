package acl

import (
	"net/netip"

	"github.com/odradek-mq/odradek/internal/auth"
)

// Policy is what a node's settings add to the cluster's ACLs.
type Policy struct {
	// SuperUsers may do everything, whatever the ACLs deny. So may auth.Self.
	SuperUsers map[auth.Principal]bool
	// OpenByDefault allows everything on a resource that no ACL bears on.
	OpenByDefault bool
}

// IsSuper reports whether who is above the ACLs.
func (p *Policy) IsSuper(who auth.Principal) bool { return who == auth.Self || p.SuperUsers[who] }

// Allows reports whether who may do op to resource. It does not allocate. For a named
// resource, its time depends on the length of the names and not on the number of ACLs.
func (p *Policy) Allows(acls *Set, who auth.Caller, op auth.Operation, resource auth.Resource) bool {
	if p.IsSuper(who.Principal) {
		return true
	}
	kind, name := resource.Kind, resource.Name
	c := check{host: who.Host, names: [...]*trie[patterns[rules]]{acls.users.get(string(who.Principal))[kind], acls.everyone[kind]}}
	if resource.Any {
		if c.grantsSome(op) {
			return true
		}
		name = probeName
	}
	v := c.verdict(name, true)
	return !v.denies(op) && (v.allows(op) || p.OpenByDefault && !acls.covers(kind, name))
}

// probeName is the resource that Kafka tries when any will do. That decides the answer
// where it is OpenByDefault that allows something, and no ACL.
const probeName = "hardcode"

// check is the ACLs for one caller and kind of resource: its own, and everyone's.
type check struct {
	host  netip.Addr
	names [2]*trie[patterns[rules]]
}

// verdict sums up the prefixed patterns that match name, and if asked the literal one.
func (c *check) verdict(name string, literal bool) (v verdict) {
	for _, names := range c.names {
		for p, whole := range along(names, name) {
			v.add(p.prefixed.at(c.host))
			if whole && literal {
				v.add(p.literal.at(c.host))
			}
		}
	}
	return v
}

// grantsSome reports whether op is allowed on a pattern that no denial covers in full.
// It may have to visit each of the caller's patterns.
func (c *check) grantsSome(op auth.Operation) bool {
	grants := func(r rules, literal bool) bool {
		return r.at(c.host).names(op) && !c.verdict(r.name, literal).denies(op)
	}
	grantsNothing := func(p patterns[rules]) bool { return !grants(p.literal, true) && !grants(p.prefixed, false) }
	return !c.names[0].each(grantsNothing) || !c.names[1].each(grantsNothing)
}
