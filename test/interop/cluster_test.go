//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/test/process"
)

const pollInterval = 50 * time.Millisecond

// A cluster is nodes of the broker under test. Clients are told only of the
// first, which no test kills unless it is alone, and must find the others.
type cluster struct{ *process.Cluster }

// ownCluster starts a parallel test on three nodes of its own.
func ownCluster(t *testing.T, options ...process.Option) cluster {
	t.Helper()
	t.Parallel()
	return startCluster(t, 3, brokerSettings(), options...)
}

// startCluster starts nodes that stop with the test.
func startCluster(t *testing.T, size int, settings map[string]string, options ...process.Option) cluster {
	t.Helper()
	nodes, err := process.NewCluster(server, t.TempDir(), size, settings, options...)
	if err != nil {
		t.Fatal(err)
	}
	c := cluster{nodes}
	c.start(t)
	t.Cleanup(func() {
		if err := c.stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log(c.Output())
		}
	})
	return c
}

func (c cluster) seed() string { return c.Nodes[0].Addr }

// start brings up every node that is down.
func (c cluster) start(t *testing.T) {
	t.Helper()
	if err := c.Start(bounded(t)); err != nil {
		t.Fatal(err)
	}
}

// stop fails if Odradek does not stop cleanly. Kafka's last nodes would wait for their quorum.
func (c cluster) stop() error {
	if *brokerFlag == "kafka" {
		c.Kill()
	}
	return c.Stop()
}

func (c cluster) connect(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(c.seed()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// createTopic makes a topic with a replica of each partition on every node.
func (c cluster) createTopic(t *testing.T, name string, partitions int, settings map[string]*string) {
	t.Helper()
	if _, err := kadm.NewClient(c.connect(t)).CreateTopic(bounded(t), int32(partitions), int16(len(c.Nodes)), settings, name); err != nil {
		t.Fatalf("create topic %s: %v", name, err)
	}
	c.awaitPartition(t, name, "a leader", hasLeader)
}

// createPartition makes a topic of one partition, on the given replicas.
func (c cluster) createPartition(t *testing.T, topic string, replicas ...int32) {
	t.Helper()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}}
	if resp, err := req.RequestWith(bounded(t), c.connect(t)); err != nil || resp.Topics[0].ErrorCode != 0 {
		t.Fatalf("create topic %s: %v, %+v", topic, err, resp)
	}
	c.awaitPartition(t, topic, "a leader", hasLeader)
}

// A state is a partition as Metadata gives it.
type state = kmsg.MetadataResponseTopicPartition

func hasLeader(s state) bool { return s.Leader >= 0 }

// ledBy holds once a partition has the leader, and in sync exactly the given replicas, which are in order.
func ledBy(leader int32, inSync ...int32) func(state) bool {
	return func(s state) bool {
		return s.Leader == leader && slices.Equal(slices.Sorted(slices.Values(s.ISR)), inSync)
	}
}

// describe returns a topic's partitions, by index, as the first node knows them.
func (c cluster) describe(t *testing.T, topic string) map[int32]state {
	t.Helper()
	client := c.connect(t)
	defer client.Close()
	req := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	resp, err := req.RequestWith(bounded(t), client.SeedBrokers()[0])
	if err != nil {
		t.Fatalf("describe topic %s: %v", topic, err)
	}
	states := map[int32]state{}
	for _, s := range resp.Topics[0].Partitions {
		states[s.Partition] = s
	}
	return states
}

// awaitPartition returns once a topic's first partition is as wanted.
func (c cluster) awaitPartition(t *testing.T, topic, what string, wanted func(state) bool) {
	t.Helper()
	eventually(t, func() error {
		if s, known := c.describe(t, topic)[0]; !known || !wanted(s) {
			return fmt.Errorf("%s-0 is to have %s, but is %+v", topic, what, s)
		}
		return nil
	})
}

func (c cluster) coordinator(t *testing.T, group string) (node *process.Broker) {
	t.Helper()
	client := c.connect(t)
	defer client.Close()
	eventually(t, func() error {
		found := kadm.NewClient(client).FindGroupCoordinators(bounded(t), group)[group]
		if found.Err == nil {
			node = c.Node(found.NodeID)
		}
		return found.Err
	})
	return node
}

// eventually returns once check succeeds.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(stepTimeout)
	for tick := time.Tick(pollInterval); ; <-tick {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", stepTimeout, err)
		}
	}
}
