//go:build torture && linux

package torture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/odradek-mq/odradek/test/sandbox"
)

// clients stands for the clients' host among the ids of nodes.
const clients int32 = 0

// A clause is a part of an nftables rule, and how the transcript says it.
type clause struct{ words, nft string }

// A manner is what becomes of the packets that a cut catches.
type manner clause

var (
	drop = manner{"dropped", "drop"}
	// The resets themselves pass, or a cut of both ways would be silent.
	reset       = manner{"reset", "tcp flags & rst == 0 reject with tcp reset"}
	unreachable = manner{"rejected by ICMP", "reject with icmp type host-unreachable"}
	lossy       = manner{"30% dropped", "numgen random mod 100 < 30 drop"}
)

// A scope is which packets a cut catches.
type scope clause

var (
	everything = scope{"all ports", "meta l4proto tcp"}
	// These two are as a firewall: connections that the other end has opened go on.
	toBroker     = scope{"port 9092", "tcp dport 9092"}
	toController = scope{"port 9093", "tcp dport 9093"}
)

// cut catches the packets from one set of hosts to another.
type cut struct {
	from, to []int32
	bothWays bool
	scope    scope
	manner   manner
}

func (k *cut) String() string {
	arrow := "->"
	if k.bothWays {
		arrow = "<->"
	}
	return fmt.Sprintf("%v %s %v (%s, %s)", k.from, arrow, k.to, k.scope.words, k.manner.words)
}

func (k *cut) rules() string {
	rule := func(from, to []int32) string {
		return fmt.Sprintf("ip saddr %s ip daddr %s %s %s\n", addresses(from), addresses(to), k.scope.nft, k.manner.nft)
	}
	if k.bothWays {
		return rule(k.from, k.to) + rule(k.to, k.from)
	}
	return rule(k.from, k.to)
}

func addresses(hosts []int32) string {
	var list []string
	for _, host := range hosts {
		list = append(list, sandbox.Address(int(host)))
	}
	return "{ " + strings.Join(list, ", ") + " }"
}

// sever puts a cut in force, beside any others, until mend is called.
func (c *cluster) sever(k *cut) (mend func()) {
	c.note("cut %v", k)
	c.cuts = append(c.cuts, k)
	c.filter(k)
	return func() {
		c.note("mend %v", k)
		c.cuts = slices.DeleteFunc(c.cuts, func(other *cut) bool { return other == k })
		c.filter(k)
	}
}

// ruleset catches a packet as it arrives, so that its sender's kernel knows no more than across
// a real network. Those for the clients are caught as they leave, so only nodes need rules.
const ruleset = `flush ruleset
table ip torture {
	chain cuts {
		%s
	}
	chain arriving {
		type filter hook input priority filter; jump cuts
	}
	chain leaving {
		type filter hook output priority filter; ip daddr %s jump cuts
	}
}
`

// filter replaces the rules of the nodes that a cut concerns, each node's in one step.
func (c *cluster) filter(changed *cut) {
	var rules strings.Builder
	for _, k := range c.cuts {
		rules.WriteString(k.rules())
	}
	for _, id := range slices.Concat(changed.from, changed.to) {
		if id == clients {
			continue
		}
		nft := c.node(id).host.Command("nft", "--file", "-")
		nft.Stdin = strings.NewReader(fmt.Sprintf(ruleset, &rules, sandbox.Address(int(clients))))
		if out, err := nft.CombinedOutput(); err != nil {
			c.t.Fatalf("set the rules of node %d with nft, which must be installed: %v\n%s", id, err, out)
		}
	}
}
