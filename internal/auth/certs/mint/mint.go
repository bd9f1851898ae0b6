// Package mint is a certificate authority for tests and benchmarks.
//
// It touches only the files that it is asked to write. An Authority is safe for concurrent use.
package mint

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Unless they are told otherwise, certificates are valid under any clock that a test
// may have, such as that of package synctest.
var (
	notBefore = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	notAfter  = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Authority issues certificates.
type Authority struct {
	self *Identity
	root *x509.Certificate
	// path leads from what it issues to the root, which is left out.
	path [][]byte
}

// Identity is a private key with its certificate.
type Identity struct {
	// Certificate has the key, the chain and the parsed Leaf.
	Certificate tls.Certificate
}

// New returns a root authority with the given common name.
func New(name string) *Authority {
	self := sign(authorityTemplate(name), nil)
	return &Authority{self: self, root: self.Certificate.Leaf}
}

// Intermediate returns an authority below a, with the same root.
func (a *Authority) Intermediate(name string) *Authority {
	self := a.Sign(authorityTemplate(name))
	return &Authority{self: self, root: a.root, path: self.Certificate.Certificate}
}

func authorityTemplate(name string) x509.Certificate {
	return x509.Certificate{
		Subject: pkix.Name{CommonName: name},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
}

// Issue returns an identity for a server or a client, whose principal is "User:CN=" and
// the common name. Each host is a name or an IP address.
func (a *Authority) Issue(commonName string, hosts ...string) *Identity {
	return a.Sign(Template(commonName, hosts...))
}

// Template returns what Issue signs, for a caller to change.
func Template(commonName string, hosts ...string) x509.Certificate {
	template := x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// Sign returns an identity with a new key. It panics if the template cannot be encoded.
func (a *Authority) Sign(template x509.Certificate) *Identity {
	id := sign(template, a.self)
	id.Certificate.Certificate = append(id.Certificate.Certificate, a.path...)
	return id
}

// sign takes a nil issuer for a certificate that signs itself.
func sign(template x509.Certificate, issuer *Identity) *Identity {
	if template.NotBefore.IsZero() {
		template.NotBefore = notBefore
	}
	if template.NotAfter.IsZero() {
		template.NotAfter = notAfter
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	parent, signer := &template, any(key)
	if issuer != nil {
		parent, signer = issuer.Certificate.Leaf, issuer.Certificate.PrivateKey
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, parent, key.Public(), signer))
	return &Identity{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic("mint: " + err.Error())
	}
	return value
}

// PEM returns the root's certificate, which is a trust store of type PEM.
func (a *Authority) PEM() []byte { return encode("CERTIFICATE", a.root.Raw) }

// WriteFile replaces a file with PEM.
func (a *Authority) WriteFile(path string) error { return replace(path, a.PEM()) }

// Pool returns a pool that holds the root.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.root)
	return pool
}

// ClientConfig returns the settings of a client that trusts a, and shows id unless that is nil.
func (a *Authority) ClientConfig(id *Identity) *tls.Config {
	config := &tls.Config{RootCAs: a.Pool(), MinVersion: tls.VersionTLS12}
	if id != nil {
		config.Certificates = []tls.Certificate{id.Certificate}
	}
	return config
}

// KeyPEM returns the private key, as PKCS#8 with no password.
func (id *Identity) KeyPEM() []byte {
	return encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(id.Certificate.PrivateKey)))
}

// ChainPEM returns the certificate, and those of any intermediate authorities.
func (id *Identity) ChainPEM() []byte { return encode("CERTIFICATE", id.Certificate.Certificate...) }

// PEM returns the key and the chain, which are a key store of type PEM.
func (id *Identity) PEM() []byte { return slices.Concat(id.KeyPEM(), id.ChainPEM()) }

// WriteFile replaces a file with PEM, so that no reader sees a part of it.
func (id *Identity) WriteFile(path string) error { return replace(path, id.PEM()) }

func encode(label string, blocks ...[]byte) (text []byte) {
	for _, der := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})...)
	}
	return text
}

func replace(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".mint")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
