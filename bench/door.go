package main

import (
	"context"
	"maps"
	"path/filepath"
	"strings"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/test/process"
)

// The listeners and users of a secured setup. Whoever does not log in is a super user too.
const (
	tlsListener, loginListener       = "TLS", "LOGIN"
	checkedUser, heldUser, superUser = "checked", "held", "super"
	password                         = "bench"
)

// door is how a client comes in: by TLS, as a user of PLAIN, or neither.
type door struct {
	tls  bool
	user string
}

func (c *cluster) dial(ctx context.Context, node *process.Broker, d door) *traffic.Conn {
	switch {
	case d.tls:
		return traffic.NewConn(ctx, node.Listeners[tlsListener]).With(traffic.Pass{TLS: c.trust})
	case d.user != "":
		return traffic.NewConn(ctx, node.Listeners[loginListener]).With(traffic.Pass{User: d.user, Password: password})
	}
	return traffic.NewConn(ctx, node.Addr)
}

// secure adds to settings what a secured setup has.
func (c *cluster) secure(settings map[string]string) ([]process.Option, error) {
	authority, store := mint.New("bench"), filepath.Join(c.dir, "node.pem")
	c.trust = authority.ClientConfig(nil)
	c.trust.ServerName = "localhost"

	module := []string{"org.apache.kafka.common.security.plain.PlainLoginModule required"}
	for _, user := range []string{checkedUser, heldUser, superUser} {
		module = append(module, "user_"+user+"="+password)
	}
	maps.Copy(settings, map[string]string{
		"ssl.keystore.type":       "PEM",
		"ssl.keystore.location":   store,
		"sasl.enabled.mechanisms": "PLAIN",
		"authorizer.class.name":   "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":             "User:ANONYMOUS;User:" + heldUser + ";User:" + superUser,

		"listener.name.login.plain.sasl.jaas.config": strings.Join(module, " ") + ";",
	})
	options := []process.Option{process.WithListener(tlsListener, "SSL"), process.WithListener(loginListener, "SASL_PLAINTEXT")}
	return options, authority.Issue("node", c.trust.ServerName).WriteFile(store)
}
