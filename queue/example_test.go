package queue_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/odradek-mq/odradek/broker"
	"github.com/odradek-mq/odradek/queue"
)

func Example() {
	config, stop := exampleBroker("orders")
	defer stop()
	ctx, done := context.WithCancel(context.Background())
	defer done()

	producer, err := queue.NewProducer(queue.ProducerConfig{Config: config})
	check(err)
	check(producer.Produce(ctx, queue.Record{Topic: "orders", Value: []byte("one spool of thread")}))
	check(producer.Close(ctx))

	consumer, err := queue.NewConsumer(queue.ConsumerConfig{
		Config: config, Group: "billing", Topics: []string{"orders"},
		Handler: func(_ context.Context, order queue.Record) error {
			fmt.Printf("%s\n", order.Value)
			done()
			return nil
		},
	})
	check(err)
	check(consumer.Run(ctx))
	// Output: one spool of thread
}

func ExampleEmit() {
	config, stop := exampleBroker("words", "shouts")
	defer stop()
	produce(config, "words", "odradek")

	shouter, err := queue.NewConsumer(queue.ConsumerConfig{
		Config: config, Group: "shouter", Topics: []string{"words"}, Delivery: queue.ExactlyOnce,
		Handler: func(ctx context.Context, word queue.Record) error {
			return queue.Emit(ctx, queue.Record{Topic: "shouts", Key: word.Key, Value: bytes.ToUpper(word.Value)})
		},
	})
	check(err)
	go func() { check(shouter.Run(context.Background())) }()

	fmt.Printf("%s\n", first(config, "shouts").Value)
	check(shouter.Close(context.Background()))
	// Output: ODRADEK
}

func ExamplePermanent() {
	config, stop := exampleBroker("orders", "unreadable")
	defer stop()
	produce(config, "orders", "not a number")

	consumer, err := queue.NewConsumer(queue.ConsumerConfig{
		Config: config, Group: "billing", Topics: []string{"orders"},
		Retry:     queue.Retry{Attempts: queue.Forever},
		OnFailure: queue.DeadLetter, DeadLetterTopic: "unreadable",
		Handler: func(_ context.Context, order queue.Record) error {
			var amount int
			_, err := fmt.Sscan(string(order.Value), &amount)
			return queue.Permanent(err)
		},
	})
	check(err)
	go func() { check(consumer.Run(context.Background())) }()

	for _, header := range first(config, "unreadable").Headers {
		if header.Key == queue.HeaderError {
			fmt.Printf("%s\n", header.Value)
		}
	}
	check(consumer.Close(context.Background()))
	// Output: expected integer
}

// exampleBroker starts one in this process. Any Kafka broker would do.
func exampleBroker(topics ...string) (config queue.Config, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	quiet := slog.New(slog.DiscardHandler)
	settings := broker.Config{Listen: "127.0.0.1:0", DataDir: dir, Logger: quiet}
	for _, topic := range topics {
		settings.Topics = append(settings.Topics, broker.Topic{Name: topic})
	}
	node, err := broker.Start(context.Background(), settings)
	check(err)
	return queue.Config{Brokers: []string{node.Addr()}, Logger: quiet, IgnoreEnvironment: true}, func() {
		check(node.Close())
		check(os.RemoveAll(dir))
	}
}

func produce(config queue.Config, topic, value string) {
	producer, err := queue.NewProducer(queue.ProducerConfig{Config: config})
	check(err)
	check(producer.Produce(context.Background(), queue.Record{Topic: topic, Value: []byte(value)}))
	check(producer.Close(context.Background()))
}

// first waits for a topic to have a record, and returns it.
func first(config queue.Config, topic string) (record queue.Record) {
	ctx, done := context.WithCancel(context.Background())
	defer done()
	consumer, err := queue.NewConsumer(queue.ConsumerConfig{
		Config: config, Group: "reader", Topics: []string{topic},
		Handler: func(_ context.Context, r queue.Record) error {
			record = r
			done()
			return nil
		},
	})
	check(err)
	check(consumer.Run(ctx))
	return record
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
