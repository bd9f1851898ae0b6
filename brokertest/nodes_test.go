package brokertest_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/brokertest"
)

// startThree starts three nodes with one partition of topic t, and brief elections.
func startThree(t *testing.T, opts ...brokertest.Option) *brokertest.Cluster {
	t.Helper()
	return brokertest.Start(t, append(opts, brokertest.WithNodes(3), brokertest.WithTopic("t", 1),
		brokertest.WithSettings(map[string]string{"controller.quorum.election.timeout.ms": "300"}))...)
}

// metadataAt returns what the node at addr itself says of the cluster.
func metadataAt(t *testing.T, addr string) *kmsg.MetadataResponse {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must(t, err)
	defer client.Close()
	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client.SeedBrokers()[0])
	must(t, err)
	return reply
}

// awaitInSync returns once topic t has a leader and that many in-sync replicas.
func awaitInSync(t *testing.T, addr string, replicas int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		partition := metadataAt(t, addr).Topics[0].Partitions[0]
		if partition.Leader > 0 && len(partition.ISR) == replicas {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the partition is %+v, want a leader and %d replicas in sync", partition, replicas)
		}
	}
}

func TestEveryNodeKnowsTheWholeClusterWhenStartReturns(t *testing.T) {
	t.Parallel()
	c := startThree(t, brokertest.WithSettings(map[string]string{"broker.rack": "west"}),
		brokertest.WithNodeSettings(1, map[string]string{"broker.rack": "east"}))
	for _, addr := range c.Addrs() {
		m := metadataAt(t, addr)
		if len(m.Brokers) != 3 || len(m.Topics) != 1 || len(m.Topics[0].Partitions[0].ISR) != 3 {
			t.Fatalf("%s says %+v", addr, m)
		}
		for _, b := range m.Brokers {
			i := slices.Index(c.Addrs(), fmt.Sprint(b.Host, ":", b.Port))
			if int(b.NodeID) != i+1 || *b.Rack != []string{"west", "east", "west"}[i] {
				t.Errorf("node %d has the id %d and the rack %q", i, b.NodeID, *b.Rack)
			}
		}
	}
}

func TestTheOthersCarryOnWithoutTheLeaderAndTakeItBack(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	for i, takeDown := range []func(int){c.Stop, c.Kill, c.PowerCut, c.Wipe} {
		awaitInSync(t, c.Addrs()[0], 3)
		leader := c.Leader("t", 0)
		takeDown(leader)
		if c.Leader("t", 0) == leader {
			t.Fatalf("node %d leads while it is down", leader)
		}
		if offset := produce(t, c); offset != int64(i) {
			t.Fatalf("record %d got offset %d", i, offset)
		}
		c.Restart(leader)
	}
	awaitInSync(t, c.Addrs()[0], 3)
}

func TestNodesThatNeedEachOtherRestartTogether(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	produce(t, c)
	for node := range c.Addrs() {
		c.Kill(node)
	}
	c.Restart(0, 1, 2, 0)
	awaitInSync(t, c.Addrs()[0], 3)
	if offset := produce(t, c); offset != 1 {
		t.Errorf("the second record got offset %d", offset)
	}
}

func TestALoneNodeThatIsWipedStartsAfresh(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithTopic("t", 1))
	c.Wipe(0)
	c.Restart(0)
	if topics := metadataAt(t, c.Addrs()[0]).Topics; len(topics) != 0 {
		t.Errorf("the node still has %+v", topics)
	}
}

func TestAGoroutineMayUseTheClusterUntilAfterItsTest(t *testing.T) {
	t.Parallel()
	chaos, stop := context.WithCancel(t.Context())
	rounds := make(chan struct{})
	var goroutine sync.WaitGroup
	failure := runTest(func(t *fakeT) {
		c := brokertest.Start(t, brokertest.WithTopic("t", 1))
		goroutine.Go(func() {
			for chaos.Err() == nil {
				c.Kill(0)
				c.CutClients(0)
				c.Restart(0)
				c.Heal()
				c.Leader("t", 0)
				select {
				case rounds <- struct{}{}:
				default:
				}
			}
		})
		for range 3 {
			<-rounds
			c.Committed("g", "t", 0)
			c.LoseReply(brokertest.Request{API: "Produce"}).Clear()
		}
	})
	<-rounds
	stop()
	goroutine.Wait()
	if failure != "" {
		t.Error(failure)
	}
}
