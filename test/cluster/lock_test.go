//go:build cluster

package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
)

var securedFlag = flag.Bool("secured", false, "secure every listener of every cluster")

const (
	// loadUser exists only in the metadata, as do its rights, so they have to outlive each fault too.
	loadUser = "load"
	password = "cluster"
)

// lock secures a cluster: the listener for clients and brokers by TLS and SCRAM, that of
// the controllers by mutual TLS, and all by ACLs. The nil lock leaves it open.
type lock struct {
	// The nodes begin with certificates of the first authority. Clients trust both.
	first, second        *mint.Authority
	keyStore, trustStore string // files that all nodes share
}

func lockIfAsked(t *testing.T) *lock {
	t.Helper()
	if !*securedFlag {
		return nil
	}
	return newLock(t)
}

func newLock(t *testing.T) *lock {
	t.Helper()
	dir := t.TempDir()
	l := &lock{first: mint.New("first"), second: mint.New("second"), keyStore: filepath.Join(dir, "node.pem"), trustStore: filepath.Join(dir, "ca.pem")}
	if err := errors.Join(nodeIdentity(l.first).WriteFile(l.keyStore), l.trust(l.first)); err != nil {
		t.Fatal(err)
	}
	return l
}

func nodeIdentity(by *mint.Authority) *mint.Identity { return by.Issue("node", "127.0.0.1") }

// trust rewrites the nodes' trust store in place.
func (l *lock) trust(authorities ...*mint.Authority) error {
	var text []byte
	for _, a := range authorities {
		text = append(text, a.PEM()...)
	}
	return os.WriteFile(l.trustStore, text, 0o600)
}

func (l *lock) settings() map[string]string {
	if l == nil {
		return map[string]string{}
	}
	return map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_SSL,CONTROLLER:SSL",
		"ssl.keystore.type":              "PEM",
		"ssl.keystore.location":          l.keyStore,
		"ssl.truststore.type":            "PEM",
		"ssl.truststore.location":        l.trustStore,
		"ssl.client.auth":                "required", // which only the listener without SASL heeds
		"sasl.admin.password":            password,
		"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                    "User:CN=node",
	}
}

// flags returns the settings, for a node that reads no file.
func (l *lock) flags() (flags []string) {
	for name, value := range l.settings() {
		flags = append(flags, "--set", name+"="+value)
	}
	return flags
}

// variables returns those with which the command logs in as the administrator.
func (l *lock) variables() []string {
	if l == nil {
		return nil
	}
	return []string{"ODRADEK_TLS_CA=" + l.trustStore, "ODRADEK_SASL_USER=admin", "ODRADEK_SASL_PASSWORD=" + password}
}

func (l *lock) tlsConfig(id *mint.Identity) *tls.Config {
	config := l.first.ClientConfig(id)
	config.RootCAs.AppendCertsFromPEM(l.second.PEM())
	return config
}

// as returns the options of a client of the brokers, after the others given.
func (l *lock) as(user string, others ...kgo.Opt) []kgo.Opt {
	if l == nil {
		return others
	}
	return append(slices.Clip(others), kgo.DialTLSConfig(l.tlsConfig(nil)), kgo.SASL(login(user)))
}

func login(user string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
}

// asNode returns those of a client of the controllers.
func (l *lock) asNode() []kgo.Opt {
	if l == nil {
		return nil
	}
	return []kgo.Opt{kgo.DialTLSConfig(l.tlsConfig(nodeIdentity(l.first)))}
}

// admitLoad creates loadUser, and waits until every broker knows of its rights.
func (r *rig) admitLoad() {
	r.t.Helper()
	if r.lock == nil {
		return
	}
	admin := r.admin()
	altered, err := admin.AlterUserSCRAMs(r.ctx(), nil, []kadm.UpsertSCRAM{{User: loadUser, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	r.must(errors.Join(err, altered.Error()))
	created, err := admin.CreateACLs(r.ctx(), kadm.NewACLs().Allow("User:"+loadUser).AllowHosts().
		Topics(topic).Groups(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll))
	r.must(err)
	for _, result := range created {
		r.must(result.Err)
	}
	req := kmsg.NewPtrDescribeACLsRequest()
	req.ResourceType, req.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	for _, node := range r.running() {
		r.await("the load's ACLs", func(ctx context.Context) error {
			resp, err := node.Ask(ctx, req)
			if err == nil && len(resp.(*kmsg.DescribeACLsResponse).Resources) != len(created) {
				err = errors.New("a node lacks them")
			}
			return err
		})
	}
}
