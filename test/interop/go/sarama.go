package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/IBM/sarama"
)

// rejoinPause keeps a member from spinning while the broker is down.
const rejoinPause = 100 * time.Millisecond

type saramaClient struct{ server string }

func (c saramaClient) produce(topic string, partition int, codec string, records []record) error {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer([]string{c.server}, config)
	if err != nil {
		return err
	}
	defer producer.Close()
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		m := &sarama.ProducerMessage{
			Topic: topic, Partition: int32(partition),
			Timestamp: r.timestamp, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value),
		}
		for _, h := range r.headers {
			m.Headers = append(m.Headers, sarama.RecordHeader{Key: h.key, Value: h.value})
		}
		messages = append(messages, m)
	}
	if err := producer.SendMessages(messages); err != nil {
		return err
	}
	for i, m := range messages {
		if m.Offset != int64(i) {
			return fmt.Errorf("record %d was acknowledged at %d", i, m.Offset)
		}
	}
	return nil
}

// consume leaves its consumer open, since closing waits for the last, empty fetch.
func (c saramaClient) consume(topic string, partition int, committed bool, each func(int64, record)) error {
	config := sarama.NewConfig()
	if committed {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	consumer, err := sarama.NewConsumer([]string{c.server}, config)
	if err != nil {
		return err
	}
	reader, err := consumer.ConsumePartition(topic, int32(partition), sarama.OffsetOldest)
	if err != nil {
		return err
	}
	for m := range reader.Messages() {
		r := record{timestamp: m.Timestamp, key: m.Key, value: m.Value}
		for _, h := range m.Headers {
			r.headers = append(r.headers, header{h.Key, h.Value})
		}
		if each(m.Offset, r); m.Offset+1 == reader.HighWaterMarkOffset() {
			break
		}
	}
	return nil
}

func (c saramaClient) member(ctx context.Context, topic, group string) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Session.Timeout = sessionTimeout
	member, err := sarama.NewConsumerGroup([]string{c.server}, group, config)
	if err != nil {
		return err
	}
	// Each call lasts for one generation.
	for ctx.Err() == nil {
		if err := member.Consume(ctx, []string{topic}, saramaHandler{}); err != nil {
			log.Print(err)
			time.Sleep(rejoinPause)
		}
	}
	return member.Close()
}

type saramaHandler struct{}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		report(int(m.Partition), m.Offset, m.Value)
		session.MarkMessage(m, "")
	}
	return nil
}
