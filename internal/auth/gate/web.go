package gate

import (
	"crypto/tls"
	"time"
)

// The methods in this file are for the node's HTTP. Those with a Config need a listener with TLS.

// WebConfig is [certs.Keeper.WebConfig].
func (g *Gate) WebConfig() *tls.Config { return g.keeper.WebConfig() }

// GuestConfig is [certs.Keeper.GuestConfig].
func (g *Gate) GuestConfig(host string) *tls.Config { return g.keeper.GuestConfig(host) }

// Expiry is [certs.Keeper.Expiry].
func (g *Gate) Expiry() (time.Time, bool) {
	if g.keeper == nil {
		return time.Time{}, false
	}
	return g.keeper.Expiry()
}

// AsksForCertificates reports whether clients must or may show one. The nil Gate does not.
func (g *Gate) AsksForCertificates() bool {
	return g != nil && g.keeper != nil && g.rules.Load().TLS.ClientAuth != tls.NoClientCert
}

// Mechanisms returns those by which clients log in. The nil Gate has none.
func (g *Gate) Mechanisms() []string {
	if g == nil || g.rules.Load().SASL == nil {
		return nil
	}
	return g.rules.Load().SASL.Mechanisms
}
