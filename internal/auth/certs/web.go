package certs

import (
	"crypto/tls"
	"crypto/x509"
	"time"
)

// WebConfig serves browsers with the certificates that the Keeper has at each handshake, and asks for none.
func (k *Keeper) WebConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c := k.current.Load().config(k.now)
		c.ClientAuth, c.ClientCAs = tls.NoClientCert, nil
		return c, nil
	}}
}

// GuestConfig dials the listener for somebody else, and so shows no certificate. It also trusts
// the listener's own chain, since one that asks clients for nothing may have no trust store.
func (k *Keeper) GuestConfig(host string) *tls.Config {
	m := *k.current.Load()
	if m.roots != nil {
		m.roots = m.roots.Clone()
	} else if m.roots, _ = x509.SystemCertPool(); m.roots == nil {
		m.roots = x509.NewCertPool()
	}
	for _, cert := range m.shown() {
		m.roots.AddCert(cert)
	}
	m.pairs = nil
	return m.dialConfig(host, k.now)
}

// Expiry returns when the first of the certificates that it shows runs out, unless it has none.
func (k *Keeper) Expiry() (end time.Time, ok bool) {
	for _, cert := range k.current.Load().shown() {
		if !ok || cert.NotAfter.Before(end) {
			end, ok = cert.NotAfter, true
		}
	}
	return end, ok
}

func (m *material) shown() (certs []*x509.Certificate) {
	for _, pair := range m.pairs {
		for _, der := range pair.Certificate {
			if cert, err := x509.ParseCertificate(der); err == nil {
				certs = append(certs, cert)
			}
		}
	}
	return certs
}
