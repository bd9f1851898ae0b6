package brokertest_test

import (
	"context"
	"fmt"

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
