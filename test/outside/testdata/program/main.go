// Command program imports only queue.
package main

import (
	"context"
	"log"

	"github.com/odradek-mq/odradek/queue"
)

func main() {
	consumer, err := queue.NewConsumer(queue.ConsumerConfig{
		Group: "billing", Topics: []string{"orders"},
		Handler: func(context.Context, queue.Record) error { return nil },
	})
	if err == nil {
		err = consumer.Run(context.Background())
	}
	if err != nil {
		log.Fatal(err)
	}
}
