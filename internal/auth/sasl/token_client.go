package sasl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	clientsasl "github.com/twmb/franz-go/pkg/sasl"
	clientoauth "github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/odradek-mq/odradek/internal/config"
)

// A tokenClient has a node's own token. It fetches one only when a login needs it.
type tokenClient struct {
	source *config.TokenSource
	opts   Options

	turn    chan struct{} // a lock for the rest, which a login can give up waiting for
	token   string
	expires time.Time
	due     time.Time // for the next fetch
	err     error     // of the last one
	pause   time.Duration
}

func newTokenClient(source *config.TokenSource, opts Options) clientsasl.Mechanism {
	return clientoauth.Oauth((&tokenClient{source: source, opts: opts, turn: make(chan struct{}, 1)}).auth)
}

// auth makes do with the token that it has while the issuer is down.
func (c *tokenClient) auth(ctx context.Context) (clientoauth.Auth, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return clientoauth.Auth{}, ctx.Err()
	}
	if !c.opts.Now().Before(c.due) {
		c.renew(ctx)
	}
	if c.err != nil && !c.opts.Now().Before(c.expires) {
		return clientoauth.Auth{}, fmt.Errorf("get a token from %s: %w", where(c.source.URL), c.err)
	}
	return clientoauth.Auth{Token: c.token}, nil
}

func (c *tokenClient) renew(ctx context.Context) {
	token, expires, err := c.fetch(ctx)
	now := c.opts.Now()
	if err == nil && !now.Before(expires) {
		err = fmt.Errorf("the token expired at %v", expires.UTC())
	}
	if c.err = err; err != nil {
		c.pause = longer(c.pause, c.source.Retry)
		c.due = now.Add(c.pause)
		return
	}
	c.token, c.expires, c.pause = token, expires, 0
	c.due = now.Add(time.Duration(c.source.RenewAt * float64(expires.Sub(now))))
}

// fetch uses the grant of client credentials (RFC 6749, section 4.4).
func (c *tokenClient) fetch(ctx context.Context) (token string, expires time.Time, err error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if c.source.Scope != "" {
		form.Set("scope", c.source.Scope)
	}
	document, err := fetch(ctx, c.source.URL, &post{form, c.source.ClientID, c.source.ClientSecret}, cmp.Or(c.source.Timeout, fetchTimeout))
	if err != nil {
		return "", expires, err
	}
	if token = string(document); !isFile(c.source.URL) {
		var grant struct {
			Token string `json:"access_token"`
		}
		if json.Unmarshal(document, &grant) != nil || grant.Token == "" {
			return "", expires, errors.New("the reply has no access_token")
		}
		token = grant.Token
	}
	signed, err := parseToken(token)
	if err != nil {
		return "", expires, err
	}
	var claims jwt.Claims
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims) != nil || claims.Expiry == nil {
		return "", expires, errors.New("the token lacks exp")
	}
	return token, claims.Expiry.Time(), nil
}
