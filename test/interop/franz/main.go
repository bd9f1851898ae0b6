// Franz drives franz-go, with next to no settings. It has only the member and
// copy commands of ../programs_test.go: the suite itself writes and reads with
// this client.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const sessionTimeout = 10 * time.Second

func main() {
	commands := map[string]func(a, b, c, d string) error{"member": member, "copy": copyRecords}
	if len(os.Args) != 6 || commands[os.Args[1]] == nil {
		log.Fatal("usage: franz member SERVER TOPIC GROUP PROTOCOL, or franz copy SERVER INPUT OUTPUT PARTITIONS")
	}
	if err := commands[os.Args[1]](os.Args[2], os.Args[3], os.Args[4], os.Args[5]); err != nil {
		log.Fatal(err)
	}
}

func member(server, topic, group, protocol string) error {
	opts := []kgo.Opt{kgo.SeedBrokers(server), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.SessionTimeout(sessionTimeout)}
	if protocol == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// What one poll returns can be committed only once the next has begun, so the last is an empty one.
	for {
		fetches := client.PollFetches(ctx)
		if fetches.NumRecords() == 0 && ctx.Err() != nil {
			return nil
		}
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(r *kgo.Record) { fmt.Printf("%d %d %s\n", r.Partition, r.Offset, r.Value) })
	}
}
