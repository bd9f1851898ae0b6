package brokertest_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
)

func TestAGroupResumesAtItsCommitAfterAPowerCut(t *testing.T) {
	for groupType, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(groupType, func(t *testing.T) {
			c := brokertest.Start(t, brokertest.WithTopic("t", 1))
			for range 2 {
				if want, got := produce(t, c), consumeOne(t, c, groupType, opts); got != want {
					t.Errorf("the group began at offset %d, want %d", got, want)
				}
				c.PowerCut(0)
				c.Restart(0)
			}
		})
	}
}

// consumeOne joins a group, commits the first record that it gets, and leaves.
func consumeOne(t *testing.T, c *brokertest.Cluster, groupType string, opts []kgo.Opt) (offset int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(c.Addrs()...), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit())...)
	must(t, err)
	defer client.Close()
	fetches := client.PollRecords(ctx, 1)
	must(t, fetches.Err())
	must(t, client.CommitUncommittedOffsets(ctx))

	listed, err := kadm.NewClient(client).ListGroupsByType(ctx, []string{groupType})
	must(t, err)
	if len(listed) != 1 {
		t.Errorf("the %s groups are %v", groupType, listed)
	}
	return fetches.Records()[0].Offset
}
