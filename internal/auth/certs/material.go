package certs

import (
	"crypto/tls"
	"crypto/x509"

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
}

func newMaterial(settings *config.TLS, r reading) (m *material, err error) {
	if r.err != nil {
		return nil, r.err
	}
	m = &material{TLS: settings}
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

func (m *material) config() *tls.Config {
	return &tls.Config{
		Certificates: m.pairs, RootCAs: m.roots, ClientCAs: m.roots, ClientAuth: m.ClientAuth,
		MinVersion: m.Ciphers.MinVersion, MaxVersion: m.Ciphers.MaxVersion, CipherSuites: m.Ciphers.Suites,
	}
}

func (m *material) principal(chain []*x509.Certificate) (auth.Principal, error) {
	if len(chain) == 0 || !m.NamesUsers {
		return auth.Anonymous, nil
	}
	name, err := subject.Name(chain[0].RawSubject)
	return auth.User(name), err
}
