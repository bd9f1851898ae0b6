package brokertest

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"errors"
	"fmt"
	"hash"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
)

// nodeUser is who the nodes are to each other.
const nodeUser = "brokertest-node"

// security is how a cluster is locked.
type security struct {
	authority  *mint.Authority   // nil without TLS
	users      map[string]string // their passwords
	acls       bool
	superUsers []string
}

// WithTLS has the nodes serve only TLS, with certificates from an authority that is made
// for this cluster. Clients need [Cluster.TLSConfig] or [Cluster.CAFile].
func WithTLS() Option {
	return func(o *options) { o.security.authority = mint.New("brokertest") }
}

// WithUser adds a user who may log in by PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512. If there
// is any, every client has to log in.
func WithUser(name, password string) Option {
	return func(o *options) { o.security.users[name] = password }
}

// WithACLs turns on the authorizer. The users named may do everything, and others nothing
// until an ACL allows it. It needs WithUser or WithTLS, to tell clients apart.
func WithACLs(superUsers ...string) Option {
	return func(o *options) {
		o.security.acls, o.security.superUsers = true, append(o.security.superUsers, superUsers...)
	}
}

// TLSConfig returns new settings for a client that trusts the nodes.
func (c *Cluster) TLSConfig() *tls.Config {
	c.t.Helper()
	if !c.hasTLS() {
		return nil
	}
	return c.authority.ClientConfig(nil)
}

// TLSConfigAs is TLSConfig with a certificate, which makes the client that user where
// there is no WithUser.
func (c *Cluster) TLSConfigAs(user string) *tls.Config {
	c.t.Helper()
	if !c.hasTLS() {
		return nil
	}
	return c.authority.ClientConfig(c.authority.Issue(user))
}

// CAFile returns the path of a PEM file that has the authority's certificate, for
// clients that take no tls.Config.
func (c *Cluster) CAFile() string {
	c.t.Helper()
	if !c.hasTLS() || c.open.Err() != nil {
		return ""
	}
	path := filepath.Join(c.t.TempDir(), "ca.pem")
	c.report(c.authority.WriteFile(path))
	return path
}

func (c *Cluster) hasTLS() bool {
	c.t.Helper()
	if c.authority == nil {
		c.report(errors.New("the cluster has no TLS: start it with WithTLS"))
	}
	return c.authority != nil
}

func (s *security) check() error {
	if s.acls && s.authority == nil && len(s.users) == 0 {
		return errors.New("WithACLs needs WithUser or WithTLS, or every client would be the same user")
	}
	for name, password := range s.users {
		if name == "" || name == nodeUser || password == "" {
			return fmt.Errorf("there cannot be a user %q with that password: want a password, and a name other than %q", name, nodeUser)
		}
	}
	return nil
}

// settings returns those that are the same on all nodes.
func (s *security) settings() map[string]string {
	settings, protocol := map[string]string{}, "PLAINTEXT"
	if s.authority != nil {
		id := s.authority.Issue(nodeUser, "127.0.0.1", "localhost")
		protocol = "SSL"
		settings["ssl.keystore.type"], settings["ssl.truststore.type"] = "PEM", "PEM"
		settings["ssl.keystore.key"], settings["ssl.keystore.certificate.chain"] = string(id.KeyPEM()), string(id.ChainPEM())
		settings["ssl.truststore.certificates"] = string(s.authority.PEM())
	}
	if len(s.users) > 0 {
		protocol = "SASL_" + protocol
		settings["sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"
		settings["sasl.admin.username"], settings["sasl.admin.password"] = nodeUser, rand.Text()
		settings["listener.name.plaintext.plain.sasl.jaas.config"] = s.jaas()
	} else if s.authority != nil {
		settings["ssl.client.auth"], settings["ssl.principal.mapping.rules"] = "requested", "RULE:^CN=(.*)$/$1/,DEFAULT"
	}
	if protocol != "PLAINTEXT" {
		settings["listener.security.protocol.map"] = "PLAINTEXT:" + protocol
	}
	if s.acls {
		settings["authorizer.class.name"] = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
		settings["super.users"] = "User:" + strings.Join(append([]string{nodeUser}, s.superUsers...), ";User:")
	}
	return settings
}

func (s *security) jaas() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace
	var users strings.Builder
	for name, password := range s.users {
		fmt.Fprintf(&users, ` "user_%s"="%s"`, escape(name), escape(password))
	}
	return "org.apache.kafka.common.security.plain.PlainLoginModule required" + users.String() + ";"
}

// enrol stores the users' credentials for SCRAM, and returns once every node has them.
func (c *Cluster) enrol(users map[string]string) error {
	if len(users) == 0 {
		return nil
	}
	// A request may name a user only once.
	for mechanism, newHash := range map[int8]func() hash.Hash{1: sha256.New, 2: sha512.New} {
		if err := storeCredentials(c.open, c.running()[0], users, mechanism, newHash); err != nil {
			return err
		}
	}
	return c.settle()
}

func storeCredentials(ctx context.Context, l *life, users map[string]string, mechanism int8, newHash func() hash.Hash) error {
	const iterations = 4096 // the least that SCRAM allows
	req := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for name, password := range users {
		salt := []byte(rand.Text())
		salted, err := pbkdf2.Key(newHash, password, salt, iterations, newHash().Size())
		if err != nil {
			return err
		}
		req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: name, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted,
		})
	}
	resp, err := ask[*kmsg.AlterUserSCRAMCredentialsResponse](ctx, l, req)
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		if err := errorOf(result.ErrorCode, result.ErrorMessage); err != nil {
			return fmt.Errorf("add user %q: %w", result.User, err)
		}
	}
	return nil
}
