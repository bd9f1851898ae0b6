package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/IBM/sarama"
)

// A saramaCopier handles the claims of its own group.
type saramaCopier struct {
	saramaHandler
	input, output string
	partitions    int32

	group    sarama.ConsumerGroup
	producer sarama.SyncProducer
	joined   bool
	arrivals chan arrival
	pending  *arrival // taken, and not yet in a committed transaction
}

// An arrival is a record and the generation in which it was read.
type arrival struct {
	message *sarama.ConsumerMessage
	member  *sarama.ConsumerGroupMetadata
}

func (c saramaClient) copy(input, output string, partitions int32) (err error) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Transaction.ID = output
	// It refuses a transactional id without these three.
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Net.MaxOpenRequests = 1

	copier := &saramaCopier{input: input, output: output, partitions: partitions, arrivals: make(chan arrival)}
	if copier.producer, err = sarama.NewSyncProducer([]string{c.server}, config); err != nil {
		return err
	}
	defer copier.producer.Close()
	if copier.group, err = sarama.NewConsumerGroup([]string{c.server}, output, config); err != nil {
		return err
	}
	defer copier.group.Close()

	steps := bufio.NewScanner(os.Stdin)
	for steps.Scan() {
		if err := copier.take(steps.Text()); errors.Is(err, sarama.ErrProducerFenced) {
			fmt.Println("fenced")
			return nil
		} else if err != nil {
			return err
		}
		fmt.Println("ok")
	}
	return steps.Err()
}

func (c *saramaCopier) take(step string) error {
	switch step {
	case "begin":
		return c.producer.BeginTxn()
	case "copy":
		return c.copy()
	case "commit":
		c.pending = nil
		return c.producer.CommitTxn()
	case "abort":
		return c.producer.AbortTxn()
	}
	return fmt.Errorf("unknown step %q", step)
}

func (c *saramaCopier) copy() error {
	if !c.joined {
		c.joined = true
		go c.consume()
	}
	if c.pending == nil {
		c.pending = new(<-c.arrivals)
	}
	var copies []*sarama.ProducerMessage
	for partition := range c.partitions {
		copies = append(copies, &sarama.ProducerMessage{Topic: c.output, Partition: partition, Value: sarama.ByteEncoder(c.pending.message.Value)})
	}
	if err := c.producer.SendMessages(copies); err != nil {
		return err
	}
	return c.producer.AddMessageToTxnWithGroupMetadata(c.pending.message, c.pending.member, nil)
}

// consume stays in the group until that is closed. Each call of Consume lasts for one generation.
func (c *saramaCopier) consume() {
	for {
		if err := c.group.Consume(context.Background(), []string{c.input}, c); errors.Is(err, sarama.ErrClosedConsumerGroup) {
			return
		} else if err != nil {
			log.Print(err)
			time.Sleep(rejoinPause)
		}
	}
}

func (c *saramaCopier) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		select {
		case c.arrivals <- arrival{m, sarama.NewConsumerGroupMetadataFromSession(session, c.output, nil)}:
		case <-session.Context().Done():
			return nil
		}
	}
	return nil
}
