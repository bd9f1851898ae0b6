package acl

import (
	"iter"
	"strconv"

	"github.com/odradek-mq/odradek/internal/auth"
)

// Set is a persistent set of ACLs, whose zero value is empty. It has each twice: by
// resource to list them, and by principal so that a check passes over those of others.
type Set struct {
	len, size int

	listed   byKind[listing]
	everyone byKind[rules]
	users    *trie[byKind[rules]] // by principal
}

// byKind has a trie of names for each kind of resource.
type byKind[V comparable] [auth.TokenOwner + 1]*trie[patterns[V]]

// patterns is what there is under one name.
type patterns[V comparable] struct {
	literal, prefixed V
}

// listing is the ACLs of one pattern, by entryKey.
type listing = *trie[*ACL]

// update replaces the value for a's pattern.
func (b *byKind[V]) update(a ACL, change func(V) V) {
	name, prefixed := a.place()
	b[a.Kind] = b[a.Kind].update(name, func(p patterns[V]) patterns[V] {
		if prefixed {
			p.prefixed = change(p.prefixed)
		} else {
			p.literal = change(p.literal)
		}
		return p
	})
}

// entryKey tells the ACLs of one pattern apart. A principal and a host may hold any
// byte, so only a length can say where one ends.
func (a ACL) entryKey() string {
	return string(a.Principal) + " " + a.Host + " " + strconv.Itoa(len(a.Host)) + string([]byte{byte(a.Operation), byte(a.Permission)})
}

// Len returns how many ACLs there are.
func (s *Set) Len() int { return s.len }

// Size returns the sum of their sizes.
func (s *Set) Size() int { return s.size }

// Contains reports whether s has a, which must be valid.
func (s *Set) Contains(a ACL) bool {
	name, prefixed := a.place()
	p := s.listed[a.Kind].get(name)
	if prefixed {
		return p.prefixed.get(a.entryKey()) != nil
	}
	return p.literal.get(a.entryKey()) != nil
}

// With returns s and a, which must be valid.
func (s Set) With(a ACL) Set {
	if !s.Contains(a) {
		s.change(a, &a, +1)
	}
	return s
}

// Without returns s less a, which must be valid.
func (s Set) Without(a ACL) Set {
	if s.Contains(a) {
		s.change(a, nil, -1)
	}
	return s
}

func (s *Set) change(a ACL, entry *ACL, delta int) {
	s.len += delta
	s.size += delta * a.Size()
	s.listed.update(a, func(l listing) listing { return l.update(a.entryKey(), func(*ACL) *ACL { return entry }) })

	count := func(own byKind[rules]) byKind[rules] {
		own.update(a, func(r rules) rules { return r.counting(a, delta) })
		return own
	}
	if a.Principal == Everyone {
		s.everyone = count(s.everyone)
	} else {
		s.users = s.users.update(string(a.Principal), count)
	}
}

// All yields every ACL, in an order that depends only on which there are.
func (s *Set) All() iter.Seq[ACL] {
	return s.Find(Filter{Kind: Any, Pattern: Any, Operation: Any, Permission: Any})
}

// Find yields the ACLs that f matches.
func (s *Set) Find(f Filter) iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		offer := func(a *ACL) bool { return !f.matches(a) || yield(*a) }
		offerAll := func(p patterns[listing]) bool { return p.literal.each(offer) && p.prefixed.each(offer) }
		for kind, names := range s.listed {
			switch {
			case f.Kind != Any && f.Kind != auth.Kind(kind):
			case f.Name != nil:
				for p := range along(names, *f.Name) {
					if !offerAll(*p) {
						return
					}
				}
			case !names.each(offerAll):
				return
			}
		}
	}
}

// covers reports whether any ACL, whomever it is for, bears on a resource.
func (s *Set) covers(kind auth.Kind, name string) bool {
	for p, whole := range along(s.listed[kind], name) {
		if p.prefixed != nil || whole && p.literal != nil {
			return true
		}
	}
	return false
}
