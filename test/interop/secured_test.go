//go:build interop

package interop

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/test/process"
)

// The secured cluster has these listeners, and one for each of storeTypes. The tests set
// it up through the plaintext one, whose anonymous user is a super user.
const (
	// lastingLogins has TLS and every mechanism.
	lastingLogins = "LOGIN"
	// briefLogins is the same, but a login has to be repeated after briefSession.
	briefLogins  = "BRIEF"
	briefSession = 1500 * time.Millisecond // no broker takes two renewals within a second
	// mutualTLS demands a client certificate.
	mutualTLS = "MUTUAL"
)

// The ways to prove who one is.
const (
	byPlain       = "PLAIN"
	bySCRAM256    = "SCRAM-SHA-256"
	bySCRAM512    = "SCRAM-SHA-512"
	byToken       = "OAUTHBEARER"
	byCertificate = "certificate"
)

const (
	// superUser logs in by PLAIN.
	superUser = "admin"
	// password is everybody's. It has what SCRAM escapes in a name, and must not in a password.
	password = "open, sesame=1"
)

var (
	ways = []string{byPlain, bySCRAM256, bySCRAM512, byToken, byCertificate}
	// users has a user for each way. Each may only write and read the topics, and
	// join the groups, that begin with their name.
	users = map[string]string{byPlain: "paula", bySCRAM256: "sam", bySCRAM512: "sonja", byToken: "olga", byCertificate: "carl"}
)

// A securedCluster has TLS, SASL and an authorizer.
type securedCluster struct {
	cluster
	admin  *kadm.Client
	dir    string // has the certificates and stores
	tokens *tokens
	topics atomic.Int32 // how many have been made
}

// TestSecurity is one test so that its parts can share a cluster.
func TestSecurity(t *testing.T) {
	s := startSecured(t)
	for _, c := range clients() {
		t.Run(c.name, func(t *testing.T) { s.testClient(t, c) })
	}
	t.Run("tools", s.testTools)
}

func startSecured(t *testing.T) *securedCluster {
	t.Helper()
	t.Parallel()
	s := &securedCluster{dir: t.TempDir(), tokens: startTokens(t)}
	authority := mint.New("interop")
	if err := errors.Join(
		authority.WriteFile(s.path("authority.pem")),
		authority.Issue("broker", "127.0.0.1").WriteFile(s.path("broker.pem")),
		authority.Issue(users[byCertificate]).WriteFile(s.path("client.pem")),
	); err != nil {
		t.Fatal(err)
	}
	s.makeStores(t)

	listeners := []process.Option{
		process.WithListener(lastingLogins, "SASL_SSL"), process.WithListener(briefLogins, "SASL_SSL"), process.WithListener(mutualTLS, "SSL"),
	}
	for _, storeType := range storeTypes {
		listeners = append(listeners, process.WithListener(storeType, "SSL"))
	}
	s.cluster = startCluster(t, *nodesFlag, s.settings(), listeners...)
	s.admin = kadm.NewClient(s.connect(t))
	s.addUsers(t)
	s.coordinator(t, "any") // makes the topic of offsets, for which not every client would wait
	return s
}

func (s *securedCluster) path(name string) string { return filepath.Join(s.dir, name) }

func (s *securedCluster) settings() map[string]string {
	settings := map[string]string{
		"group.initial.rebalance.delay.ms": "0",
		"offsets.topic.num.partitions":     "3",

		"authorizer.class.name":       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                 "User:ANONYMOUS;User:" + superUser,
		"ssl.principal.mapping.rules": "RULE:^CN=([^,]+).*$/$1/",
		"sasl.enabled.mechanisms":     strings.Join([]string{byPlain, bySCRAM256, bySCRAM512, byToken}, ","),

		onListener(briefLogins, "connections.max.reauth.ms"): fmt.Sprint(briefSession.Milliseconds()),
		onListener(mutualTLS, "ssl.client.auth"):             "required",
		onListener(mutualTLS, "ssl.truststore.type"):         "PEM",
		onListener(mutualTLS, "ssl.truststore.location"):     s.path("authority.pem"),
	}
	for _, name := range []string{lastingLogins, briefLogins, mutualTLS} {
		settings[onListener(name, "ssl.keystore.type")] = "PEM"
		settings[onListener(name, "ssl.keystore.location")] = s.path("broker.pem")
	}
	for _, name := range []string{lastingLogins, briefLogins} {
		for key, value := range map[string]string{
			"plain.sasl.jaas.config": fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q user_%s=%[3]q;",
				javaSecurity, superUser, password, users[byPlain]),
			"scram-sha-256.sasl.jaas.config":                 javaSecurity + "scram.ScramLoginModule required;",
			"scram-sha-512.sasl.jaas.config":                 javaSecurity + "scram.ScramLoginModule required;",
			"oauthbearer.sasl.jaas.config":                   javaSecurity + "oauthbearer.OAuthBearerLoginModule required;",
			"oauthbearer.sasl.server.callback.handler.class": javaSecurity + "oauthbearer.OAuthBearerValidatorCallbackHandler",
		} {
			settings[onListener(name, key)] = value
		}
	}
	maps.Copy(settings, s.tokens.Settings())
	maps.Copy(settings, s.storeSettings())
	return settings
}

const javaSecurity = "org.apache.kafka.common.security."

func onListener(name, key string) string { return "listener.name." + strings.ToLower(name) + "." + key }

func (s *securedCluster) addUsers(t *testing.T) {
	t.Helper()
	const iterations = 4096
	altered, err := s.admin.AlterUserSCRAMs(bounded(t), nil, []kadm.UpsertSCRAM{
		{User: users[bySCRAM256], Mechanism: kadm.ScramSha256, Iterations: iterations, Password: password},
		{User: users[bySCRAM512], Mechanism: kadm.ScramSha512, Iterations: iterations, Password: password},
	})
	if err = errors.Join(err, altered.Error()); err != nil {
		t.Fatalf("add the users of SCRAM: %v", err)
	}
	for _, user := range users {
		allow := func() *kadm.ACLBuilder {
			return kadm.NewACLs().Allow("User:" + user).ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		for _, acls := range []*kadm.ACLBuilder{
			allow().Topics(user).Operations(kadm.OpWrite, kadm.OpRead),
			allow().Groups(user).Operations(kadm.OpRead),
		} {
			created, err := s.admin.CreateACLs(bounded(t), acls)
			for _, acl := range created {
				err = errors.Join(err, acl.Err)
			}
			if err != nil {
				t.Fatalf("give %s rights: %v", user, err)
			}
		}
	}
}

// newTopic makes a topic of one partition, and waits until every node knows of it,
// and so of all users and ACLs before it.
func (s *securedCluster) newTopic(t *testing.T, prefix string) string {
	t.Helper()
	topic := fmt.Sprint(prefix, "-", s.topics.Add(1))
	s.createTopic(t, topic, 1, nil)
	for _, node := range s.Nodes {
		eventually(t, func() error {
			resp, err := node.Ask(t.Context(), &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.(*kmsg.MetadataResponse).Topics[0].ErrorCode)
		})
	}
	return topic
}
