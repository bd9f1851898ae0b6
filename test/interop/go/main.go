// This program drives sarama or kafka-go, with next to no settings. Its first
// argument names the client; ../programs_test.go describes the rest.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const sessionTimeout = 10 * time.Second

// A client is a library that knows its server.
type client interface {
	// produce writes to an empty partition.
	produce(topic string, partition int, codec string, records []record) error
	// consume reads a partition from its start to its end.
	consume(topic string, partition int, committed bool, each func(offset int64, r record)) error
	// member reports what it reads in a group, and leaves when ctx ends.
	member(ctx context.Context, topic, group string) error
	// copy takes the steps of transactions from standard input.
	copy(input, output string, partitions int32) error
}

func main() {
	if err := dispatch(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func dispatch(args []string) error {
	visitors := map[string]visitor{"sarama": saramaVisit, "kafka-go": kafkaGoVisit}
	if len(args) == 2 && args[1] == "visit" && visitors[args[0]] != nil {
		return visitors[args[0]].answerEachLine()
	}
	if len(args) < 4 {
		return errors.New("usage: CLIENT COMMAND SERVER ARGUMENT..., or CLIENT visit")
	}
	name, command, server := args[0], args[1], args[2]
	c, known := map[string]client{"sarama": saramaClient{server}, "kafka-go": kafkaGoClient{server}}[name]
	if !known {
		return fmt.Errorf("unknown client %q", name)
	}
	return run(c, command, args[3:])
}

func run(c client, command string, args []string) error {
	switch command {
	case "produce":
		return produce(c, args[0], args[1:])
	case "consume":
		return consume(c, args[0] == "read_committed", args[1:])
	case "member":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		return c.member(ctx, args[0], args[1])
	case "copy":
		partitions, err := strconv.Atoi(args[2])
		if err != nil {
			return err
		}
		return c.copy(args[0], args[1], int32(partitions))
	}
	return fmt.Errorf("unknown command %q", command)
}

func produce(c client, topic string, codecs []string) error {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	var records []record
	for line := range strings.Lines(string(input)) {
		r, err := parse(line)
		if err != nil {
			return err
		}
		records = append(records, r)
	}
	for partition, codec := range codecs {
		if err := c.produce(topic, partition, codec, records); err != nil {
			return fmt.Errorf("produce with %s: %w", codec, err)
		}
	}
	return nil
}

func consume(c client, committed bool, names []string) error {
	for _, name := range names {
		dash := strings.LastIndexByte(name, '-')
		partition, err := strconv.Atoi(name[dash+1:])
		if err == nil {
			err = c.consume(name[:dash], partition, committed, func(offset int64, r record) { fmt.Println(name, offset, r) })
		}
		if err != nil {
			return fmt.Errorf("consume %s: %w", name, err)
		}
	}
	return nil
}

// report tells of a record that a member has read.
func report(partition int, offset int64, value []byte) {
	fmt.Printf("%d %d %s\n", partition, offset, value)
}
