package brokertest_test

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
)

// consume returns the first n records of topic t.
func consume(t *testing.T, c *brokertest.Cluster, n int) (records []*kgo.Record) {
	t.Helper()
	client := connect(t, c, kgo.ConsumeTopics("t"))
	for len(records) < n {
		fetches := client.PollFetches(t.Context())
		must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestATopicStartsWithItsSettingsReplicasAndRecords(t *testing.T) {
	t.Parallel()
	records := make([]brokertest.Record, 5000)
	for i := range records {
		records[i] = brokertest.Record{Partition: int32(i % 2), Key: "k" + strconv.Itoa(i), Value: strconv.Itoa(i)}
	}
	c := brokertest.Start(t, brokertest.WithNodes(3), brokertest.WithTopic("t", 2, brokertest.TopicReplicas(2),
		brokertest.TopicSettings(map[string]string{"retention.ms": "86400000"}), brokertest.TopicRecords(records...)))

	for _, got := range consume(t, c, len(records)) {
		if want := records[2*got.Offset+int64(got.Partition)]; string(got.Key) != want.Key || string(got.Value) != want.Value {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
	if p := metadataAt(t, c.Addrs()[0]).Topics[0].Partitions[0]; len(p.Replicas) != 2 {
		t.Errorf("the replicas are %v", p.Replicas)
	}
	described, err := kadm.NewClient(connect(t, c)).DescribeTopicConfigs(t.Context(), "t")
	must(t, err)
	for _, setting := range described[0].Configs {
		if setting.Key == "retention.ms" && setting.MaybeValue() != "86400000" {
			t.Errorf("retention.ms is %s", setting.MaybeValue())
		}
	}
}

func TestEveryNodeKnowsAMovedLeaderWhetherOrNotItHadAReplica(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithNodes(3), brokertest.WithTopic("t", 1, brokertest.TopicReplicas(2)))
	for node := range c.Addrs() {
		c.MoveLeader("t", 0, node)
		for _, addr := range c.Addrs() {
			if p := metadataAt(t, addr).Topics[0].Partitions[0]; int(p.Leader) != node+1 || len(p.Replicas) != 2 {
				t.Errorf("after a move to node %d, %s says %+v", node, addr, p)
			}
		}
		if leader, offset := c.Leader("t", 0), produce(t, c); leader != node || offset != int64(node) {
			t.Errorf("after a move to node %d, node %d leads at offset %d", node, leader, offset)
		}
	}
}
