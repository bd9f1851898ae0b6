package user

import (
	"context"
	"testing"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

func TestAnOrderIsBilled(t *testing.T) {
	cluster := brokertest.Start(t, brokertest.WithTopic("orders", 1, brokertest.TopicRecords(brokertest.Record{Value: "thread"})))
	billed := make(chan string, 1)
	consumer, err := queue.NewConsumer(queue.ConsumerConfig{
		Config: queue.Config{Brokers: cluster.Addrs()}, Group: "billing", Topics: []string{"orders"},
		Handler: func(_ context.Context, order queue.Record) error {
			billed <- string(order.Value)
			return nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- consumer.Run(t.Context()) }()
	got := <-billed
	if closeErr, err := consumer.Close(t.Context()), <-ended; got != "thread" || closeErr != nil || err != nil {
		t.Errorf("billed %q, and then Close gave %v and Run %v", got, closeErr, err)
	}
	cluster.WaitForCommit("billing", "orders", 0, 1)
}
