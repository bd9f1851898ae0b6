package console

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/odradek-mq/odradek/internal/auth/sasl"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const (
	// sessionHeader carries a session's key. A cookie would also go to the host's other ports.
	sessionHeader = "Odradek-Session"
	// anonymous is the user, and the key, of the one session of a listener that has no SASL.
	anonymous = "ANONYMOUS"
)

var (
	errLoggedOut = problem{http.StatusUnauthorized, "you are not logged in, or no longer"}
	errHostBound = problem{http.StatusForbidden, "this user's ACLs name hosts, and brokers would see the console's address in place of yours; use the command line"}
)

func (c *Console) entrance() (Entrance, error) {
	entrance, err := c.opts.Entrance()
	if err != nil {
		return entrance, problem{http.StatusServiceUnavailable, err.Error()}
	}
	return entrance, nil
}

func (c *Console) sessionOf(r *http.Request) (*session, error) {
	entrance, err := c.entrance()
	if err != nil {
		return nil, err
	}
	key := r.Header.Get(sessionHeader)
	if len(entrance.Mechanisms) == 0 {
		key = anonymous
	}
	switch s := c.sessions.find(key); {
	case s == nil && len(entrance.Mechanisms) == 0:
		return c.open(r.Context(), entrance, key, anonymous)
	case s == nil:
		return nil, errLoggedOut
	case c.opts.HostBound(s.user):
		s.end()
		return nil, errHostBound
	default:
		return s, nil
	}
}

func (c *Console) open(ctx context.Context, entrance Entrance, key, user string, login ...kgo.Opt) (*session, error) {
	if err := c.logins.await(ctx); err != nil {
		return nil, err
	}
	defer c.logins.release()
	opts := admin.Options{
		Servers: []string{entrance.Server}, Timeout: requestTimeout, Version: "console",
		Kgo: append(login, kgo.Dialer(entrance.Dial), kgo.ClientID("odradek-console"), kgo.FetchMaxBytes(fetchBytes), kgo.MaxDecompressBatchBytes(maxBatchBytes)),
	}
	client, err := admin.Connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	if c.opts.HostBound(user) { // which only those who have the password may learn
		client.Close()
		return nil, errHostBound
	}
	// A connection outlives its credentials, so only a new one can tell.
	s := &session{user: user, client: client, release: client.Close, valid: func(ctx context.Context) bool {
		again, err := admin.Connect(ctx, opts)
		if err == nil {
			again.Close()
		}
		return !admin.IsDenied(err) && !c.opts.HostBound(user)
	}}
	added, err := c.sessions.add(key, s)
	if added != s {
		s.release()
	}
	return added, err
}

func (c *Console) describeSession(r *http.Request) (any, error) {
	entrance, err := c.entrance()
	state := struct {
		Mechanisms []string `json:"mechanisms"`
		User       *string  `json:"user"` // null unless logged in
	}{Mechanisms: append([]string{}, entrance.Mechanisms...)}
	if s := c.sessions.find(r.Header.Get(sessionHeader)); s != nil {
		state.User = &s.user
	}
	return state, err
}

type credentials struct {
	Mechanism, User string
	// Password is the token, for OAUTHBEARER.
	Password string
}

// login returns no user for a token, since only the brokers know whose it is.
func (c credentials) login() (user string, _ kgo.Opt, _ error) {
	switch {
	case c.Password == "" || c.User == "" && c.Mechanism != config.OAuthBearer:
		return "", nil, problem{http.StatusUnauthorized, "the credentials are not complete"}
	case c.Mechanism == config.OAuthBearer:
		return "", kgo.SASL(oauth.Auth{Token: c.Password}.AsMechanism()), nil
	}
	mechanism, err := sasl.NewClient(&config.Login{Mechanism: c.Mechanism, Username: c.User, Password: c.Password}, sasl.Options{})
	return c.User, kgo.SASL(mechanism), err
}

func (c *Console) logIn(r *http.Request) (any, error) {
	entrance, err := c.entrance()
	if err != nil {
		return nil, err
	}
	given, err := bodyOf[credentials](r)
	if err != nil {
		return nil, err
	} else if !slices.Contains(entrance.Mechanisms, given.Mechanism) {
		return nil, fmt.Errorf("the listener's mechanisms are %q", entrance.Mechanisms)
	}
	user, login, err := given.login()
	if err != nil {
		return nil, err
	}
	key := rand.Text()
	if _, err = c.open(r.Context(), entrance, key, user, login); admin.IsDenied(err) {
		c.opts.Logger.Warn("a login at the console was refused", "user", fmt.Sprintf("%.100s", user), "from", r.RemoteAddr)
		return nil, problem{http.StatusUnauthorized, "the cluster refuses these credentials"}
	} else if err != nil {
		return nil, err
	}
	c.opts.Logger.Info("logged in at the console", "user", user, "from", r.RemoteAddr)
	return key, nil
}

func (c *Console) logOut(r *http.Request) (any, error) {
	if s := c.sessions.find(r.Header.Get(sessionHeader)); s != nil {
		s.end()
	}
	return struct{}{}, nil
}
