package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// ClientSources say how a tool reaches a cluster. The other fields win over the file.
type ClientSources struct {
	// File has the properties of a Java client or of librdkafka.
	File    string
	Servers []string

	TLS                       bool
	CAFile, CertFile, KeyFile string // PEM; each implies TLS

	Mechanism, User, Password string // either of the first two implies SASL
}

// Client is how a tool reaches a cluster.
type Client struct {
	Servers []string // host:port; none if none was given
	ID      string
	TLS     *TLS   // nil for none
	Login   *Login // nil for none. Its Password is empty if none was given
}

// The keys that a client has and a broker lacks.
const (
	serversKey   = "bootstrap.servers"
	clientIDKey  = "client.id"
	protocolKey  = "security.protocol"
	mechanismKey = "sasl.mechanism"

	// These are librdkafka's.
	oldMechanismKey = "sasl.mechanisms"
	userKey         = "sasl.username"
	passwordKey     = "sasl.password"
	caKey           = "ssl.ca.location"
	certKey         = "ssl.certificate.location"
	keyKey          = "ssl.key.location"
)

// LoadClient reads and checks a tool's settings. The notices name those that it has no use for.
func LoadClient(src ClientSources) (*Client, []Notice, error) {
	ld := &loader{Broker: &Broker{static: map[string]string{}}, sources: map[string]string{}}
	if src.File != "" {
		text, err := readFile(src.File)
		if err != nil {
			return nil, nil, err
		}
		ld.addFile(src.File, string(text))
	}
	ld.resolveVariables()
	protocol := Protocol(strings.ToUpper(cmp.Or(ld.text(protocolKey), plaintext)))
	if !brokerKey(interProtocolKey).allows(string(protocol)) {
		ld.fail(protocolKey, "%s is not allowed: want PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", quote(ld.text(protocolKey)))
	}
	usesTLS := protocol.UsesTLS() || src.TLS || src.CAFile+src.CertFile+src.KeyFile != ""
	usesSASL := protocol.UsesSASL() || src.Mechanism+src.User != ""
	ld.checkClientKeys(usesTLS, usesSASL)

	c := &Client{Servers: ld.servers(src.Servers), ID: ld.text(clientIDKey)}
	if src.Password != "" && !usesSASL {
		ld.faults = append(ld.faults, errors.New("there is a password, but no user"))
	}
	if len(ld.faults) > 0 {
		return nil, ld.notices, errors.Join(ld.faults...)
	}
	s := ld.Live(Dynamic{}).scope("")
	var tlsErr, loginErr error
	if usesTLS {
		c.TLS, tlsErr = ld.clientTLS(s, src)
	}
	if usesSASL {
		c.Login, loginErr = ld.clientLogin(s, src)
	}
	return c, ld.notices, errors.Join(tlsErr, loginErr)
}

func (ld *loader) text(name string) string { return strings.TrimSpace(ld.static[name]) }

func (ld *loader) servers(given []string) []string {
	servers := slices.Clone(given)
	if len(servers) == 0 {
		servers = splitList(ld.static[serversKey])
	}
	for i, server := range servers {
		if _, address, ok := strings.Cut(server, "://"); ok { // as Kafka's clients do
			server = address
		}
		servers[i] = strings.TrimSpace(server)
		if host, port, err := parseAddress(servers[i]); err != nil || host == "" || port == 0 {
			ld.faults = append(ld.faults, fmt.Errorf("%s is not a broker's address: want HOST:PORT", quote(server)))
		}
	}
	return servers
}

// checkClientKeys leaves only the settings that are of use, so that no other can fail.
func (ld *loader) checkClientKeys(usesTLS, usesSASL bool) {
	for _, name := range slices.Sorted(maps.Keys(ld.static)) {
		own := slices.Contains([]string{
			serversKey, clientIDKey, protocolKey, mechanismKey, oldMechanismKey, userKey, passwordKey, caKey, certKey, keyKey,
		}, name)
		isTLS, isSASL, k := strings.HasPrefix(name, "ssl."), strings.HasPrefix(name, "sasl."), brokerKey(name)
		var why string
		switch {
		case isTLS && !usesTLS, isSASL && !usesSASL:
			why = protocolKey + " does not call for it"
		case own, strings.HasPrefix(name, providersKey):
			continue
		case k != nil && (isTLS || isSASL):
			if err := k.check(ld.static[name]); err != nil {
				ld.fail(name, "%v", err)
			}
			continue
		default:
			why = "only those for reaching a cluster are read"
		}
		ld.notices = append(ld.notices, Notice{slog.LevelWarn, name, ld.sources[name], "setting has no effect: " + why})
		delete(ld.static, name)
	}
}

func (ld *loader) clientTLS(s scope, src ClientSources) (*TLS, error) {
	t, err := s.tls("", false)
	if err != nil {
		return nil, err
	}
	if path := cmp.Or(src.CAFile, ld.text(caKey)); path != "" {
		t.Trust = Store{Setting: "the authority's certificate", Path: path, PEM: true}
	}
	cert, key := cmp.Or(src.CertFile, ld.text(certKey)), cmp.Or(src.KeyFile, ld.text(keyKey))
	if cert+key == "" {
		return t, nil
	}
	t.Keys = Store{Setting: "the client's certificate and key", PEM: true, KeyPassword: t.Keys.KeyPassword}
	for _, path := range []string{cert, key} {
		if path != "" {
			text, err := readFile(path)
			if err != nil {
				return nil, err
			}
			t.Keys.Text += string(text) + "\n"
		}
	}
	return t, nil
}

func (ld *loader) clientLogin(s scope, src ClientSources) (*Login, error) {
	mechanism := strings.ToUpper(cmp.Or(src.Mechanism, ld.text(mechanismKey), ld.text(oldMechanismKey), ScramSHA512))
	if err := checkMechanism(mechanismKey, mechanism); err != nil {
		return nil, err
	}
	login, err := s.jaasLogin(mechanism)
	switch {
	case err != nil:
		return nil, err
	case mechanism == OAuthBearer && login == nil:
		return nil, fmt.Errorf("%s needs %s in a properties file", mechanism, tokenURLKey)
	case mechanism == OAuthBearer:
		return login, nil
	case login == nil:
		login = &Login{Mechanism: mechanism, Username: ld.text(userKey), Password: ld.text(passwordKey)}
	}
	if src.User != "" && src.User != login.Username {
		login.Username, login.Password = src.User, "" // the file's is another user's
	}
	if login.Password = cmp.Or(src.Password, login.Password); login.Username == "" {
		return nil, fmt.Errorf("%s needs a user: name one, or set %s", mechanism, jaasKey)
	}
	return login, nil
}
