package brokertest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
)

func ExampleStart() {
	runTest(func(t *fakeT) { // In a test, t is its *testing.T.
		cluster := brokertest.Start(t, brokertest.WithTopic("orders", 1))

		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		order := &kgo.Record{Topic: "orders", Value: []byte("one spool of thread")}
		if err := client.ProduceSync(context.Background(), order).FirstErr(); err != nil {
			t.Fatal(err)
		}

		cluster.PowerCut(0)
		cluster.Restart(0)

		client.AddConsumeTopics("orders")
		for _, record := range client.PollFetches(context.Background()).Records() {
			fmt.Println(string(record.Value))
		}
	})
	// Output: one spool of thread
}

func ExampleCluster_FailRequest() {
	runTest(func(t *fakeT) {
		cluster := brokertest.Start(t, brokertest.WithTopic("orders", 1))
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()

		cluster.FailRequest(brokertest.Request{API: "Produce", Topic: "orders"}, kerr.InvalidRecord.Code)

		for range 2 {
			err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "orders"}).FirstErr()
			fmt.Println("refused:", errors.Is(err, kerr.InvalidRecord))
		}
	})
	// Output:
	// refused: true
	// refused: false
}

func ExampleCluster_HoldRequest() {
	runTest(func(t *fakeT) {
		cluster := brokertest.Start(t, brokertest.WithTopic("orders", 1,
			brokertest.TopicRecords(brokertest.Record{Value: "one spool of thread"})))
		slowCommit := cluster.HoldRequest(brokertest.Request{API: "OffsetCommit", Group: "billing"})

		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		committed := make(chan error)
		go func() {
			ctx := context.Background()
			committed <- client.CommitRecords(ctx, client.PollFetches(ctx).Records()...)
		}()

		slowCommit.Wait()
		fmt.Println(cluster.Committed("billing", "orders", 0))
		slowCommit.Clear()
		cluster.WaitForCommit("billing", "orders", 0, 1)
		fmt.Println(cluster.Committed("billing", "orders", 0), <-committed)
	})
	// Output:
	// -1
	// 1 <nil>
}

func ExampleCluster_MoveLeader() {
	runTest(func(t *fakeT) {
		cluster := brokertest.Start(t, brokertest.WithNodes(3), brokertest.WithTopic("orders", 1))

		cluster.MoveLeader("orders", 0, 2)
		fmt.Println("node 2 leads:", cluster.Leader("orders", 0) == 2)
		cluster.Kill(2)
		fmt.Println("node 2 leads:", cluster.Leader("orders", 0) == 2)
	})
	// Output:
	// node 2 leads: true
	// node 2 leads: false
}
