//go:build ecosystem

// Package ecosystem checks that real applications give exact results on three real
// odradek processes, while they and the brokers are killed. It needs a JDK and Maven,
// and fails without them; the build tag keeps it out of a plain go test.
//
// Each test has a cluster of its own, on loopback, and fetches only its own
// application. With -broker=kafka it runs against Apache Kafka, which shows whether a
// failure is the broker's or the test's. With -artifacts, go test keeps logs and data.
package ecosystem

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

var (
	brokerFlag = flag.String("broker", "odradek", "the broker to test: odradek or kafka")

	// server is the broker under test.
	server process.Program
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runWithBroker(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBroker(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "odradek-ecosystem-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	switch *brokerFlag {
	case "odradek":
		binary, err := process.BuildOdradek(context.Background(), dir)
		if err != nil {
			return err
		}
		server = process.Odradek(binary)
	case "kafka":
		server = kafka.Program("-Xmx512M")
	default:
		return fmt.Errorf("-broker is %q; it must be odradek or kafka", *brokerFlag)
	}
	m.Run()
	return nil
}
