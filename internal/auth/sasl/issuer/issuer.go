// Package issuer is an OAuth issuer for tests: it publishes keys, signs tokens and grants
// them for client credentials. It listens on loopback, and is safe for concurrent use.
package issuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// Audience is that of every token, unless its claims say otherwise.
	Audience = "kafka"
	// Secret is that of every client. A client's tokens have its id as their subject.
	Secret = "issuer-secret"
	// Lifetime is that of every token, unless its claims say otherwise.
	Lifetime = time.Hour
)

// Issuer is a running issuer.
type Issuer struct {
	// URL is the iss of its tokens, KeysURL has its JWKS, and TokenURL is its token endpoint.
	URL, KeysURL, TokenURL string

	server http.Server
	served sync.WaitGroup

	mu  sync.Mutex
	key jose.JSONWebKey
}

// Start returns an Issuer, which the caller closes.
func Start() (*Issuer, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	url := "http://" + listener.Addr().String()
	i := &Issuer{URL: url, KeysURL: url + "/jwks", TokenURL: url + "/token"}
	i.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /jwks", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, i.Keys()) })
	mux.HandleFunc("POST /token", i.grant)
	i.server.Handler, i.server.ReadHeaderTimeout = mux, time.Minute
	i.served.Go(func() { _ = i.server.Serve(listener) })
	return i, nil
}

// Close stops the server. Tokens can still be made.
func (i *Issuer) Close() {
	_ = i.server.Close()
	i.served.Wait()
}

// Settings returns those with which a broker takes the issuer's tokens, once OAUTHBEARER is enabled.
func (i *Issuer) Settings() map[string]string {
	return map[string]string{
		"sasl.oauthbearer.jwks.endpoint.url": i.KeysURL,
		"sasl.oauthbearer.expected.issuer":   i.URL,
		"sasl.oauthbearer.expected.audience": Audience,
	}
}

// Rotate withdraws the key, and signs with a new one from now on.
func (i *Issuer) Rotate() {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

func (i *Issuer) currentKey() *jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return new(i.key)
}

// Keys returns the JWKS.
func (i *Issuer) Keys() []byte {
	return must(json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.currentKey().Public()}}))
}

// Token returns a good token for a user.
func (i *Issuer) Token(user string) string { return i.TokenWith(user, nil) }

// TokenWith is Token with some claims replaced, or left out if their value is nil.
func (i *Issuer) TokenWith(user string, changes map[string]any) string {
	now := time.Now()
	claims := map[string]any{"sub": user, "iss": i.URL, "aud": Audience, "scope": "kafka", "iat": now.Unix(), "exp": now.Add(Lifetime).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.currentKey()}, new(jose.SignerOptions).WithType("JWT")))
	return must(must(signer.Sign(must(json.Marshal(claims)))).CompactSerialize())
}

// grant takes the client's credentials from the header or from the form.
func (i *Issuer) grant(w http.ResponseWriter, r *http.Request) {
	const maxForm = 64 << 10
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	client, secret, ok := r.BasicAuth()
	if !ok {
		client, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	switch {
	case r.PostFormValue("grant_type") != "client_credentials":
		reply(w, http.StatusBadRequest, []byte(`{"error":"unsupported_grant_type"}`))
	case client == "" || secret != Secret:
		reply(w, http.StatusUnauthorized, []byte(`{"error":"invalid_client"}`))
	default:
		grant := map[string]any{"access_token": i.Token(client), "token_type": "Bearer", "expires_in": Lifetime.Seconds()}
		reply(w, http.StatusOK, must(json.Marshal(grant)))
	}
}

func reply(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// must is for what fails only by a mistake in a test, such as a claim that is not JSON.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
