package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A copier leaves it to its session to send offsets, and to rewind after an abort.
type copier struct {
	session       *kgo.GroupTransactSession
	input, output string
	partitions    int
}

func copyRecords(server, input, output, partitions string) (err error) {
	c := copier{input: input, output: output}
	if c.partitions, err = strconv.Atoi(partitions); err != nil {
		return err
	}
	c.session, err = kgo.NewGroupTransactSession(kgo.SeedBrokers(server), kgo.TransactionalID(output),
		kgo.ConsumerGroup(output), kgo.ServerSideBalancer(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer c.session.Close()

	steps := bufio.NewScanner(os.Stdin)
	for steps.Scan() {
		if err := c.take(context.Background(), steps.Text()); errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
			fmt.Println("fenced")
			return nil
		} else if err != nil {
			return err
		}
		fmt.Println("ok")
	}
	return steps.Err()
}

func (c copier) take(ctx context.Context, step string) error {
	switch step {
	case "begin":
		return c.session.Begin()
	case "copy":
		return c.copy(ctx)
	case "commit", "abort":
		commit := step == "commit"
		committed, err := c.session.End(ctx, kgo.TransactionEndTry(commit))
		if err == nil && committed != commit {
			return errors.New("the session aborted when it was to commit")
		}
		return err
	}
	return fmt.Errorf("unknown step %q", step)
}

func (c copier) copy(ctx context.Context) error {
	c.session.Client().AddConsumeTopics(c.input)
	var taken []*kgo.Record
	for len(taken) == 0 {
		fetches := c.session.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			return err
		}
		taken = fetches.Records()
	}
	var copies []*kgo.Record
	for partition := range int32(c.partitions) {
		copies = append(copies, &kgo.Record{Topic: c.output, Partition: partition, Value: taken[0].Value})
	}
	return c.session.ProduceSync(ctx, copies...).FirstErr()
}
