package brokertest_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/internal/auth/sasl/issuer"
)

// write returns the outcome of one record from a new client.
func write(t *testing.T, cluster *brokertest.Cluster, opts ...kgo.Opt) error {
	t.Helper()
	client := connect(t, cluster, append(opts, kgo.RequestRetries(0), kgo.RecordRetries(1))...)
	if _, err := kadm.NewClient(client).ListBrokers(t.Context()); err != nil {
		return err
	}
	return client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr()
}

func TestALockedClusterAdmitsOnlyItsUsersAndOutlivesANode(t *testing.T) {
	t.Parallel()
	const user, password = "a user@example", `a "pass\word"; =`
	cluster := brokertest.Start(t, brokertest.WithNodes(3), brokertest.WithTLS(), brokertest.WithACLs(user),
		brokertest.WithUser(user, password), brokertest.WithUser("guest", "guest"),
		brokertest.WithTopic("orders", 1, brokertest.TopicRecords(brokertest.Record{Value: "first"})))
	as := func(m sasl.Mechanism) error {
		return write(t, cluster, kgo.DialTLSConfig(cluster.TLSConfig()), kgo.SASL(m))
	}

	must(t, as(plain.Auth{User: user, Pass: password}.AsMechanism()))
	must(t, as(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	if err := as(plain.Auth{User: user, Pass: "guest"}.AsMechanism()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("with a wrong password: %v", err)
	}
	if err := as(plain.Auth{User: "guest", Pass: "guest"}.AsMechanism()); !errors.Is(err, kerr.ClusterAuthorizationFailed) && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("with no rights: %v", err)
	}
	if write(t, cluster, kgo.DialTLSConfig(cluster.TLSConfig())) == nil {
		t.Error("a client wrote without logging in")
	}

	leader := cluster.Leader("orders", 0)
	cluster.Wipe(leader)
	cluster.Restart(leader)
	cluster.MoveLeader("orders", 0, leader)
	must(t, as(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
}

func TestACertificateNamesItsUser(t *testing.T) {
	t.Parallel()
	cluster := brokertest.Start(t, brokertest.WithNodes(2), brokertest.WithTLS(), brokertest.WithACLs("admin"), brokertest.WithTopic("orders", 1))

	must(t, write(t, cluster, kgo.DialTLSConfig(cluster.TLSConfigAs("admin"))))
	for name, opts := range map[string][]kgo.Opt{
		"another's certificate": {kgo.DialTLSConfig(cluster.TLSConfigAs("guest"))},
		"no certificate":        {kgo.DialTLSConfig(cluster.TLSConfig())},
		"no TLS":                nil,
	} {
		if write(t, cluster, opts...) == nil {
			t.Errorf("a client wrote with %s", name)
		}
	}

	text, err := os.ReadFile(cluster.CAFile())
	must(t, err)
	trust := cluster.TLSConfig().RootCAs
	if trust.AppendCertsFromPEM(text); !strings.Contains(string(text), "CERTIFICATE") || !trust.Equal(cluster.TLSConfig().RootCAs) {
		t.Errorf("the file is not that of the authority:\n%s", text)
	}
}

func TestNodesAndClientsLogInWithTokens(t *testing.T) {
	t.Parallel()
	tokens, err := issuer.Start()
	must(t, err)
	t.Cleanup(tokens.Close)
	cluster := brokertest.Start(t, brokertest.WithNodes(3), brokertest.WithTopic("orders", 1), brokertest.WithSettings(tokens.Settings()),
		brokertest.WithSettings(map[string]string{
			"listener.security.protocol.map":      "PLAINTEXT:SASL_PLAINTEXT",
			"sasl.enabled.mechanisms":             "OAUTHBEARER",
			"sasl.oauthbearer.token.endpoint.url": tokens.TokenURL,
			"sasl.jaas.config":                    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId=node clientSecret=" + issuer.Secret + ";",
		}))
	must(t, write(t, cluster, kgo.SASL(oauth.Auth{Token: tokens.Token("alice")}.AsMechanism())))
	if write(t, cluster, kgo.SASL(oauth.Auth{Token: tokens.TokenWith("alice", map[string]any{"aud": "other"})}.AsMechanism())) == nil {
		t.Error("a client wrote with a token for another service")
	}
}

func TestSecurityThatCannotWorkFailsTheTest(t *testing.T) {
	t.Parallel()
	for want, test := range map[string]func(*fakeT){
		"WithACLs needs WithUser or WithTLS": func(t *fakeT) { brokertest.Start(t, brokertest.WithACLs("admin")) },
		"want a password":                    func(t *fakeT) { brokertest.Start(t, brokertest.WithUser("admin", "")) },
		"start it with WithTLS":              func(t *fakeT) { brokertest.Start(t).TLSConfig() },
	} {
		if got := runTest(test); !strings.Contains(got, want) {
			t.Errorf("the failure is %q, want %q", got, want)
		}
	}
}
