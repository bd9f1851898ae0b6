package sasl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/odradek-mq/odradek/internal/config"
)

// maxToken bounds a token. Those that list many groups have some tens of KiB.
const maxToken = 128 << 10

// algorithms lacks "none", and the HMACs, with which whoever can read the keys could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// parseToken does not verify. The library's errors are dropped, since they may quote the token.
func parseToken(token string) (*jose.JSONWebSignature, error) {
	if len(token) > maxToken {
		return nil, fmt.Errorf("the token has over %d bytes", maxToken)
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if other, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, fmt.Errorf("the token's alg is %.20q: want a signature by RSA, ECDSA or Ed25519", other.Got)
	}
	if err != nil {
		return nil, errors.New("the token is not a signed JWT")
	}
	return signed, nil
}

// identify returns whom a token stands for.
func (b *bearer) identify(ctx context.Context, token string) (*Identity, error) {
	signed, err := parseToken(token)
	if err != nil {
		return nil, err
	}
	payload, err := b.keys.verify(ctx, signed)
	if err != nil {
		return nil, err
	}
	return checkClaims(payload, b.settings, b.opts.Now())
}

// checkClaims judges the payload of a token whose signature is good. The library's JSON,
// unlike Go's, minds the case of a name and refuses one that is repeated.
func checkClaims(payload []byte, want *config.OAuth, now time.Time) (*Identity, error) {
	var (
		c   jwt.Claims
		all map[string]any
	)
	if json.Unmarshal(payload, &c) != nil || json.Unmarshal(payload, &all) != nil {
		return nil, errors.New("the token's claims are malformed")
	}
	user := claimText(all[want.SubjectClaim])
	switch {
	case c.Expiry == nil || c.IssuedAt == nil || *c.Expiry < 0 || *c.IssuedAt < 0:
		return nil, errors.New("the token lacks exp or iat")
	case user == "":
		return nil, fmt.Errorf("the token has no name in its claim %q", want.SubjectClaim)
	case !now.Add(-want.ClockSkew).Before(c.Expiry.Time()):
		return nil, fmt.Errorf("the token of %.100q expired at %v", user, c.Expiry.Time().UTC())
	case c.NotBefore != nil && now.Add(want.ClockSkew).Before(c.NotBefore.Time()):
		return nil, fmt.Errorf("the token of %.100q is not valid before %v", user, c.NotBefore.Time().UTC())
	case want.Issuer != "" && c.Issuer != want.Issuer:
		return nil, fmt.Errorf("the token of %.100q has the issuer %.200q: want %q", user, c.Issuer, want.Issuer)
	case len(want.Audiences) > 0 && !slices.ContainsFunc(want.Audiences, c.Audience.Contains):
		return nil, fmt.Errorf("the token of %.100q has the audience %.200q: want one of %q", user, strings.Join(c.Audience, ","), want.Audiences)
	case !areScopes(all[want.ScopeClaim]):
		return nil, fmt.Errorf("the token of %.100q has a blank or repeated scope in its claim %q", user, want.ScopeClaim)
	}
	return &Identity{User: user, Expires: c.Expiry.Time()}, nil
}

// claimText returns a claim trimmed as Kafka trims it, or "" if it is not text.
func claimText(claim any) string {
	text, _ := claim.(string)
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

// areScopes holds a token to Kafka's rule, so that the same ones pass.
func areScopes(claim any) bool {
	scopes, _ := claim.([]any)
	if text, ok := claim.(string); ok {
		scopes = []any{text}
	}
	seen := map[string]bool{"": true}
	for _, scope := range scopes {
		if seen[claimText(scope)] {
			return false
		}
		seen[claimText(scope)] = true
	}
	return true
}
