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
	"flag"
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
	process.Main(func(dir string) (err error) {
		if server, err = kafka.Choose(context.Background(), *brokerFlag, "-Xmx512M", dir); err == nil {
			m.Run()
		}
		return err
	})
}
