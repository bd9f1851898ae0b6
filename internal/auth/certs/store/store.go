// Package store decodes key stores and trust stores.
//
// It only computes, and no error of its own holds a part of a key or a password.
package store

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/odradek-mq/odradek/internal/config"
)

// contents is what a store holds, whatever its format.
type contents struct {
	config.Store
	wantsKeys bool

	keys  []crypto.Signer
	certs []*x509.Certificate
}

// Keys returns each private key of a store with its chain of certificates.
func Keys(data []byte, settings config.Store) ([]tls.Certificate, error) {
	c := contents{Store: settings, wantsKeys: true}
	if err := c.add(data); err != nil {
		return nil, err
	}
	if len(c.keys) == 0 {
		return nil, errors.New("it holds no private key")
	}
	pairs := make([]tls.Certificate, len(c.keys))
	for i, key := range c.keys {
		public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
		at := slices.IndexFunc(c.certs, func(cert *x509.Certificate) bool { return public.Equal(cert.PublicKey) })
		if at < 0 {
			return nil, errors.New("the private key does not match the certificate")
		}
		pairs[i] = tls.Certificate{PrivateKey: key, Leaf: c.certs[at], Certificate: c.chain(c.certs[at])}
	}
	return pairs, nil
}

// Trusted returns the certificates of a store.
func Trusted(data []byte, settings config.Store) ([]*x509.Certificate, error) {
	c := contents{Store: settings}
	err := c.add(data)
	return c.certs, err
}

func (c *contents) add(data []byte) (err error) {
	// The libraries hand what they read to package cipher, which panics at a wrong length.
	defer func() {
		if recover() != nil {
			err = errors.New("its encrypted part is damaged")
		}
	}()
	if c.PEM {
		err = c.addPEM(data)
	} else {
		err = c.addJava(data)
	}
	if err == nil && len(c.certs) == 0 {
		err = errors.New("it holds no certificate")
	}
	return err
}

func (c *contents) addCertificate(der []byte) error {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("certificate %d: %w", len(c.certs)+1, err)
	}
	if !slices.ContainsFunc(c.certs, cert.Equal) {
		c.certs = append(c.certs, cert)
	}
	return nil
}

// addKey takes the results of a parser, whose error may quote the key.
func (c *contents) addKey(key any, err error) error {
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return errors.New("the private key is damaged, or is not for RSA, ECDSA on a NIST curve, or Ed25519")
	}
	c.keys = append(c.keys, signer)
	return nil
}

// chain returns leaf and all that may lead from it to a root, nearest first. Stores
// hold certificates in any order, and some that have nothing to do with the key.
func (c *contents) chain(leaf *x509.Certificate) (ders [][]byte) {
	chain := []*x509.Certificate{leaf}
	for i := 0; i < len(chain); i++ {
		ders = append(ders, chain[i].Raw)
		for _, cert := range c.certs {
			if bytes.Equal(cert.RawSubject, chain[i].RawIssuer) && !slices.Contains(chain, cert) {
				chain = append(chain, cert)
			}
		}
	}
	return ders
}
