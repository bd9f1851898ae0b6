package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/certs/store"
	"github.com/odradek-mq/odradek/internal/auth/certs/subject"
	"github.com/odradek-mq/odradek/internal/config"
)

// material is all that a handshake needs. It never changes.
type material struct {
	*config.TLS
	pairs []tls.Certificate
	roots *x509.CertPool // nil for the system's
	rules subject.Rules
}

func newMaterial(settings *config.TLS, r reading) (m *material, err error) {
	if r.err != nil {
		return nil, r.err
	}
	m = &material{TLS: settings}
	if m.rules, err = subject.ParseRules(m.MappingRules); err != nil {
		return nil, fmt.Errorf("ssl.principal.mapping.rules: %w", err)
	}
	if m.Keys.Setting != "" {
		if m.pairs, err = store.Keys(r.keys, m.Keys); err != nil {
			return nil, blame(m.Keys, err)
		}
	}
	if m.Trust.Setting != "" {
		trusted, err := store.Trusted(r.trust, m.Trust)
		if err != nil {
			return nil, blame(m.Trust, err)
		}
		m.roots = x509.NewCertPool()
		for _, cert := range trusted {
			m.roots.AddCert(cert)
		}
	}
	return m, nil
}

// config resumes no session, so that every connection is judged by today's trust store.
func (m *material) config(now func() time.Time) *tls.Config {
	return &tls.Config{
		Certificates: m.pairs, RootCAs: m.roots, ClientCAs: m.roots, ClientAuth: m.ClientAuth, Time: now,
		MinVersion: m.Ciphers.MinVersion, MaxVersion: m.Ciphers.MaxVersion, CipherSuites: m.Ciphers.Suites,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}
}

func (m *material) dialConfig(host string, now func() time.Time) *tls.Config {
	c := m.config(now)
	c.ServerName, c.MaxVersion = host, m.Ciphers.MaxDialVersion
	if !m.ChecksHost {
		// Package tls checks the chain and the name together, or neither.
		c.InsecureSkipVerify = true
		c.VerifyConnection = func(state tls.ConnectionState) error {
			return m.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth, now())
		}
	}
	return c
}

// verify checks a chain, which is not empty, against the trust store.
func (m *material) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage, now time.Time) error {
	between := x509.NewCertPool()
	for _, cert := range chain[1:] {
		between.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: m.roots, Intermediates: between, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}

func (m *material) principal(chain []*x509.Certificate) (auth.Principal, error) {
	if len(chain) == 0 || !m.NamesUsers {
		return auth.Anonymous, nil
	}
	name, err := subject.Name(chain[0].RawSubject)
	if err != nil {
		return "", err
	}
	user, ok := m.rules.Apply(name)
	if !ok {
		return "", fmt.Errorf("none of ssl.principal.mapping.rules matches its certificate's subject, %.300q", name)
	}
	return auth.User(user), nil
}

// summary returns pairs for the log.
func (m *material) summary() []any {
	if len(m.pairs) == 0 {
		return nil
	}
	leaf := m.pairs[0].Leaf
	return []any{"subject", leaf.Subject.String(), "serial", leaf.SerialNumber.Text(16), "expires", leaf.NotAfter}
}
