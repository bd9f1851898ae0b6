package queue

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"log/slog"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

func sound() ConsumerConfig {
	return ConsumerConfig{
		Config: Config{Brokers: []string{"127.0.0.1:1"}, IgnoreEnvironment: true, Logger: slog.New(slog.DiscardHandler)},
		Group:  "group", Topics: []string{"topic"}, Handler: func(context.Context, Record) error { return nil },
	}
}

func wantFaults(t *testing.T, err error, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("%q is not among the faults: %v", text, err)
		}
	}
}

func TestAllFaultsOfAConfigurationAreReportedTogether(t *testing.T) {
	_, err := NewConsumer(ConsumerConfig{
		Config: Config{IgnoreEnvironment: true, Namespace: "a/b"}, Pattern: "(", Topics: []string{""},
		Delivery: 9, OnFailure: DeadLetter, ShutdownGrace: -1, Fetch: Fetch{MaxBytes: 100, MaxResponseBytes: 99, MinBytes: -1},
	})
	wantFaults(t, err, "Brokers is empty", "Namespace", "Group is empty", "Pattern", `the topic ""`, "one of Handler", "Delivery 9",
		"DeadLetterTopic", "ShutdownGrace", "Fetch.MaxResponseBytes, 99, is below", "Fetch.MinBytes")

	_, err = NewProducer(ProducerConfig{Config: Config{Brokers: []string{"host:port"}}, ShutdownGrace: -1})
	wantFaults(t, err, "ShutdownGrace", "host:port")
}

func TestACombinationThatCannotKeepItsPromiseIsRefused(t *testing.T) {
	batches := func(context.Context, []Record) error { return nil }
	for want, spoil := range map[string]func(*ConsumerConfig){
		"AtMostOnce cannot be kept":  func(c *ConsumerConfig) { c.Delivery, c.Retry.Attempts = AtMostOnce, Forever },
		"ExactlyOnce cannot be kept": func(c *ConsumerConfig) { c.Delivery, c.ReadUncommitted = ExactlyOnce, true },
		"keep a key in order":        func(c *ConsumerConfig) { c.Handler, c.BatchHandler, c.KeysAtOnce = nil, batches, 2 },
		"go round for ever":          func(c *ConsumerConfig) { c.OnFailure, c.DeadLetterTopic = DeadLetter, "topic" },
		"rebalance time-out":         func(c *ConsumerConfig) { c.RevokeGrace = time.Hour },
		"BatchSize needs":            func(c *ConsumerConfig) { c.BatchSize = 2 },
	} {
		config := sound()
		spoil(&config)
		_, err := NewConsumer(config)
		wantFaults(t, err, want)
	}
}

func TestARawOptionThatWouldBreakAPromiseIsRefused(t *testing.T) {
	for want, option := range map[string]kgo.Opt{
		"ConsumerGroup": kgo.ConsumerGroup("other"), "ConsumeTopics": kgo.ConsumeTopics("other"), "autocommit": kgo.GreedyAutoCommit(),
		"OnPartitionsRevoked": kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {}),
		"ConsumeResetOffset":  kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), "DisableIdempotentWrite": kgo.DisableIdempotentWrite(),
		"FetchIsolationLevel": kgo.FetchIsolationLevel(kgo.ReadUncommitted()), "BlockRebalanceOnPoll": kgo.BlockRebalanceOnPoll(),
		"ManualFlushing": kgo.ManualFlushing(), "TransactionalID": kgo.TransactionalID("id"), "WithContext": kgo.WithContext(t.Context()),
	} {
		config := sound()
		config.Options = []kgo.Opt{option}
		_, err := NewConsumer(config)
		wantFaults(t, err, want)
	}
	config := sound()
	config.Options = []kgo.Opt{kgo.SessionTimeout(time.Minute), kgo.Rack("a"), kgo.Balancers(kgo.RangeBalancer())}
	if _, err := NewConsumer(config); err != nil {
		t.Error(err)
	}
}

func TestFetchSizesFollowEachOtherUpToTheirCap(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	for given, want := range map[Fetch][4]int{
		{}:                   {1, 50 * mib, mib, 100 * mib},
		{MaxBytes: 10 * mib}: {1, 10 * mib, mib, 20 * mib},
		{MaxBytes: 1000}:     {1, 1000, mib, 2 * mib},
		{MaxBytes: math.MaxInt, MaxPartitionBytes: math.MaxInt, MinBytes: math.MaxInt}: {gib, gib, gib, gib},
		{MaxResponseBytes: math.MaxInt}: {1, 50 * mib, mib, gib},
	} {
		config := sound()
		config.Fetch = given
		c, err := NewConsumer(config)
		if err != nil {
			t.Fatal(err)
		}
		f := c.config.Fetch
		if got := [4]int{f.MinBytes, f.MaxBytes, f.MaxPartitionBytes, f.MaxResponseBytes}; got != want || f.MaxRecords != 500 || f.MaxWait != 5*time.Second {
			t.Errorf("%+v became %+v", given, f)
		}
	}
}

func TestTheEnvironmentFillsInOnlyWhatTheCodeLeavesOut(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"KAFKA_BROKERS": " a:1, b:2,\r\n", "KAFKA_CLIENT_ID": "theirs", "KAFKA_TLS_CA_CERT_PATH": authority,
		"KAFKA_SASL_MECHANISM": "scram-sha-512", "KAFKA_USERNAME": "user", "KAFKA_PASSWORD": "secret",
	} {
		t.Setenv(name, value)
	}
	var f faults
	var c Config
	if c.complete(&f); len(f) > 0 || !slices.Equal(c.Brokers, []string{"a:1", "b:2"}) || c.ClientID != "theirs" || c.SASL.Name() != "SCRAM-SHA-512" {
		t.Fatalf("the environment gave %+v and %v", c, f)
	}
	conn, err := tls.Dial("tcp", server.Listener.Addr().String(), c.TLS)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()

	t.Setenv("KAFKA_TLS", "maybe")
	own := &tls.Config{}
	c = Config{Brokers: []string{"c:3"}, ClientID: "ours", TLS: own, SASL: plain.Auth{}.AsMechanism()}
	if c.complete(&f); len(f) > 0 || c.Brokers[0] != "c:3" || c.ClientID != "ours" || c.TLS != own || c.SASL.Name() != "PLAIN" {
		t.Errorf("the code gave %+v and %v", c, f)
	}

	t.Setenv("KAFKA_TLS_CA_CERT_PATH", os.DevNull)
	t.Setenv("KAFKA_TLS_KEY_PATH", authority)
	t.Setenv("KAFKA_SASL_MECHANISM", "GSSAPI")
	t.Setenv("KAFKA_USERNAME", "")
	_, err = NewProducer(ProducerConfig{})
	wantFaults(t, err, `$KAFKA_TLS is "maybe"`, "no certificate", "$KAFKA_TLS_KEY_PATH", "GSSAPI", "needs both")
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the password is shown: %v", err)
	}
}

func TestPausesDoubleUpToTheirLimit(t *testing.T) {
	retry := Retry{Backoff: time.Second, MaxBackoff: 5 * time.Second}
	for failures, want := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: 5 * time.Second, math.MaxInt: 5 * time.Second} {
		if got := retry.pauseAfter(failures); got > want || got < want*4/5 {
			t.Errorf("the pause after %d failures is %v", failures, got)
		}
	}
}
