package user

import (
	"testing"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestASeededRecordOutlivesItsLeader(t *testing.T) {
	cluster := brokertest.Start(t, brokertest.WithNodes(3),
		brokertest.WithTopic("orders", 1, brokertest.TopicRecords(brokertest.Record{Value: "thread"})))
	cluster.Stop(cluster.Leader("orders", 0))

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumeTopics("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if fetches := client.PollFetches(t.Context()); fetches.NumRecords() != 1 {
		t.Fatalf("got %d records and %v", fetches.NumRecords(), fetches.Err())
	}
}
