package acl

import (
	"net/netip"

	"github.com/odradek-mq/odradek/internal/auth"
)

// operations is a set of them, with a bit for each.
type operations uint16

func setOf(op auth.Operation) operations { return 1 << op }

// verdict is the operations that some ACLs name.
type verdict struct {
	allowed, denied operations
}

func (v *verdict) add(other verdict) {
	v.allowed |= other.allowed
	v.denied |= other.denied
}

// denies and names take no account of implied operations.
func (v verdict) denies(op auth.Operation) bool { return v.denied&(setOf(op)|setOf(auth.All)) != 0 }
func (v verdict) names(op auth.Operation) bool  { return v.allowed&(setOf(op)|setOf(auth.All)) != 0 }

// allows counts the operations that imply op. A denial implies nothing.
func (v verdict) allows(op auth.Operation) bool {
	const useOrChange = 1<<auth.Read | 1<<auth.Write | 1<<auth.Delete | 1<<auth.Alter
	return v.names(op) ||
		op == auth.Describe && v.allowed&useOrChange != 0 ||
		op == auth.DescribeConfigs && v.allowed&setOf(auth.AlterConfigs) != 0
}

// rules is what the ACLs of one principal and pattern say, by host.
type rules struct {
	name     string // as in the trie
	anywhere verdict
	blocks   *trie[tally] // by blockKey
}

// tally counts ACLs, since a block has many spellings and each makes an ACL of its own.
type tally struct {
	verdict
	counts [2][auth.TwoPhaseCommit + 1]int32 // by permission and operation
}

// counting returns r with a added, for a delta of 1, or removed, for -1.
func (r rules) counting(a ACL, delta int) rules {
	if a.Host == Wildcard {
		r.anywhere.set(a, delta > 0)
	} else if block := network(a.Host); block.IsValid() {
		r.blocks = r.blocks.update(blockKey(block), func(t tally) tally {
			count := &t.counts[a.Permission-Deny][a.Operation]
			*count += int32(delta)
			t.set(a, *count > 0)
			return t
		})
	}
	if r.anywhere == (verdict{}) && r.blocks == nil {
		return rules{}
	}
	r.name, _ = a.place()
	return r
}

func (v *verdict) set(a ACL, present bool) {
	ops := &v.allowed
	if a.Permission == Deny {
		ops = &v.denied
	}
	if *ops &^= setOf(a.Operation); present {
		*ops |= setOf(a.Operation)
	}
}

// at returns what r says about a client at host.
func (r *rules) at(host netip.Addr) verdict {
	if r.blocks == nil {
		return r.anywhere
	}
	return r.inBlocks(host)
}

func (r *rules) inBlocks(host netip.Addr) verdict {
	var key hostKey
	v := r.anywhere
	for t := range along(r.blocks, key.fill(host)) {
		v.add(t.verdict)
	}
	return v
}
