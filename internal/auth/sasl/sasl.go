// Package sasl has the mechanisms by which clients log in, and those by which a node
// logs in to others. It knows nothing of Kafka's requests.
package sasl

import (
	"context"
	"errors"
	"log/slog"
	"time"

	clientsasl "github.com/twmb/franz-go/pkg/sasl"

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
	// The Identity is nil until the login is complete. An error ends it, and is a *Failure.
	Step(ctx context.Context, token []byte) ([]byte, *Identity, error)
}

// Failure is a refused login. Neither of its texts has a secret.
type Failure struct {
	Reply string // for the client, and the same whether or not the user exists
	Cause string // for the operator
}

func (f *Failure) Error() string { return f.Cause }

// Options are the surroundings of a Server.
type Options struct {
	// Stored returns a user's credential from the cluster's metadata.
	Stored func(user string, mechanism auth.ScramMechanism) (auth.ScramCredential, bool)
	Now    func() time.Time
	Logger *slog.Logger
}

// Server has the mechanisms of one listener.
type Server struct{}

// NewServer returns a Server, which the caller closes.
func NewServer(*config.SASL, Options) (*Server, error) { return nil, errors.ErrUnsupported }

// Begin starts a login, unless the mechanism is not enabled.
func (s *Server) Begin(string) (Exchange, bool) { return nil, false }

// Close ends the Server's work in the background. Logins that have begun may go on.
func (s *Server) Close() {}

// NewClient returns the mechanism by which this node logs in to others.
func NewClient(*config.Login, Options) (clientsasl.Mechanism, error) {
	return nil, errors.ErrUnsupported
}
