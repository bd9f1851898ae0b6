// Package sasl has the mechanisms by which clients log in, and those by which a node
// logs in to others. It knows nothing of Kafka's requests.
//
// Only OAUTHBEARER touches anything: the URLs in its settings. A Server is safe for
// concurrent use; an Exchange is one connection's.
package sasl

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

// Identity is what a login has proved.
type Identity struct {
	User    string
	Expires time.Time // zero if it does not
}

// Exchange is the server's side of one login.
type Exchange interface {
	// Step takes the client's next token, which it does not keep, and returns the reply.
	// The Identity is nil until the login is complete. An error ends it, and is a *LoginError.
	Step(ctx context.Context, token []byte) ([]byte, *Identity, error)
}

// LoginError is a refused login. Neither of its texts has a secret.
type LoginError struct {
	Reply string // for the client, and the same whether or not the user exists
	Cause string // for the operator
}

func (f *LoginError) Error() string { return f.Cause }

// refuse returns a LoginError whose cause the client may know.
func refuse(cause string) error {
	return &LoginError{Reply: "Authentication failed: " + cause, Cause: cause}
}

// refusePassword returns a LoginError that tells only the operator whether the user exists.
func refusePassword(user string, exists bool) error {
	cause := "there is no user %.100q"
	if exists {
		cause = "the password of %.100q is wrong"
	}
	return &LoginError{Reply: "Authentication failed: invalid username or password", Cause: fmt.Sprintf(cause, user)}
}

// actAsOther is the cause for a client that proves one name and asks for another.
const actAsOther = "the authorization id differs from the user's name"

// Options are the surroundings of a Server.
type Options struct {
	// Stored returns a user's credential from the cluster's metadata.
	Stored func(user string, mechanism auth.ScramMechanism) (auth.ScramCredential, bool)
	// Secret returns what all nodes share and no client knows, or "" until a credential is stored.
	Secret func() string
	Now    func() time.Time
	Logger *slog.Logger
}

// Server has the mechanisms of one listener.
type Server struct {
	mechanisms map[string]func() Exchange
	keys       *keyring // nil without OAUTHBEARER
}

// NewServer returns a Server, which the caller closes.
func NewServer(settings *config.SASL, opts Options) (*Server, error) {
	s := &Server{mechanisms: map[string]func() Exchange{}}
	for _, name := range settings.Mechanisms {
		switch name {
		case config.Plain:
			users := newPlain(settings.PlainUsers)
			s.mechanisms[name] = func() Exchange { return users }
		case config.ScramSHA256:
			s.mechanisms[name] = newScram(auth.ScramSHA256, settings.ScramUsers, opts).begin
		case config.ScramSHA512:
			s.mechanisms[name] = newScram(auth.ScramSHA512, settings.ScramUsers, opts).begin
		case config.OAuthBearer:
			var err error
			if s.keys, err = openKeyring(settings.OAuth, opts.Logger); err != nil {
				return nil, err
			}
			s.mechanisms[name] = (&bearer{settings: settings.OAuth, keys: s.keys, opts: opts}).begin
		default:
			s.Close()
			return nil, fmt.Errorf("there is no mechanism %q", name)
		}
	}
	return s, nil
}

// Begin starts a login, unless the mechanism is not enabled.
func (s *Server) Begin(mechanism string) (Exchange, bool) {
	begin, ok := s.mechanisms[mechanism]
	if !ok {
		return nil, false
	}
	return begin(), true
}

// Close ends the Server's work in the background. Logins that have begun may go on.
func (s *Server) Close() {
	if s.keys != nil {
		s.keys.close()
	}
}
