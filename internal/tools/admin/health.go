package admin

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// maxNames is how many things a sentence names before it counts the rest.
	maxNames = 5
	// lowRoom is the share of a volume below which its free space is worth a warning.
	lowRoom = 0.05
)

// Health is a verdict on a cluster.
type Health struct {
	Cluster string `json:"cluster"`
	// Healthy says that there are no Problems. Warnings do not count.
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`

	// A partition is only in the first of these that fits.
	Offline         []PartitionID `json:"offline_partitions"`
	UnderMinISR     []PartitionID `json:"under_min_isr_partitions"`
	UnderReplicated []PartitionID `json:"under_replicated_partitions"`
	SingleCopy      []string      `json:"single_copy_topics"`

	Nodes []NodeHealth `json:"nodes"`
}

// NodeHealth is a verdict on one node.
type NodeHealth struct {
	Node int32 `json:"node"`
	Up   bool  `json:"up"`
	// InSync says that it is up, and in the ISR of each of its partitions that has a leader.
	InSync bool `json:"in_sync"`
	// SafeToRestart says that there are no Risks: stopping it would hold up no reads, writes or decisions.
	SafeToRestart bool     `json:"safe_to_restart"`
	Risks         []string `json:"risks"`
}

// Health judges the cluster as it was surveyed.
func (c *Cluster) Health() Health {
	h := Health{
		Cluster: c.ID, Problems: []string{}, Warnings: []string{},
		Offline: []PartitionID{}, UnderMinISR: []PartitionID{}, UnderReplicated: []PartitionID{}, SingleCopy: []string{},
	}
	if c.Controller == NoLeader {
		h.problem("no controller answers, so nothing can fail over or change; start a majority of the voters")
	}
	for _, node := range c.Nodes {
		h.judgeNode(node)
		h.Nodes = append(h.Nodes, c.nodeHealth(node))
	}
	h.judgePartitions(c)
	if voters, _ := c.voters(); voters == 2 {
		h.warn("the quorum has 2 voters, and needs both; add a node")
	}
	h.Healthy = len(h.Problems) == 0
	return h
}

func (h *Health) problem(format string, args ...any) {
	h.Problems = append(h.Problems, fmt.Sprintf(format, args...))
}

func (h *Health) warn(format string, args ...any) {
	h.Warnings = append(h.Warnings, fmt.Sprintf(format, args...))
}

func (h *Health) judgeNode(n Node) {
	switch {
	case !n.Up && n.Fenced, !n.Up && !n.IsBroker:
		h.problem(`node %d is down; start it, or remove it with "odradek cluster decommission %[1]d"`, n.ID)
	case !n.Up:
		h.problem(`node %d does not answer at %s; "odradek doctor" says why`, n.ID, n.Address)
	case n.Drained:
		h.warn(`node %d is drained; "odradek cluster drain %[1]d --undo" lets it lead again`, n.ID)
	}
	if n.opaque {
		h.warn("node %d has topics that you may not describe, and they are not judged", n.ID)
	}
	if n.Cordoned {
		h.warn("node %d takes no new replicas, since its directories are cordoned or offline", n.ID)
	}
	for _, d := range n.disks {
		switch {
		case d.State == offline:
			h.problem("%s on node %d is offline: %s", d.Path, n.ID, d.Reason)
		case d.State == full:
			h.problem("%s on node %d is full, and refuses new records", d.Path, n.ID)
		case float64(*d.UsableBytes) < lowRoom*float64(*d.TotalBytes):
			h.warn("%s on node %d has less than %.0f%% free", d.Path, n.ID, 100*lowRoom)
		}
	}
}

func (h *Health) judgePartitions(c *Cluster) {
	var moving []PartitionID
	for _, p := range c.Partitions {
		switch {
		case p.Leader == NoLeader:
			h.Offline = append(h.Offline, p.PartitionID)
		case len(p.ISR) < c.MinISR(p):
			h.UnderMinISR = append(h.UnderMinISR, p.PartitionID)
		case len(p.Lagging()) > 0:
			h.UnderReplicated = append(h.UnderReplicated, p.PartitionID)
		}
		if len(p.Original()) == 1 {
			h.SingleCopy = append(h.SingleCopy, p.Topic)
		}
		if p.Moving() {
			moving = append(moving, p.PartitionID)
		}
	}
	if len(h.Offline) > 0 {
		h.problem("no leader, so neither reads nor writes: %s", Some(h.Offline))
	}
	if len(h.UnderMinISR) > 0 {
		h.problem("too few replicas in sync for writes at acks=all: %s", Some(h.UnderMinISR))
	}
	if len(h.UnderReplicated) > 0 {
		h.problem("a replica is out of sync: %s", Some(h.UnderReplicated))
	}
	if h.SingleCopy = slices.Compact(h.SingleCopy); len(h.SingleCopy) > 0 {
		h.warn(`a single copy, which "odradek topic alter --replicas" can add to: %s`, Some(h.SingleCopy))
	}
	if len(moving) > 0 {
		h.warn(`being moved, as "odradek cluster moves" shows: %s`, Some(moving))
	} else if c.throttled {
		h.warn(`a move has left its throttle behind; "odradek cluster moves --wait" removes it`)
	}
}

func (c *Cluster) voters() (all, up int) {
	for _, n := range c.Nodes {
		if n.Voter {
			all++
		}
		if n.Voter && n.Up {
			up++
		}
	}
	return all, up
}

func (c *Cluster) nodeHealth(n Node) NodeHealth {
	h := NodeHealth{Node: n.ID, Up: n.Up, InSync: n.Up, Risks: []string{}}
	var last, needed []PartitionID
	for _, p := range c.Partitions {
		// A node that is down may not have left the ISRs yet.
		others := slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool { return id == n.ID || c.Node(id) == nil || !c.Node(id).Up })
		switch {
		case !slices.Contains(p.ISR, n.ID) || !n.Up:
			h.InSync = h.InSync && (p.Leader == NoLeader || !slices.Contains(p.Lagging(), n.ID))
		case len(others) == 0:
			last = append(last, p.PartitionID)
		case len(others) < c.MinISR(p):
			needed = append(needed, p.PartitionID)
		}
	}
	if n.opaque {
		h.Risks = append(h.Risks, "it has topics that you may not describe")
	}
	if len(last) > 0 {
		h.Risks = append(h.Risks, "it has the only copy in sync of "+Some(last))
	}
	if len(needed) > 0 {
		h.Risks = append(h.Risks, "writes at acks=all would stop on "+Some(needed))
	}
	switch voters, up := c.voters(); {
	case c.Controller == NoLeader && n.Up:
		h.Risks = append(h.Risks, "it could not start again without a controller")
	case n.Voter && n.Up && 2*(up-1) <= voters:
		h.Risks = append(h.Risks, "the voters would have no majority")
	}
	h.SafeToRestart = len(h.Risks) == 0
	return h
}

// Some names the first few of a list, and counts the rest.
func Some[T any](items []T) string {
	names := make([]string, 0, maxNames)
	for _, item := range items[:min(len(items), maxNames)] {
		names = append(names, fmt.Sprint(item))
	}
	if rest := len(items) - len(names); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), rest)
	}
	return strings.Join(names, ", ")
}
