package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// TLS is the ssl.* settings of one listener.
type TLS struct {
	// BetweenBrokers says that the other side has stores like these.
	BetweenBrokers bool

	Keys, Trust Store
	Ciphers     Ciphers

	ClientAuth tls.ClientAuthType
	// NamesUsers says that a client's certificate gives its principal, by MappingRules.
	NamesUsers   bool
	MappingRules string
	// ChecksHost says that another node's certificate has to name its host.
	ChecksHost bool

	AllowDNChanges, AllowSANChanges bool

	// Caveats tells the operator where the settings do less than they seem to.
	Caveats []string
}

// Store says where a key store or a trust store is. It holds secrets.
type Store struct {
	Setting string // the one that gives Path or Text; empty if there is no store
	Path    string
	Text    string // in place of a file

	PEM                   bool // or else JKS or PKCS#12, which are told apart by content
	Password, KeyPassword string
}

// RequiresCertificate reports whether a client without a certificate is turned away.
func (t *TLS) RequiresCertificate() bool { return t.ClientAuth == tls.RequireAndVerifyClientCert }

// builtIn lists, for each setting that can name a plug-in, the values that name none.
var builtIn = [...]struct {
	setting string
	values  []string
}{
	{"ssl.engine.factory.class", []string{"org.apache.kafka.common.security.ssl.DefaultSslEngineFactory"}},
	{"ssl.provider", []string{"SunJSSE"}},
	{"ssl.keymanager.algorithm", []string{"SunX509", "NewSunX509", "PKIX"}},
	{"ssl.trustmanager.algorithm", []string{"PKIX", "SunPKIX", "SunX509", "X509", "X.509"}},
}

// tls is for a listener that the node binds, or else only dials on other nodes.
func (s scope) tls(protocol Protocol, binds bool) (*TLS, error) {
	t := &TLS{
		BetweenBrokers:  binds && s.listener == s.live.InterBrokerListener,
		NamesUsers:      !protocol.UsesSASL(),
		MappingRules:    s.value("ssl.principal.mapping.rules"),
		AllowDNChanges:  s.value("ssl.allow.dn.changes") == "true",
		AllowSANChanges: s.value("ssl.allow.san.changes") == "true",
	}
	var errs [5]error
	t.Keys, errs[0] = s.keyStore(binds)
	t.Trust, errs[1] = s.trustStore()
	t.Ciphers, t.Caveats, errs[2] = s.ciphers()
	t.ChecksHost, errs[3] = s.checksHost()
	errs[4] = s.refusePlugins()
	if binds {
		s.setClientAuth(t)
	}
	return t, errors.Join(errs[:]...)
}

func (s scope) refusePlugins() error {
	for _, row := range builtIn {
		value, name := s.lookup(row.setting)
		if value != "" && !slices.ContainsFunc(row.values, func(v string) bool { return strings.EqualFold(v, value) }) {
			return fmt.Errorf("%s: %s cannot be honoured: %s", name, quote(value), refusePlugin.reason())
		}
	}
	return nil
}

func (s scope) checksHost() (bool, error) {
	value, name := s.lookup("ssl.endpoint.identification.algorithm")
	if value != "" && !strings.EqualFold(value, "https") {
		return false, fmt.Errorf("%s: %s is not allowed: want https, or nothing", name, quote(value))
	}
	return value != "", nil
}

func (s scope) setClientAuth(t *TLS) {
	const setting = "ssl.client.auth"
	value, name := s.lookup(setting)
	switch {
	case value == "none":
		return
	case name == setting && !t.NamesUsers:
		t.Caveats = append(t.Caveats, fmt.Sprintf("clients are not asked for certificates: on a listener with SASL, only %s%s counts", s.prefixes[0], setting))
		return
	case value == "required":
		t.ClientAuth = tls.RequireAndVerifyClientCert
	default:
		t.ClientAuth = tls.VerifyClientCertIfGiven
	}
	if t.Trust.Setting == "" {
		t.Caveats = append(t.Caveats, "a client's certificate from any public authority is accepted: set ssl.truststore.location")
	}
}

func (s scope) keyStore(needed bool) (Store, error) {
	const keySetting, chainSetting = "ssl.keystore.key", "ssl.keystore.certificate.chain"
	key, chain := s.value(keySetting), s.value(chainSetting)
	if (key == "") != (chain == "") {
		return Store{}, fmt.Errorf("%s and %s go together, and only one is set", keySetting, chainSetting)
	}
	store, err := s.store("ssl.keystore", keySetting)
	if store.KeyPassword = s.value("ssl.key.password"); key != "" {
		store.Text += "\n" + chain
	}
	switch _, passwordGiven := s.lookup("ssl.keystore.password"); {
	case err != nil:
	case store.Setting == "" && needed:
		err = fmt.Errorf("TLS needs a key and a certificate: set ssl.keystore.location, or %s and %s", keySetting, chainSetting)
	case store.Setting != "" && !store.PEM && passwordGiven == "":
		err = fmt.Errorf("%s needs ssl.keystore.password, or ssl.keystore.type=PEM", store.Setting)
	}
	return store, err
}

func (s scope) trustStore() (Store, error) {
	return s.store("ssl.truststore", "ssl.truststore.certificates")
}

// store reads what both kinds of store have. An empty value counts as none, so that
// a listener can take back a setting that was made for all.
func (s scope) store(kind, textSetting string) (Store, error) {
	format, formatName := s.lookup(kind + ".type")
	path, pathName := s.lookup(kind + ".location")
	text, textName := s.lookup(textSetting)
	password, passwordName := s.lookup(kind + ".password")
	store := Store{Path: path, Text: text, Password: password, PEM: strings.EqualFold(format, "PEM")}
	switch {
	case path == "" && text == "" && password != "":
		return Store{}, fmt.Errorf("%s is set, but %s.location is not", passwordName, kind)
	case path == "" && text == "":
		return Store{}, nil
	case path != "" && text != "":
		return Store{}, fmt.Errorf("%s and %s are both set: keep one", pathName, textName)
	case text != "" && !store.PEM:
		return Store{}, fmt.Errorf("%s needs %s.type=PEM", textName, kind)
	case store.PEM && password != "":
		return Store{}, fmt.Errorf("%s is set, but a PEM store has no password; that of an encrypted key goes in ssl.key.password", passwordName)
	case !store.PEM && !strings.EqualFold(format, "JKS") && !strings.EqualFold(format, "PKCS12"):
		return Store{}, fmt.Errorf("%s: %s is not allowed: want JKS, PKCS12 or PEM", formatName, quote(format))
	case text != "":
		store.Setting = textName
	default:
		store.Setting = pathName
	}
	return store, nil
}
