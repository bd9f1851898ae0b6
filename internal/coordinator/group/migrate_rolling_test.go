package group_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
)

const (
	rollingPartitions = 6
	rollingMembers    = 3
)

// owners follows what real clients are told by their library.
type owners struct {
	t       *testing.T
	changed chan struct{}

	mu sync.Mutex
	of map[int32]*kgo.Client
}

func (o *owners) assigned(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	o.update(topics, func(partition int32) {
		if other := o.of[partition]; other != nil && other != client {
			o.t.Errorf("partition %d has two owners", partition)
		}
		o.of[partition] = client
	})
}

func (o *owners) revoked(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	o.update(topics, func(partition int32) {
		if o.of[partition] == client {
			delete(o.of, partition)
		}
	})
}

func (o *owners) update(topics map[string][]int32, each func(partition int32)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, partition := range topics["orders"] {
		each(partition)
	}
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

func (o *owners) areEven() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	loads := map[*kgo.Client]int{}
	for _, client := range o.of {
		if loads[client]++; loads[client] > rollingPartitions/rollingMembers {
			return false
		}
	}
	return len(o.of) == rollingPartitions
}

func (o *owners) awaitEven() {
	o.t.Helper()
	for patience := time.After(30 * time.Second); !o.areEven(); {
		select {
		case <-o.changed:
		case <-patience:
			o.t.Fatal("the members never shared the partitions evenly")
		}
	}
}

func TestARollingRestartMovesRealConsumersToTheOtherProtocolAndBack(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			t.Parallel()
			cluster := brokertest.Start(t, brokertest.WithTopic("orders", rollingPartitions), brokertest.WithSettings(map[string]string{
				"group.consumer.heartbeat.interval.ms": "20", "group.consumer.min.heartbeat.interval.ms": "20",
				"group.consumer.assignment.interval.ms": "0",
			}))
			connect := func(opts ...kgo.Opt) *kgo.Client {
				client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(cluster.Addrs()...))...)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(client.Close)
				return client
			}
			admin := kadm.NewClient(connect())
			o := &owners{t: t, changed: make(chan struct{}, 1), of: map[int32]*kgo.Client{}}

			var members [rollingMembers]*kgo.Client
			for _, protocol := range []string{"classic", "consumer", "classic"} {
				for i, old := range members {
					opts := []kgo.Opt{
						kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.Balancers(balancer), kgo.HeartbeatInterval(20 * time.Millisecond),
						kgo.OnPartitionsAssigned(o.assigned), kgo.OnPartitionsRevoked(o.revoked), kgo.OnPartitionsLost(o.revoked),
					}
					if protocol == "consumer" {
						opts = append(opts, kgo.ServerSideBalancer())
					}
					if old != nil {
						old.Close()
					}
					if members[i] = connect(opts...); members[rollingMembers-1] != nil {
						o.awaitEven()
					}
				}
				if groups, err := admin.ListGroupsByType(t.Context(), []string{protocol}); err != nil || len(groups) != 1 {
					t.Fatalf("%s groups: %v, %v", protocol, groups, err)
				}
			}
		})
	}
}
