package conformance

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The secured nodes have two listeners with SASL besides the plaintext one.
const (
	// lastingLogins is the one on which a login never expires.
	lastingLogins = "LOGIN"
	// briefLogins is the one on which it has to be repeated after sessionMillis.
	briefLogins   = "BRIEF"
	sessionMillis = 2000

	// userCount is how many users of PLAIN there are, all with this password.
	userCount = 1000
	password  = "pw"
)

var (
	// secured has an authorizer, and serves the tests of logins, ACLs and quotas.
	secured    = lasting{start: startSecured}
	usersTaken atomic.Int32
)

func startSecured(dir string) (*cluster, error) {
	var users strings.Builder
	for i := range userCount {
		fmt.Fprintf(&users, " user_u%d=%q", i, password)
	}
	l := layout{
		nodes:     *nodesFlag,
		listeners: map[string]string{lastingLogins: "SASL_PLAINTEXT", briefLogins: "SASL_PLAINTEXT"},
		settings: settings{
			initialDelay:              "0",
			"authorizer.class.name":   "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":             "User:ANONYMOUS",
			"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",

			"offsets.topic.num.partitions":         "3",
			"transaction.state.log.num.partitions": "3",

			"connection.failed.authentication.delay.ms":     "0",
			"listener.name.brief.connections.max.reauth.ms": fmt.Sprint(sessionMillis),
		},
	}
	for name := range l.listeners {
		const module = "org.apache.kafka.common.security."
		prefix := "listener.name." + strings.ToLower(name)
		l.settings[prefix+".plain.sasl.jaas.config"] = module + "plain.PlainLoginModule required" + users.String() + ";"
		l.settings[prefix+".scram-sha-256.sasl.jaas.config"] = module + "scram.ScramLoginModule required;"
		l.settings[prefix+".scram-sha-512.sasl.jaas.config"] = module + "scram.ScramLoginModule required;"
	}
	if onKafka() {
		return startKafka(dir, l)
	}
	return startOnDisk(dir, l)
}

// beginSecured starts a parallel test on the secured nodes, as a super user.
func beginSecured(t *testing.T) *client {
	t.Helper()
	inParallel(t)
	return secured.get(t).node(nodeID).connect(t)
}

// newUser returns a user of PLAIN whom no other test has, and who has no rights.
func (c *client) newUser() string {
	c.Helper()
	n := usersTaken.Add(1) - 1
	if n >= userCount {
		c.Fatalf("all %d users are taken: use a lower -count", userCount)
	}
	return fmt.Sprint("u", n)
}

// via connects to another listener of the secured nodes. greet, unless nil, is run on
// this connection and on those that the new client opens.
func (c *client) via(listener string, greet func(*client)) *client {
	c.Helper()
	view := *c.node.cluster
	view.addrs, view.greet = view.listeners[listener], greet
	return view.node(c.node.id).connect(c.T)
}

// as returns a client that has logged in.
func (c *client) as(user string) *client {
	c.Helper()
	return c.via(lastingLogins, func(c *client) { c.logIn(user) })
}

// logIn uses PLAIN, and has to succeed.
func (c *client) logIn(user string) *kmsg.SASLAuthenticateResponse {
	c.Helper()
	equal(c, "handshake error", c.saslHandshake(1, "PLAIN").ErrorCode, none)
	resp := c.saslAuthenticate(newest(kmsg.SASLAuthenticate), plainToken(user, password))
	equal(c, "login error", resp.ErrorCode, none)
	return resp
}

func plainToken(user, password string) []byte { return []byte("\x00" + user + "\x00" + password) }

func (c *client) saslHandshake(v int16, mechanism string) *kmsg.SASLHandshakeResponse {
	c.Helper()
	return call[*kmsg.SASLHandshakeResponse](c, v, &kmsg.SASLHandshakeRequest{Mechanism: mechanism})
}

func (c *client) saslAuthenticate(v int16, token []byte) *kmsg.SASLAuthenticateResponse {
	c.Helper()
	return call[*kmsg.SASLAuthenticateResponse](c, v, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: token})
}
