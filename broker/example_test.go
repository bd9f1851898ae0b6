package broker_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/broker"
)

func ExampleStart() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	node, err := broker.Start(ctx, broker.Config{
		DataDir:  dir,
		Listen:   "localhost:0",
		Settings: map[string]string{"log.retention.hours": "24"},
		Topics:   []broker.Topic{{Name: "greetings", Partitions: 1}},
		Logger:   slog.New(slog.DiscardHandler),
	})
	check(err)
	defer func() { check(node.Close()) }()

	client, err := kgo.NewClient(kgo.SeedBrokers(node.Addr()), kgo.ConsumeTopics("greetings"))
	check(err)
	defer client.Close()
	check(client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr())
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Println(record.Offset, string(record.Value))
	}
	// Output: 0 hello
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
