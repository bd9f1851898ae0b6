package brokertest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
)

// briefSessions has silence noticed soon.
var briefSessions = brokertest.WithSettings(map[string]string{"broker.session.timeout.ms": "600", "broker.heartbeat.interval.ms": "100"})

func TestTheOthersCarryOnWithoutAnIsolatedLeaderUntilItsLinksHeal(t *testing.T) {
	t.Parallel()
	c := startThree(t, briefSessions, brokertest.WithSettings(map[string]string{"offsets.topic.num.partitions": "1"}))
	must(t, commit(t, connect(t, c), "g", "t", 7))
	c.MoveLeader("t", 0, 0)
	c.MoveLeader("__consumer_offsets", 0, 0)

	c.Isolate(0)
	if leader := c.Leader("t", 0); leader == 0 {
		t.Fatal("the isolated node still leads")
	}
	if stale := metadataAt(t, c.Addrs()[0]); len(stale.Brokers) == 2 {
		t.Errorf("the isolated node has heard that it is fenced: %+v", stale)
	}
	wantCommitted(t, c, 7)

	c.Heal()
	c.MoveLeader("t", 0, 0)
	produce(t, c)
}

func TestANodeRestartsWhileAnotherIsCutOff(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithNodes(2))
	c.Cut(0, 1)
	c.Restart(0)
}

func TestClientsThatAreCutOffHearNothingUntilTheLinkHeals(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.WithNodes(2), brokertest.WithTopic("t", 1))
	client := connect(t, c)
	must(t, commit(t, client, "g", "t", 1))
	c.CutClients(0)
	c.CutClients(1)

	produced := make(chan error, 1)
	client.Produce(t.Context(), &kgo.Record{Topic: "t"}, func(_ *kgo.Record, err error) { produced <- err })
	c.Restart(1) // which takes the link between the nodes
	wantCommitted(t, c, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := connect(t, c).Ping(ctx); !errors.Is(err, context.DeadlineExceeded) || len(produced) > 0 {
		t.Errorf("got %v and %d answers, want silence", err, len(produced))
	}

	c.Heal()
	must(t, <-produced)
}
