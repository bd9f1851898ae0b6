//go:build interop

// Package interop checks that other people's clients and tools work with the
// real odradek binary. It needs kcat, a JDK, Maven, Python and Node.js, and
// fails without them; the build tag keeps it out of a plain go test. It
// installs the other clients itself.
//
// With -broker=kafka it runs against Apache Kafka, which shows whether a
// failure is the broker's or the test's. Most tests share one cluster, of as many
// nodes as -nodes says, and each uses topics and groups of its own. One that
// kills a shared node, or needs the cluster to itself, is not parallel. The tests
// of tools that change a cluster start three nodes of their own.
package interop

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	// testTimeout ends a client that would retry for ever.
	testTimeout = 3 * time.Minute
	// sessionTimeout is how long a killed member holds up its group. It leaves
	// room for the clients' default of a heartbeat every 3 s.
	sessionTimeout = 10 * time.Second
)

var (
	brokerFlag = flag.String("broker", "odradek", "the broker to test: odradek or kafka")
	nodesFlag  = flag.Int("nodes", 1, "the size of the shared cluster: 1 or 3")

	// server is the broker under test.
	server process.Program
	shared cluster
)

func TestMain(m *testing.M) {
	flag.Parse()
	process.Main(func(dir string) error { return runWithBroker(m, dir) })
}

func runWithBroker(m *testing.M, dir string) (err error) {
	if *nodesFlag != 1 && *nodesFlag != 3 {
		return fmt.Errorf("-nodes is %d; it must be 1 or 3", *nodesFlag)
	}
	ctx := context.Background()
	if err := install(ctx); err != nil {
		return err
	}
	if server, err = kafka.Choose(ctx, *brokerFlag, "", dir); err != nil {
		return err
	}
	if shared.Cluster, err = process.NewCluster(server, dir, *nodesFlag, brokerSettings()); err != nil {
		return err
	}
	if err := shared.Start(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New(shared.Output())
	}
	return errors.Join(err, shared.stop())
}

func brokerSettings() map[string]string {
	session := fmt.Sprint(sessionTimeout.Milliseconds())
	return map[string]string{
		// The records' timestamps are fixed, so one day they would be old enough to expire.
		"log.retention.ms": "-1",

		// Leaders move only when a test moves them.
		"auto.leader.rebalance.enable": "false",

		// LogCompactionTester makes its own topics, and must see them compacted in seconds.
		"log.segment.bytes":      "1048576",
		"log.cleaner.backoff.ms": "200",

		"group.consumer.session.timeout.ms":        session,
		"group.consumer.min.session.timeout.ms":    session,
		"group.consumer.heartbeat.interval.ms":     "1000",
		"group.consumer.min.heartbeat.interval.ms": "1000",
	}
}

func bounded(t *testing.T) context.Context { return process.Step(t, testTimeout) }

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %v\n%.2000s\n%.4000s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}
