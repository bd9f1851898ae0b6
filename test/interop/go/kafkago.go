package main

import (
	"context"
	"errors"
	"log"

	"github.com/segmentio/kafka-go"
)

// errNoTransactions is because its writer has none, and its reader hands out markers and aborted records.
var errNoTransactions = errors.New("kafka-go has no transactions")

type kafkaGoClient struct{ server string }

func (c kafkaGoClient) produce(topic string, partition int, codec string, records []record) error {
	writer := &kafka.Writer{
		Addr:     kafka.TCP(c.server),
		Topic:    topic,
		Balancer: kafka.BalancerFunc(func(kafka.Message, ...int) int { return partition }),
		// By default it neither waits for the broker nor hears of a refusal.
		RequiredAcks: kafka.RequireAll,
		BatchSize:    len(records),
	}
	defer writer.Close()
	if err := writer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	var messages []kafka.Message
	for _, r := range records {
		m := kafka.Message{Time: r.timestamp, Key: r.key, Value: r.value}
		for _, h := range r.headers {
			m.Headers = append(m.Headers, kafka.Header{Key: string(h.key), Value: h.value})
		}
		messages = append(messages, m)
	}
	return writer.WriteMessages(context.Background(), messages...)
}

// consume leaves its reader open, since closing waits for the last, empty fetch.
func (c kafkaGoClient) consume(topic string, partition int, committed bool, each func(int64, record)) error {
	if committed {
		return errNoTransactions
	}
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: []string{c.server}, Topic: topic, Partition: partition})
	for {
		m, err := reader.ReadMessage(context.Background())
		if err != nil {
			return err
		}
		r := record{timestamp: m.Time, key: m.Key, value: m.Value}
		for _, h := range m.Headers {
			r.headers = append(r.headers, header{[]byte(h.Key), h.Value})
		}
		if each(m.Offset, r); m.Offset+1 == m.HighWaterMark {
			return nil
		}
	}
}

func (c kafkaGoClient) member(ctx context.Context, topic, group string) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{c.server}, Topic: topic, GroupID: group,
		SessionTimeout: sessionTimeout, ErrorLogger: log.Default(),
	})
	for ctx.Err() == nil {
		// ReadMessage would commit a record before it is reported.
		m, err := reader.FetchMessage(ctx)
		if err == nil {
			report(m.Partition, m.Offset, m.Value)
			err = reader.CommitMessages(context.WithoutCancel(ctx), m)
		}
		if err != nil {
			log.Print(err)
		}
	}
	return reader.Close()
}

func (kafkaGoClient) copy(string, string, int32) error { return errNoTransactions }
