package acl

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/odradek-mq/odradek/internal/auth"
)

var (
	someName  = rapid.SampledFrom([]string{"a", "ab", "abc", "abd", "b", "*", "*a"})
	someKind  = rapid.SampledFrom([]auth.Kind{auth.Topic, auth.Topic, auth.Group})
	someOp    = rapid.SampledFrom([]auth.Operation{auth.Read, auth.Write, auth.Describe, auth.DescribeConfigs, auth.AlterConfigs})
	addresses = map[string][]string{ // the hosts in ACLs that each address fits
		"10.0.0.1":    {"*", "10.0.0.1", "10.0.0.0/8", "010.9.9.9/8", "0.0.0.0/0"},
		"10.128.0.1":  {"*", "10.0.0.0/8", "010.9.9.9/8", "10.128.0.0/9", "0.0.0.0/0"},
		"2001:db8::1": {"*", "2001:db8:0:0:0:0:0:1", "2001:db8::/32"},
	}
	someHost = rapid.SampledFrom([]string{
		"*", "*", "*", "10.0.0.1", "10.0.0.0/8", "010.9.9.9/8", "10.128.0.0/9", "0.0.0.0/0", "2001:db8:0:0:0:0:0:1", "2001:db8::/32", "2001:db8::1", "name",
	})
	someACL = rapid.Custom(func(t *rapid.T) ACL {
		return ACL{
			Kind: someKind.Draw(t, "kind"), Name: someName.Draw(t, "name"), Host: someHost.Draw(t, "host"),
			Pattern:    rapid.SampledFrom([]Pattern{Literal, Prefixed}).Draw(t, "pattern"),
			Principal:  rapid.SampledFrom([]auth.Principal{"User:u", "User:u", "User:uu", Everyone}).Draw(t, "principal"),
			Operation:  rapid.OneOf(someOp, rapid.Just(auth.All)).Draw(t, "operation"),
			Permission: rapid.SampledFrom([]Permission{Allow, Allow, Deny}).Draw(t, "permission"),
		}
	})
)

// plainly judges by looking at each ACL.
func plainly(acls []ACL, open bool, who auth.Caller, op auth.Operation, r auth.Resource) bool {
	implies := map[auth.Operation]auth.Operation{auth.Read: auth.Describe, auth.Write: auth.Describe, auth.AlterConfigs: auth.DescribeConfigs}
	var allowed bool
	for _, a := range acls {
		if a.Kind != r.Kind || a.Name != r.Name && (a.Pattern != Literal || a.Name != Wildcard) && (a.Pattern != Prefixed || !strings.HasPrefix(r.Name, a.Name)) {
			continue
		}
		open = false
		if a.Principal != who.Principal && a.Principal != Everyone || !slices.Contains(addresses[who.Host.String()], a.Host) {
			continue
		}
		named := a.Operation == op || a.Operation == auth.All
		if a.Permission == Deny && named {
			return false
		}
		allowed = allowed || a.Permission == Allow && (named || implies[a.Operation] == op)
	}
	return allowed || open
}

func TestASetJudgesAsAListWouldWhateverItsHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var kept []ACL
		var set, direct Set
		all := rapid.SliceOfNDistinct(someACL, 0, 30, rapid.ID).Draw(t, "ACLs")
		for _, a := range all {
			set = set.With(a).With(a)
		}
		earlier := set
		for _, a := range all {
			if rapid.Bool().Draw(t, "keep") {
				kept, direct = append(kept, a), direct.With(a)
			} else {
				set = set.Without(a).Without(a)
			}
		}
		if !reflect.DeepEqual(set, direct) || set.Len() != len(kept) || len(slices.Collect(earlier.All())) != len(all) {
			t.Fatalf("got %v, want %v", slices.Collect(set.All()), kept)
		}
		for range 30 {
			policy := Policy{OpenByDefault: rapid.Bool().Draw(t, "open")}
			who := auth.Caller{Principal: "User:u", Host: netip.MustParseAddr(rapid.SampledFrom([]string{"10.0.0.1", "10.128.0.1", "2001:db8::1"}).Draw(t, "from"))}
			op, r := someOp.Draw(t, "op"), someKind.Draw(t, "kind").Named(someName.Draw(t, "name"))
			if got := policy.Allows(&set, who, op, r); got != plainly(kept, policy.OpenByDefault, who, op, r) {
				t.Fatalf("%v may %v %v: %v", who, op, r, got)
			}
		}
	})
}

func TestWritingToSomeTopicNeedsAGrantThatNoDenialCovers(t *testing.T) {
	rule := func(permission Permission, pattern Pattern, name string) ACL {
		return ACL{auth.Topic, pattern, name, "User:u", Wildcard, auth.Write, permission}
	}
	for i, test := range []struct {
		acls []ACL
		want bool
	}{
		{nil, false},
		{[]ACL{rule(Allow, Literal, "ab")}, true},
		{[]ACL{rule(Allow, Literal, "ab"), rule(Deny, Prefixed, "a")}, false},
		{[]ACL{rule(Allow, Prefixed, "ab"), rule(Deny, Literal, "ab")}, true},
		{[]ACL{rule(Allow, Prefixed, "a"), rule(Deny, Prefixed, "ab")}, true},
		{[]ACL{rule(Allow, Literal, "*"), rule(Deny, Prefixed, "h")}, true},
		{[]ACL{rule(Allow, Prefixed, "a"), rule(Deny, Literal, "*")}, false},
	} {
		var set Set
		for _, a := range test.acls {
			set = set.With(a)
		}
		if got := new(Policy).Allows(&set, auth.Caller{Principal: "User:u"}, auth.Write, auth.Topic.Any()); got != test.want {
			t.Errorf("case %d: got %v", i, got)
		}
	}
}

func TestNoDenialBindsASuperUser(t *testing.T) {
	set := Set{}.With(ACL{auth.Topic, Literal, Wildcard, Everyone, Wildcard, auth.All, Deny})
	policy := Policy{SuperUsers: map[auth.Principal]bool{"User:root": true}, OpenByDefault: true}
	for who, want := range map[auth.Principal]bool{"User:root": true, auth.Self: true, "User:Root": false, auth.Anonymous: false} {
		if got := policy.Allows(&set, auth.Caller{Principal: who}, auth.Read, auth.Topic.Named("t")); got != want {
			t.Errorf("%s: got %v", who, got)
		}
	}
}

// crowded returns a check that succeeds among 10,000 ACLs of one user.
func crowded() func() bool {
	var set Set
	for i := range 10_000 {
		set = set.With(ACL{auth.Topic, Literal + Pattern(i%2), fmt.Sprint("orders-", i), "User:u", []string{"*", "10.0.0.0/8"}[i%2], auth.Write, Allow})
	}
	who, policy := auth.Caller{Principal: "User:u", Host: netip.MustParseAddr("10.0.0.1")}, new(Policy)
	return func() bool { return policy.Allows(&set, who, auth.Write, auth.Topic.Named("orders-2468")) }
}

func TestACheckAllocatesNothing(t *testing.T) {
	check := crowded()
	if n := testing.AllocsPerRun(100, func() { check() }); n > 0 || !check() {
		t.Errorf("%v allocations, and the answer %v", n, check())
	}
}

func BenchmarkCheck(b *testing.B) {
	check := crowded()
	for b.Loop() {
		check()
	}
}
