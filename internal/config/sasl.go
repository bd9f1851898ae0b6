package config

import "errors"

// SASL is how clients may log in at one listener.
type SASL struct {
	Mechanisms []string
}

// Login is how this node logs in to others.
type Login struct {
	Mechanism string
}

// sasl takes the node's own login at this listener, or nil.
func (s scope) sasl(*Login) (*SASL, error) {
	return nil, errors.New("cannot be honoured: " + refuseSecurity.reason())
}

// login returns nil if the node has no credentials.
func (s scope) login() (*Login, error) {
	return nil, errors.New("cannot be honoured: " + refuseSecurity.reason())
}

// Admin returns the name of the administrator that the settings make, or "".
func (b *Broker) Admin() string { return "" }
