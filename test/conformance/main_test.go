package conformance

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/broker"
	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/test/kafka"
)

const (
	// nodeID is the id of every broker under test.
	nodeID = 1
	// kafkaStartLimit bounds one start of Kafka on a busy machine.
	kafkaStartLimit = 3 * time.Minute
	// kafkaHeap suits several Kafkas that run side by side, each for a short time.
	kafkaHeap = "-Xms256M -Xmx512M -XX:TieredStopAtLevel=1"
	// initialDelay is 0 on the shared Kafka, as on Odradek, or each new group would take three seconds.
	initialDelay = "group.initial.rebalance.delay.ms"
)

var (
	brokerFlag = flag.String("broker", "odradek", "the broker to test: odradek or kafka")
	addrFlag   = flag.String("addr", "", "`host:port` of a running broker of that kind, to share instead of starting one")

	// shared is the broker with default settings that most tests use.
	shared *node
)

// A node is a broker under test.
type node struct {
	addr string
	// restart stops the broker cleanly, and crash as kill -9 does. Both return once
	// it is back on its address. The shared broker has neither.
	restart, crash func()
}

func onKafka() bool { return *brokerFlag == "kafka" }

func TestMain(m *testing.M) {
	flag.Parse()
	if err := withSharedBroker(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func withSharedBroker(run func()) (err error) {
	if !onKafka() && *brokerFlag != "odradek" {
		return fmt.Errorf("-broker is %q: use odradek or kafka", *brokerFlag)
	}
	dir, err := os.MkdirTemp("", "conformance")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	addr, stop, err := startShared(dir)
	if err != nil {
		return fmt.Errorf("start %s: %w", *brokerFlag, err)
	}
	shared = &node{addr: addr}
	run()
	return stop()
}

// startShared puts Odradek on a real disk, so that it serves as it does in production.
func startShared(dir string) (addr string, stop func() error, err error) {
	switch {
	case *addrFlag != "":
		return *addrFlag, func() error { return nil }, nil
	case onKafka():
		b, err := startKafka(dir, settings{initialDelay: "0"})
		if err != nil {
			return "", nil, err
		}
		return b.Addr, func() error { b.Kill(); return nil }, nil
	default:
		logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
		n, err := broker.Start(context.Background(), broker.Config{DataDir: dir, Listen: "127.0.0.1:0", Logger: logger})
		if err != nil {
			return "", nil, err
		}
		return n.Addr(), n.Close, nil
	}
}

func startKafka(dir string, with settings) (*kafka.Broker, error) {
	ctx, cancel := context.WithTimeout(context.Background(), kafkaStartLimit)
	defer cancel()
	return kafka.Start(ctx, kafka.Options{Dir: dir, Settings: with, Heap: kafkaHeap})
}

// beginAlone starts a parallel test on a broker of its own.
func beginAlone(t *testing.T, with settings) *client {
	t.Helper()
	t.Parallel()
	if onKafka() {
		return ownKafka(t, with).connect(t)
	}
	cluster := brokertest.Start(t, brokertest.WithSettings(with))
	n := &node{addr: cluster.Addrs()[0], restart: func() { cluster.Restart(0) }, crash: func() { cluster.Kill(0); cluster.Restart(0) }}
	return n.connect(t)
}

func ownKafka(t *testing.T, with settings) *node {
	t.Helper()
	b, err := startKafka(t.TempDir(), with)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Kill)
	startAfter := func(stopped error) {
		ctx, cancel := context.WithTimeout(t.Context(), kafkaStartLimit)
		defer cancel()
		if err := errors.Join(stopped, b.Start(ctx)); err != nil {
			t.Fatal(err)
		}
	}
	return &node{addr: b.Addr, restart: func() { startAfter(b.Stop()) }, crash: func() { b.Kill(); startAfter(nil) }}
}
