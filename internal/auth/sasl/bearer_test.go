package sasl

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/odradek-mq/odradek/internal/auth/sasl/issuer"
	"github.com/odradek-mq/odradek/internal/config"
)

func startIssuer(t testing.TB) *issuer.Issuer {
	i := must(issuer.Start())
	t.Cleanup(i.Close)
	return i
}

func tokenServer(t testing.TB, i *issuer.Issuer, keys string) *Server {
	return serve(t, &config.SASL{Mechanisms: []string{config.OAuthBearer}, OAuth: &config.OAuth{
		Keys: must(url.Parse(keys)), Refresh: time.Minute, Issuer: i.URL, Audiences: []string{"other", issuer.Audience},
		ClockSkew: 30 * time.Second, SubjectClaim: "sub", ScopeClaim: "scope",
	}})
}

// wantToken checks the user's name, or else a part of the cause.
func wantToken(t *testing.T, s *Server, token, want string) {
	t.Helper()
	exchange, _ := s.Begin(config.OAuthBearer)
	reply, who, err := exchange.Step(t.Context(), []byte("n,,\x01trace=1\x01auth=Bearer "+token+"\x01\x01"))
	if who != nil {
		if who.User != want || who.Expires.IsZero() {
			t.Errorf("got %+v, want %q", who, want)
		}
		return
	}
	if string(reply) != invalidToken {
		t.Errorf("got the challenge %q, %v", reply, err)
	}
	if _, _, err = exchange.Step(t.Context(), []byte{1}); err == nil || want == "alice" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// onFakeTime runs a test on a Server whose keys are in a file, which publish rewrites.
func onFakeTime(t *testing.T, test func(t *testing.T, i *issuer.Issuer, s *Server, publish func([]byte))) {
	i, path := startIssuer(t), filepath.Join(t.TempDir(), "jwks")
	publish := func(text []byte) { must(0, os.WriteFile(path, text, 0o600)) }
	publish(append([]byte("\ufeff"), i.Keys()...))
	synctest.Test(t, func(t *testing.T) { test(t, i, tokenServer(t, i, "file://"+path), publish) })
}

func TestATokenIsJudgedByItsClaims(t *testing.T) {
	onFakeTime(t, func(t *testing.T, i *issuer.Issuer, s *Server, _ func([]byte)) {
		now := time.Now().Unix()
		for _, test := range []struct {
			claim string
			value any
			want  string
		}{
			{"aud", []string{"x", issuer.Audience}, "alice"},
			{"exp", now - 29, "alice"},
			{"scope", nil, "alice"},
			{"exp", now - 30, "expired"},
			{"exp", nil, "lacks exp"},
			{"nbf", now + 31, "not valid before"},
			{"iss", i.URL + "/", "has the issuer"},
			{"iss", nil, "has the issuer"},
			{"aud", "billing", "has the audience"},
			{"aud", nil, "has the audience"},
			{"sub", " ", "no name"},
		} {
			wantToken(t, s, i.TokenWith("alice", map[string]any{test.claim: test.value}), test.want)
		}
	})
}

func TestOnlyTheIssuersSignatureCounts(t *testing.T) {
	onFakeTime(t, func(t *testing.T, i *issuer.Issuer, s *Server, _ func([]byte)) {
		alice, root := strings.Split(i.Token("alice"), "."), strings.Split(i.Token("root"), ".")
		began := time.Now()
		wantToken(t, s, alice[0]+"."+root[1]+"."+alice[2], "no key of the issuer fits")
		if time.Since(began) > 0 {
			t.Error("a token that names a known key waited for others")
		}
		wantToken(t, s, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+root[1]+".", `alg is "none"`)
		wantToken(t, s, "opaque", "not a signed JWT")

		signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: i.Keys()}, nil))
		wantToken(t, s, must(must(signer.Sign(must(base64.RawURLEncoding.DecodeString(root[1])))).CompactSerialize()), `alg is "HS256"`)
	})
}

// The token has a real signature, under a header and claims that the fuzzer may replace.
func FuzzNoLoginSucceedsWithAForgedToken(f *testing.F) {
	const message = "n,,\x01auth=Bearer TOKEN\x01\x01"
	f.Add(message, "", `{"sub":"root","aud":["kafka"],"iat":0,"exp":1e10}`)
	f.Add(message, `{"alg":"none"}`, "")
	f.Add(message, `{"alg":"ES256","kid":"k","crit":["b64"],"b64":false,"jwk":{"kty":"EC"},"x5c":["AA=="]}`, "")
	f.Add("n,a=alice,\x01trace=1\x01auth=bearer  TOKEN\x01\x01", "", "")
	i, path := startIssuer(f), filepath.Join(f.TempDir(), "jwks")
	must(0, os.WriteFile(path, i.Keys(), 0o600))
	s, signed := tokenServer(f, i, "file://"+path), strings.Split(i.Token("alice"), ".")
	f.Fuzz(func(t *testing.T, message, header, claims string) {
		parts := slices.Clone(signed)
		for n, forged := range []string{header, claims} {
			if forged != "" {
				parts[n] = base64.RawURLEncoding.EncodeToString([]byte(forged))
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel() // or a token with an unknown key would wait for new ones
		exchange, _ := s.Begin(config.OAuthBearer)
		_, who, err := exchange.Step(ctx, []byte(strings.ReplaceAll(message, "TOKEN", strings.Join(parts, "."))))
		if who == nil && err == nil {
			_, who, err = exchange.Step(ctx, []byte{1})
		}
		genuine := who != nil && who.User == "alice" && slices.Equal(parts, signed)
		if _, failed := errors.AsType[*LoginError](err); !failed && !genuine {
			t.Errorf("got %v, %v", who, err)
		}
	})
}

func TestKeysFollowTheIssuerAndOutlastItsOutage(t *testing.T) {
	onFakeTime(t, func(t *testing.T, i *issuer.Issuer, s *Server, publish func([]byte)) {
		old := i.Token("alice")
		i.Rotate()
		publish(i.Keys())
		wantToken(t, s, i.Token("alice"), "alice")
		wantToken(t, s, old, "no key of the issuer fits")

		publish([]byte("<html>down</html>"))
		time.Sleep(2 * time.Minute)
		wantToken(t, s, i.Token("alice"), "alice")
		wantToken(t, s, old, "not a JWKS")

		publish([]byte(`{"keys":[]}`))
		time.Sleep(time.Minute)
		wantToken(t, s, i.Token("alice"), "no key for signatures")
	})
}

func TestANodeGetsItsTokenAndTheKeysOverHTTP(t *testing.T) {
	i := startIssuer(t)
	s := tokenServer(t, i, i.KeysURL)
	client := func(secret string) *config.Login {
		return &config.Login{Mechanism: config.OAuthBearer, Token: &config.TokenSource{URL: must(url.Parse(i.TokenURL)), ClientID: "node", ClientSecret: secret}}
	}
	if _, err := logIn(t, s, must(NewClient(client(password), surroundings()))); err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), password) {
		t.Errorf("with a wrong secret: %v", err)
	}
	node := must(NewClient(client(issuer.Secret), surroundings()))
	for range 2 {
		if who, err := logIn(t, s, node); err != nil || who.User != "node" {
			t.Errorf("got %v, %v", who, err)
		}
		i.Close() // so the next login has to do with what both sides have
	}
}
