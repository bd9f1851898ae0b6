//go:build interop

package interop

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func franzVisit(t *testing.T, l login) (values []string, err error) {
	ctx := bounded(t)
	client := franzLogIn(t, l, kgo.ConsumerGroup(l.topic))
	defer client.Close()
	// A produce would try a refused login again for ever.
	if err := client.Ping(ctx); err != nil {
		return nil, err
	}
	for i := range l.records {
		if err := client.ProduceSync(ctx, kgo.StringRecord(strconv.Itoa(i))).FirstErr(); err != nil {
			return nil, err
		}
		time.Sleep(visitPause)
	}
	client.AddConsumeTopics(l.topic)
	for len(values) < l.records {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values, client.CommitUncommittedOffsets(ctx)
}

// franzLogIn returns a client that produces to the login's topic.
func franzLogIn(t *testing.T, l login, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	opts = append(opts, kgo.SeedBrokers(l.server), kgo.DialTLSConfig(l.tlsConfig(t)), kgo.DefaultProduceTopic(l.topic))
	if l.mechanism != "" {
		opts = append(opts, kgo.SASL(map[string]sasl.Mechanism{
			byPlain:    plain.Auth{User: l.user, Pass: l.password}.AsMechanism(),
			bySCRAM256: scram.Auth{User: l.user, Pass: l.password}.AsSha256Mechanism(),
			bySCRAM512: scram.Auth{User: l.user, Pass: l.password}.AsSha512Mechanism(),
			byToken:    oauth.Auth{Token: l.password}.AsMechanism(),
		}[l.mechanism]))
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func (l login) tlsConfig(t *testing.T) *tls.Config {
	t.Helper()
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if trusted, err := os.ReadFile(l.authority); err != nil || !config.RootCAs.AppendCertsFromPEM(trusted) {
		t.Fatalf("read a certificate from %s: %v", l.authority, err)
	}
	if l.identity != "" {
		pair, err := tls.LoadX509KeyPair(l.identity, l.identity)
		if err != nil {
			t.Fatal(err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
