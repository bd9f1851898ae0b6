//go:build interop

// Package interop checks that other people's clients and tools work with the
// real odradek binary. It needs kcat, a JDK and Maven, and fails without them;
// the build tag keeps it out of a plain go test.
//
// With -broker=kafka it runs against Apache Kafka, which shows whether a
// failure is the broker's or the test's. All tests share one broker, and each
// uses topics of its own.
package interop

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

// testTimeout ends a client that would retry for ever.
const testTimeout = 3 * time.Minute

var (
	brokerFlag = flag.String("broker", "odradek", "the broker to test: odradek or kafka")
	broker     *process.Broker
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runWithBroker(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBroker(m *testing.M) (err error) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "odradek-interop-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	var program process.Program
	switch *brokerFlag {
	case "odradek":
		binary, err := process.BuildOdradek(ctx, dir)
		if err != nil {
			return err
		}
		program = process.Odradek(binary)
	case "kafka":
		program = kafka.Program("")
	default:
		return fmt.Errorf("-broker is %q; it must be odradek or kafka", *brokerFlag)
	}
	// The records' timestamps are fixed, so one day they would be old enough to expire.
	if broker, err = process.New(program, dir, map[string]string{"log.retention.ms": "-1"}); err != nil {
		return err
	}
	if err := broker.Start(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = fmt.Errorf("the broker's output ends:\n%s", broker.Output())
	}
	return errors.Join(err, broker.Stop())
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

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

func connect(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(broker.Addr))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func createTopic(t *testing.T, name string, partitions int, settings map[string]*string) {
	t.Helper()
	if _, err := kadm.NewClient(connect(t)).CreateTopic(bounded(t), int32(partitions), 1, settings, name); err != nil {
		t.Fatalf("create topic %s: %v", name, err)
	}
}
