package controller_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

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
