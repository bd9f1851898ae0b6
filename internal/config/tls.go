package config

import "errors"

// TLS is the ssl.* settings of one listener.
type TLS struct{}

// RequiresCertificate reports whether a client without a certificate is turned away.
func (t *TLS) RequiresCertificate() bool { return false }

// tls is for a listener that the node binds, or dials on other nodes, or both.
func (s scope) tls(_ Protocol, _, _ bool) (*TLS, error) {
	return nil, errors.New("cannot be honoured: " + refuseSecurity.reason())
}
