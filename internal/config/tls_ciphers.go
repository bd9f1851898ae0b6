package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Ciphers is the versions of TLS that a listener may use, and their cipher suites.
type Ciphers struct {
	MinVersion, MaxVersion uint16
	MaxDialVersion         uint16   // MaxVersion for the client's side
	Suites                 []uint16 // of both versions; nil for the default ones
}

// ciphers leaves out what Java would accept and then never use, or Go lacks.
// That makes a listener no less safe, and lets old settings carry over.
func (s scope) ciphers() (c Ciphers, caveats []string, err error) {
	enabled, enabledName := s.lookup("ssl.enabled.protocols")
	versions, obsolete, err := parseVersions(enabled)
	if err != nil {
		return c, nil, fmt.Errorf("%s: %w", enabledName, err)
	}
	if len(obsolete) > 0 {
		caveats = append(caveats, fmt.Sprintf("%s has versions that are too old to be used: %s", enabledName, strings.Join(obsolete, ",")))
	}

	if list, name := s.lookup("ssl.cipher.suites"); list != "" {
		suites, lacking, err := parseSuites(list)
		if err != nil {
			return c, nil, fmt.Errorf("%s: %w", name, err)
		}
		if len(lacking) > 0 {
			caveats = append(caveats, fmt.Sprintf("%s has suites that are not supported: %.2000q", name, strings.Join(lacking, ",")))
		}
		versions = slices.DeleteFunc(versions, func(version uint16) bool {
			return !slices.ContainsFunc(suites, func(suite *tls.CipherSuite) bool { return slices.Contains(suite.SupportedVersions, version) })
		})
		if len(versions) == 0 {
			return c, nil, fmt.Errorf("%s has no suite that is supported and goes with ssl.enabled.protocols", name)
		}
		for _, suite := range suites {
			c.Suites = append(c.Suites, suite.ID)
		}
		lacks := func(id uint16) bool { return !slices.Contains(c.Suites, id) }
		newest := []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256}
		if slices.Contains(versions, tls.VersionTLS13) && slices.ContainsFunc(newest, lacks) {
			caveats = append(caveats, name+" lacks some suites of TLS 1.3, which may be used all the same: Go has no way to turn one off")
		}
	}
	c.MinVersion, c.MaxVersion = slices.Min(versions), slices.Max(versions)

	c.MaxDialVersion = c.MaxVersion
	switch protocol, name := s.lookup("ssl.protocol"); strings.ToUpper(protocol) {
	case "TLSV1.3", "TLS", "SSL":
	case "TLSV1.2":
		if enabled == "" {
			c.MaxDialVersion = c.MinVersion
		}
	default:
		return c, nil, fmt.Errorf("%s: %s is not allowed: want TLSv1.3, TLSv1.2 or TLS", name, quote(protocol))
	}
	return c, caveats, nil
}

func parseVersions(list string) (versions []uint16, obsolete []string, err error) {
	if list == "" {
		return []uint16{tls.VersionTLS12, tls.VersionTLS13}, nil, nil
	}
	for _, name := range splitList(list) {
		switch name {
		case "TLSv1.3":
			versions = append(versions, tls.VersionTLS13)
		case "TLSv1.2":
			versions = append(versions, tls.VersionTLS12)
		case "TLSv1.1", "TLSv1", "SSLv3", "SSLv2Hello":
			obsolete = append(obsolete, name)
		default:
			return nil, nil, fmt.Errorf("%s is not allowed: want TLSv1.2 or TLSv1.3", quote(name))
		}
	}
	if len(versions) == 0 {
		return nil, nil, errors.New("versions before 1.2 are not supported: add TLSv1.2 or TLSv1.3")
	}
	return versions, obsolete, nil
}

func parseSuites(list string) (suites []*tls.CipherSuite, lacking []string, err error) {
	known := append(tls.CipherSuites(), tls.InsecureCipherSuites()...)
	for _, name := range splitList(list) {
		i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool { return suite.Name == name })
		switch broken := strings.Contains(name, "_RC4_") || strings.Contains(name, "_3DES_"); {
		case i >= 0 && !broken:
			suites = append(suites, known[i])
		case strings.HasPrefix(name, "TLS_"), strings.HasPrefix(name, "SSL_"):
			lacking = append(lacking, name)
		default:
			return nil, nil, fmt.Errorf("%s is not allowed: want a name such as TLS_AES_256_GCM_SHA384", quote(name))
		}
	}
	return suites, lacking, nil
}
