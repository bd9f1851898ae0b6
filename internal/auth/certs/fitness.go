package certs

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// flaw returns why handshakes with m would fail, as far as that can be told from here.
func (m *material) flaw(now time.Time) error {
	for _, pair := range m.pairs {
		if leaf := pair.Leaf; now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			return blame(m.Keys, fmt.Errorf("the certificate is valid only from %v to %v", leaf.NotBefore, leaf.NotAfter))
		}
		if !m.BetweenBrokers || m.roots == nil {
			continue
		}
		chain, err := x509.ParseCertificates(slices.Concat(pair.Certificate...))
		if err == nil {
			err = m.verify(chain, x509.ExtKeyUsageServerAuth, now)
		}
		if err == nil && m.RequiresCertificate() {
			err = m.verify(chain, x509.ExtKeyUsageClientAuth, now)
		}
		if err != nil {
			return blame(m.Keys, fmt.Errorf("a node with this one's %s would refuse the certificate: %w", m.Trust.Setting, err))
		}
	}
	return nil
}

// noWorse returns m's flaw, unless there is nothing to lose because old has one too.
func (m *material) noWorse(old *material, now time.Time) error {
	if old.flaw(now) != nil {
		return nil
	}
	return m.flaw(now)
}

// sameIdentity returns an error if a certificate of old has no successor in m with
// the same subject and all of its other names, unless the settings allow that.
func (m *material) sameIdentity(old *material) error {
	for _, before := range old.pairs {
		var sameSubject, sameNames bool
		for _, after := range m.pairs {
			sameSubject = sameSubject || strings.EqualFold(after.Leaf.Subject.String(), before.Leaf.Subject.String())
			names := otherNames(after.Leaf)
			sameNames = sameNames || !slices.ContainsFunc(otherNames(before.Leaf), func(name string) bool { return !slices.Contains(names, name) })
		}
		switch {
		case !sameSubject && !m.AllowDNChanges:
			return fmt.Errorf("the subject is no longer %.300q; ssl.allow.dn.changes allows that", before.Leaf.Subject)
		case !sameNames && !m.AllowSANChanges:
			return fmt.Errorf("the certificate lacks some of the names %.300q; ssl.allow.san.changes allows that", otherNames(before.Leaf))
		}
	}
	return nil
}

func otherNames(cert *x509.Certificate) []string {
	names := slices.Concat(cert.DNSNames, cert.EmailAddresses)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	return names
}
