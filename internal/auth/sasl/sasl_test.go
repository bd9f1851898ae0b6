package sasl

import (
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	clientsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

const password = "S3cr3t"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// surroundings has stored credentials for "stored" and "both".
func surroundings() Options {
	salt := []byte("salt")
	stored := auth.ScramSHA256.Credential(must(auth.ScramSHA256.Salt(password, salt, 4096)), salt, 4096)
	return Options{
		Now: time.Now, Logger: slog.New(slog.DiscardHandler), Secret: func() string { return "shared" },
		Stored: func(user string, _ auth.ScramMechanism) (auth.ScramCredential, bool) {
			return stored, user == "stored" || user == "both"
		},
	}
}

func serve(t testing.TB, settings *config.SASL) *Server {
	s := must(NewServer(settings, surroundings()))
	t.Cleanup(s.Close)
	return s
}

func passwordServer(t testing.TB) *Server {
	users := map[string]string{"given": password, "both": "other", "a=b,c": password}
	return serve(t, &config.SASL{Mechanisms: []string{config.Plain, config.ScramSHA256}, PlainUsers: users, ScramUsers: users})
}

func logIn(t *testing.T, s *Server, client clientsasl.Mechanism) (*Identity, error) {
	exchange, _ := s.Begin(client.Name())
	session, token, err := client.Authenticate(t.Context(), "")
	for err == nil {
		var who *Identity
		if token, who, err = exchange.Step(t.Context(), token); err == nil {
			if _, token, err = session.Challenge(token); who != nil {
				return who, err
			}
		}
	}
	return nil, err
}

func TestAPasswordProvesItsUserAndAFailureTellsOnlyTheOperatorWhy(t *testing.T) {
	s := passwordServer(t)
	for _, test := range []struct{ mechanism, user, password, cause string }{
		{config.Plain, "given", password, ""},
		{config.Plain, "given", password + "!", `the password of "given" is wrong`},
		{config.Plain, "stored", password, `there is no user "stored"`},
		{config.ScramSHA256, "stored", password, ""},
		{config.ScramSHA256, "a=b,c", password, ""},
		{config.ScramSHA256, "both", password, ""},
		{config.ScramSHA256, "both", "other", ""},
		{config.ScramSHA256, "both", "wrong", `the password of "both" is wrong`},
		{config.ScramSHA256, "nobody", password, `there is no user "nobody"`},
	} {
		who, err := logIn(t, s, must(NewClient(&config.Login{Mechanism: test.mechanism, Username: test.user, Password: test.password}, Options{})))
		failure, _ := errors.AsType[*LoginError](err)
		if test.cause == "" && (err != nil || who.User != test.user) ||
			test.cause != "" && (failure == nil || *failure != LoginError{"Authentication failed: invalid username or password", test.cause}) {
			t.Errorf("%+v: got %v, %+v", test, who, err)
		}
	}
}

func TestAnUnknownUserHasTheSameSaltOnEveryNode(t *testing.T) {
	salt := func(user string) string {
		exchange, _ := passwordServer(t).Begin(config.ScramSHA256)
		challenge, _, err := exchange.Step(t.Context(), []byte("n,,n="+user+",r=nonce"))
		match := regexp.MustCompile(`^r=nonce\w{26},s=([^,]{30,}),i=4096$`).FindSubmatch(challenge)
		if match == nil {
			t.Fatalf("got %q, %v", challenge, err)
		}
		return string(match[1])
	}
	if first := salt("nobody"); first != salt("nobody") || first == salt("other") {
		t.Error("the salt does not depend on the user alone")
	}
}

func TestAProofCannotBeReplayed(t *testing.T) {
	s := passwordServer(t)
	session, first, _ := must(NewClient(&config.Login{Mechanism: config.ScramSHA256, Username: "stored", Password: password}, Options{})).Authenticate(t.Context(), "")
	var final []byte
	for _, want := range []bool{true, false} {
		exchange, _ := s.Begin(config.ScramSHA256)
		if challenge, _, _ := exchange.Step(t.Context(), first); final == nil {
			_, final, _ = session.Challenge(challenge)
		}
		if _, who, err := exchange.Step(t.Context(), final); (who != nil) != want {
			t.Errorf("got %v, %v", who, err)
		}
	}
}

func FuzzNoLoginSucceedsWithoutAPassword(f *testing.F) {
	for _, first := range []string{"n,,n=stored,r=a", "n,a=given,n=stored,r=a", "p=tls-unique,,n=stored,r=a", "n,,m=x,n==2C,r=a,tokenauth=true", "\x00nobody\x00", "\x00\x00"} {
		f.Add(first, "c=biws,r=NONCE,p="+strings.Repeat("A", 43)+"=")
	}
	s := passwordServer(f)
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, mechanism := range []string{config.Plain, config.ScramSHA256} {
			exchange, _ := s.Begin(mechanism)
			challenge, who, err := exchange.Step(t.Context(), []byte(first))
			if who == nil && err == nil {
				nonce, _, _ := strings.Cut(string(challenge), ",")
				_, who, err = exchange.Step(t.Context(), []byte(strings.ReplaceAll(second, "r=NONCE", nonce)))
			}
			if _, failed := errors.AsType[*LoginError](err); !failed && !strings.HasSuffix(first, password) && !strings.HasSuffix(first, "other") {
				t.Errorf("%s: got %v, %v", mechanism, who, err)
			}
		}
	})
}
