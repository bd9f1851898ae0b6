package broker_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/broker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newConfig(t *testing.T) broker.Config {
	return broker.Config{
		DataDir:  t.TempDir(),
		Listen:   "localhost:0",
		Settings: map[string]string{"http.listen": "localhost:0"},
		Topics:   []broker.Topic{{Name: "t"}},
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

func start(ctx context.Context, t *testing.T, cfg broker.Config) *broker.Node {
	t.Helper()
	node, err := broker.Start(ctx, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := node.Close(); err != nil {
			t.Error(err)
		}
	})
	return node
}

func wantNextOffset(t *testing.T, node *broker.Node, want int64) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(node.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if record, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).First(); err != nil || record.Offset != want {
		t.Fatalf("produced at offset %d with error %v, want offset %d", record.Offset, err, want)
	}
}

func TestNodesInOneProcessShareNothing(t *testing.T) {
	t.Setenv("KAFKA_NUM_PARTITIONS", "not read")
	cfg := newConfig(t)
	first, second := start(t.Context(), t, cfg), start(t.Context(), t, newConfig(t))
	wantNextOffset(t, first, 0)
	wantNextOffset(t, second, 0)

	if _, err := broker.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second node on one directory: got %v", err)
	}
	wantNextOffset(t, first, 1)
}

func TestCloseReleasesThePortAndTheDirectory(t *testing.T) {
	cfg := newConfig(t)
	node := start(t.Context(), t, cfg)
	wantNextOffset(t, node, 0)
	select {
	case <-node.Done():
		t.Fatal("done while it runs")
	default:
	}

	if err := errors.Join(node.Err(), node.Close(), node.Close(), node.Err()); err != nil {
		t.Fatal(err)
	}
	<-node.Done()
	if conn, err := net.Dial("tcp", node.Addr()); err == nil {
		conn.Close()
		t.Error("the port is still open")
	}
	wantNextOffset(t, start(t.Context(), t, cfg), 1)
}

func TestTheContextBoundsOnlyTheStart(t *testing.T) {
	cfg := newConfig(t)
	ctx, cancel := context.WithCancel(t.Context())
	node := start(ctx, t, cfg)
	cancel()
	wantNextOffset(t, node, 0)
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}

	if _, err := broker.Start(ctx, cfg); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancelled start", err)
	}
	wantNextOffset(t, start(t.Context(), t, cfg), 1)
}

func TestAFailedStartHoldsNothing(t *testing.T) {
	cfg := newConfig(t)
	for _, topic := range []broker.Topic{{Name: "no spaces"}, {Name: ""}, {Name: "t", Partitions: -1}} {
		bad := cfg
		bad.Topics = []broker.Topic{topic}
		if _, err := broker.Start(t.Context(), bad); err == nil || !strings.Contains(err.Error(), `"`+topic.Name+`"`) {
			t.Fatalf("%+v: got %v", topic, err)
		}
	}
	wantNextOffset(t, start(t.Context(), t, cfg), 0)
}
