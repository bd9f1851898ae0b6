package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	oauthPrefix = "sasl.oauthbearer."
	keysURLKey  = oauthPrefix + "jwks.endpoint.url"
	tokenURLKey = oauthPrefix + "token.endpoint.url"

	oauthPackage = securityPackage + "oauthbearer."
)

// OAuth is which tokens OAUTHBEARER takes.
type OAuth struct {
	Keys    *url.URL // of a JWKS
	Refresh time.Duration
	Retry   Backoff

	Issuer    string   // "" for any
	Audiences []string // none for any
	ClockSkew time.Duration

	SubjectClaim, ScopeClaim string
}

// TokenSource is where a node gets a token of its own.
type TokenSource struct {
	URL                           *url.URL // of a token endpoint, or a file that has the token
	ClientID, ClientSecret, Scope string

	RenewAt float64       // a fraction of the token's life
	Timeout time.Duration // 0 if not set
	Retry   Backoff
}

// Backoff is a pause after a failure, which doubles with each further one.
type Backoff struct{ First, Max time.Duration }

func (s scope) backoff(prefix string) Backoff {
	return Backoff{toDuration(s.value(prefix + "retry.backoff.ms")), toDuration(s.value(prefix + "retry.backoff.max.ms"))}
}

// oauth takes the scope of the mechanism.
func (s scope) oauth() (*OAuth, error) {
	keys, err := s.url(keysURLKey)
	if err != nil {
		return nil, err
	}
	if keys == nil {
		return nil, fmt.Errorf("OAUTHBEARER needs %s: without it Kafka takes unsigned tokens, which Odradek refuses", keysURLKey)
	}
	c := &OAuth{
		Keys:         keys,
		Refresh:      toDuration(s.value(oauthPrefix + "jwks.endpoint.refresh.ms")),
		Retry:        s.backoff(oauthPrefix + "jwks.endpoint."),
		Issuer:       s.value(oauthPrefix + "expected.issuer"),
		Audiences:    splitList(s.value(oauthPrefix + "expected.audience")),
		ClockSkew:    secondsToDuration(s.value(oauthPrefix + "clock.skew.seconds")),
		SubjectClaim: s.value(oauthPrefix + "sub.claim.name"),
		ScopeClaim:   s.value(oauthPrefix + "scope.claim.name"),
	}
	for _, claim := range []string{"audience", "issuer"} {
		expected, waiver := oauthPrefix+"expected."+claim, oauthPrefix+"allow.unverified."+claim
		if s.value(expected) == "" && s.value(waiver) != "true" {
			return nil, fmt.Errorf("OAUTHBEARER needs %s, or a token that is meant for another service would do; %s=true allows that", expected, waiver)
		}
	}
	if c.SubjectClaim == "" || c.ScopeClaim == "" {
		return nil, fmt.Errorf("neither %[1]ssub.claim.name nor %[1]sscope.claim.name may be empty", oauthPrefix)
	}
	return c, nil
}

// url returns nil for a setting that is not given. Its error does not quote the value,
// which may have a password in it.
func (s scope) url(name string) (*url.URL, error) {
	value, givenAs := s.lookup(name)
	if value == "" {
		return nil, nil
	}
	u, err := url.Parse(value)
	switch {
	case err != nil:
	case (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != "":
		return u, nil
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path+u.Opaque != "":
		return &url.URL{Scheme: u.Scheme, Path: u.Path + u.Opaque}, nil // file:name is relative
	}
	return nil, fmt.Errorf("%s: want https://HOST/PATH, http://HOST/PATH or file:///PATH", givenAs)
}

// oauthLogin takes the scope of the mechanism, and returns nil without a token endpoint.
func (s scope) oauthLogin(modules []loginModule) (*Login, error) {
	endpoint, err := s.url(tokenURLKey)
	if endpoint == nil {
		return nil, err
	}
	var options map[string]string
	if i := slices.IndexFunc(modules, func(m loginModule) bool { return m.class == oauthModule }); i >= 0 {
		options = modules[i].options
	}
	const credentials = oauthPrefix + "client.credentials.client."
	t := &TokenSource{
		URL:          endpoint,
		ClientID:     cmp.Or(s.value(credentials+"id"), options["clientId"]),
		ClientSecret: cmp.Or(s.value(credentials+"secret"), options["clientSecret"]),
		Scope:        cmp.Or(s.value(oauthPrefix+"scope"), options["scope"]),
		RenewAt:      toFloat(s.value("sasl.login.refresh.window.factor")),
		Timeout:      toDuration(s.value("sasl.login.connect.timeout.ms")) + toDuration(s.value("sasl.login.read.timeout.ms")),
		Retry:        s.backoff("sasl.login."),
	}
	if endpoint.Scheme != "file" && (t.ClientID == "" || t.ClientSecret == "") {
		return nil, fmt.Errorf("%s needs %[2]sid and %[2]ssecret, or clientId and clientSecret in JAAS", tokenURLKey, credentials)
	}
	return &Login{Mechanism: OAuthBearer, Token: t}, nil
}

// checkOAuthOptions refuses those by which Kafka secures its connections to the issuer.
func (m loginModule) checkOAuthOptions() error {
	for _, option := range slices.Sorted(maps.Keys(m.options)) {
		if strings.HasPrefix(option, "ssl.") {
			return fmt.Errorf("the option %s cannot be honoured: remove it, and name a PEM file of the issuer's authority in the variable SSL_CERT_FILE", quote(option))
		}
	}
	return nil
}
