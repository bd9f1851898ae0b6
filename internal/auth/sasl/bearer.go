package sasl

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
)

// invalidToken is all that a client is told of a token that is refused.
const invalidToken = `{"status":"invalid_token"}`

// bearer is the mechanism of RFC 7628, for signed JSON Web Tokens.
type bearer struct {
	settings *config.OAuth
	keys     *keyring
	opts     Options
	loggedAt atomic.Int64 // the second of the last line in the log
}

func (b *bearer) begin() Exchange { return &bearerLogin{bearer: b} }

type bearerLogin struct {
	*bearer
	refusal error // once the client has been sent invalidToken
}

// Step refuses a token in two steps, as the RFC has it: first with a challenge that has the
// error, and when the client has answered that, with a failure.
func (l *bearerLogin) Step(ctx context.Context, message []byte) ([]byte, *Identity, error) {
	if l.refusal != nil {
		return nil, nil, l.refusal
	}
	actAs, token, ok := parseBearer(string(message))
	if !ok {
		return nil, nil, refuse("the first message of OAUTHBEARER is malformed")
	}
	who, err := l.identify(ctx, token)
	switch {
	case err != nil:
		l.refusal = &LoginError{Reply: invalidToken, Cause: err.Error()}
		// Many clients hang up at the challenge, and so never come to the failure.
		if now := time.Now().Unix(); l.loggedAt.Swap(now) != now {
			l.opts.Logger.Info("refusing a token", "cause", err)
		}
		return []byte(invalidToken), nil, nil
	case actAs != "" && actAs != who.User:
		return nil, nil, refuse(actAsOther)
	}
	return nil, who, nil
}

// parseBearer reads n,[a=NAME],^auth=Bearer TOKEN^[KEY=VALUE^]…^ where ^ is the byte 1.
// The other pairs, which may also come first, are extensions and have no meaning here.
func parseBearer(message string) (actAs, token string, ok bool) {
	rest, begins := strings.CutPrefix(message, "n,")
	rest, ends := strings.CutSuffix(rest, "\x01\x01")
	name, pairs, ok := strings.Cut(rest, ",\x01")
	if ok && name != "" {
		actAs, ok = parseName(name, "a=")
	}
	if !begins || !ends || !ok {
		return "", "", false
	}
	var credentials string
	for pair := range strings.SplitSeq(pairs, "\x01") {
		key, value, _ := strings.Cut(pair, "=")
		if !isLetters(key) || value == "" {
			return "", "", false
		}
		if key == "auth" {
			credentials = value
		}
	}
	scheme, token, _ := strings.Cut(credentials, " ")
	token = strings.TrimLeft(token, " ")
	return actAs, token, strings.EqualFold(scheme, "bearer") && isVisible(token)
}
