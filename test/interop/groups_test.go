//go:build interop

package interop

import (
	"slices"
	"sync"
	"testing"
)

const (
	classicProtocol  = "classic"
	consumerProtocol = "consumer"
)

// Each client has a group of its own in each protocol. The groups run side by
// side, since they mostly wait, and share the death of the node that coordinates
// them all and leads some of their partitions. To run only some:
//
//	-run 'MissesNoRecord//sarama'
func TestEveryClientMissesNoRecordInAGroup(t *testing.T) {
	victim := shared.Nodes[len(shared.Nodes)-1]
	var groups []*group
	for _, c := range clients() {
		groups = append(groups, newGroup(t, c, classicProtocol, victim))
		if c.bothProtocols {
			groups = append(groups, newGroup(t, c, consumerProtocol, victim))
		}
	}

	groups = inEach(t, "members join and leave", groups, func(t *testing.T, g *group) {
		shared.createTopic(t, g.name, groupPartitions, nil)
		for range 3 {
			g.join(t)
			g.settle(t)
		}
		g.leave(t, !g.client.dropsOnLeaving)
		g.settle(t)
		g.noteCommits(t)
	})

	// A lone node must come back. One of three stays away, so that the others take over.
	victim.Kill()
	if len(shared.Nodes) == 1 {
		shared.start(t)
	} else {
		defer shared.start(t)
	}

	groups = inEach(t, "the broker is killed and then a member", groups, func(t *testing.T, g *group) {
		g.noteCommits(t)
		g.settle(t)
		g.kill()
		g.settle(t)
	})

	inEach(t, "a new member resumes where the last one left", groups, func(t *testing.T, g *group) {
		g.leave(t, false)
		end := g.written
		g.write(t)
		g.join(t)
		g.settle(t)
		if first := g.members[0].lowestOffset(); first != end {
			t.Errorf("it began at offset %d, but the group had read up to %d", first, end)
		}
	})
}

// inEach runs a stage for all groups at once, and returns those that passed.
// Parallel subtests would run only as many at a time as there are cores.
func inEach(t *testing.T, name string, groups []*group, stage func(*testing.T, *group)) []*group {
	t.Run(name, func(t *testing.T) {
		var running sync.WaitGroup
		for _, g := range groups {
			running.Go(func() {
				t.Run(g.name, func(t *testing.T) {
					defer g.explainFailure(t)
					stage(t, g)
				})
			})
		}
		running.Wait()
	})
	return slices.DeleteFunc(groups, func(g *group) bool { return g.failed })
}
