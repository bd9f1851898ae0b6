// Franz is a member of a group, with franz-go and next to no settings. It has
// only the member command of ../programs_test.go: the suite itself writes and
// reads with this client, but a member must be a process to be killed.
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
	if len(os.Args) != 6 || os.Args[1] != "member" {
		log.Fatal("usage: franz member SERVER TOPIC GROUP PROTOCOL")
	}
	server, topic, group, protocol := os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	opts := []kgo.Opt{kgo.SeedBrokers(server), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group), kgo.SessionTimeout(sessionTimeout)}
	if protocol == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// What one poll returns can be committed only once the next has begun, so the last is an empty one.
	for {
		fetches := client.PollFetches(ctx)
		if fetches.NumRecords() == 0 && ctx.Err() != nil {
			return
		}
		fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
		fetches.EachRecord(func(r *kgo.Record) { fmt.Printf("%d %d %s\n", r.Partition, r.Offset, r.Value) })
	}
}
