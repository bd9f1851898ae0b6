package controller_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
)

func TestPlacementIsEvenAndPrefersActiveBrokers(t *testing.T) {
	const laps = 12
	for active := ids.NodeID(1); active <= 5; active++ {
		for replicas := int16(1); replicas <= int16(active)+2; replicas++ {
			t.Run(fmt.Sprintf("%d replicas on %d active brokers", replicas, active), func(t *testing.T) {
				topic := newCluster(t, active, 2).mustCreate(sized("t", laps*int32(active), replicas))
				inSync := min(int(replicas), int(active))
				leads, holds := map[ids.NodeID]int{}, map[ids.NodeID]int{}
				successions := map[[2]ids.NodeID]bool{}
				for index, p := range topic.Partitions() {
					nodes := map[ids.NodeID]bool{}
					for _, replica := range p.Replicas {
						nodes[replica.Node] = true
						holds[replica.Node]++
					}
					if len(nodes) != int(replicas) || len(p.ISR) != inSync || p.Leader != p.Replicas[0].Node {
						t.Fatalf("partition %d is %+v", index, p)
					}
					leads[p.Leader]++
					if inSync > 1 {
						successions[[2]ids.NodeID(p.ISR)] = true
					}
				}
				for node := ids.NodeID(1); node <= active; node++ {
					if leads[node] != laps || holds[node] != laps*inSync {
						t.Errorf("broker %d leads %d and holds %d", node, leads[node], holds[node])
					}
				}
				if inSync > 1 && len(successions) != int(active*(active-1)) {
					t.Errorf("not every broker is next in line for every other: %v", successions)
				}
			})
		}
	}
}

func TestNothingIsPlacedWhileEveryBrokerIsFenced(t *testing.T) {
	outcomes, _ := newCluster(t, 0, 2).create(sized("t", 1, 1))
	wantCode(t, outcomes[0].Err, kerr.InvalidReplicationFactor)
}

// inRacks has a broker for each letter, which names its rack. Capitals are fenced.
func inRacks(t *testing.T, racks string) *cluster {
	t.Helper()
	c := newCluster(t, 0, 0)
	for i, letter := range strings.Split(racks, "") {
		node, rack := ids.NodeID(i+1), strings.ToLower(letter)
		c.register(controller.Registration{Node: node, Rack: rack, OffsetsReplicas: 3})
		if letter != rack {
			c.commit(controller.Fence(c.image, c.settings, node)...)
		}
	}
	return c
}

func TestReplicasAreSpreadOverRacksBeforeAllElse(t *testing.T) {
	for _, racks := range []string{"abc", "aabb", "aaabbbccc", "aaaab", "aabbc", "aaB", "aAbBcc", "abcdabcd"} {
		for replicas := 1; replicas <= len(racks); replicas++ {
			c := inRacks(t, racks)
			for index, p := range c.mustCreate(sized("t", 60, int16(replicas))).Partitions() {
				held, fencedIn := map[string]int{}, map[string]bool{}
				for _, replica := range p.Replicas {
					broker := c.image.Broker(replica.Node)
					held[broker.Rack]++
					fencedIn[broker.Rack] = fencedIn[broker.Rack] || broker.Fenced
				}
				for spare := range c.image.Brokers() {
					if _, used := p.Replica(spare.ID); used {
						continue
					}
					for _, most := range held {
						if most > held[spare.Rack]+1 || fencedIn[spare.Rack] && !spare.Fenced {
							t.Fatalf("racks %s: partition %d is %s, and broker %d was a better choice", racks, index, describe(p), spare.ID)
						}
					}
				}
				if p.Leader != p.Replicas[0].Node {
					t.Fatalf("racks %s: partition %d is %s", racks, index, describe(p))
				}
			}
		}
	}
}

func TestRacksOfOneSizeShareTheLoadEvenly(t *testing.T) {
	for replicas := 1; replicas <= 6; replicas++ {
		leads, holds := map[ids.NodeID]int{}, map[ids.NodeID]int{}
		for _, p := range inRacks(t, "aabbcc").mustCreate(sized("t", 60, int16(replicas))).Partitions() {
			leads[p.Leader]++
			for _, node := range p.ISR {
				holds[node]++
			}
		}
		for node := ids.NodeID(1); node <= 6; node++ {
			if leads[node] != 10 || holds[node] != 10*replicas {
				t.Errorf("%d replicas: broker %d leads %d and holds %d", replicas, node, leads[node], holds[node])
			}
		}
	}
}
