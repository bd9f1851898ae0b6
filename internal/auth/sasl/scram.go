package sasl

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
	"sync"

	"github.com/odradek-mq/odradek/internal/auth"
)

// maxScramMessage bounds what a client can make a login hold on to.
const maxScramMessage = 16 << 10

// scram is the mechanism of RFC 5802, with one hash.
type scram struct {
	mechanism auth.ScramMechanism
	opts      Options
	given     map[string]*givenPassword // by user
	ownSecret string                    // until the cluster has one
}

func newScram(mechanism auth.ScramMechanism, passwords map[string]string, opts Options) *scram {
	s := &scram{mechanism: mechanism, opts: opts, given: map[string]*givenPassword{}, ownSecret: rand.Text()}
	for user, password := range passwords {
		s.given[user] = &givenPassword{password: password}
	}
	return s
}

// decoy returns a credential that no password matches, for a user who has none stored.
// It looks like those that Kafka's tools make, and is the same at each login and on each
// node, as a real one is. Until the cluster has a secret there is no real one to tell it from.
func (s *scram) decoy(user string) auth.ScramCredential {
	const saltBits, saltBase = 130, 36
	h := hmac.New(sha256.New, []byte(cmp.Or(s.opts.Secret(), s.ownSecret)))
	h.Write(append([]byte{byte(s.mechanism)}, user...))
	salt := new(big.Int).SetBytes(h.Sum(nil))
	return auth.ScramCredential{Salt: salt.Rsh(salt, 8*sha256.Size-saltBits).Append(nil, saltBase), Iterations: auth.MinScramIterations}
}

// A givenPassword comes from the settings. It counts beside a stored credential of the same
// user, so that no request can lock the nodes out from each other.
type givenPassword struct {
	password string

	mu     sync.Mutex
	salted auth.ScramCredential // the last that was asked for
}

// like returns the password's credential under the salt that the client was given.
func (g *givenPassword) like(shown auth.ScramCredential, m auth.ScramMechanism) (auth.ScramCredential, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.salted.Iterations != shown.Iterations || !bytes.Equal(g.salted.Salt, shown.Salt) {
		salted, err := m.Salt(g.password, shown.Salt, shown.Iterations)
		if err != nil {
			return auth.ScramCredential{}, err
		}
		g.salted = m.Credential(salted, shown.Salt, shown.Iterations)
	}
	return g.salted, nil
}

func (s *scram) begin() Exchange { return &scramLogin{scram: s} }

type scramLogin struct {
	*scram

	// The first step sets these.
	first            clientFirst
	nonce, challenge string
	credential       auth.ScramCredential
	stored           bool
}

func (l *scramLogin) Step(_ context.Context, token []byte) ([]byte, *Identity, error) {
	if len(token) > maxScramMessage {
		return nil, nil, refuse(fmt.Sprintf("a message of SCRAM has at most %d bytes", maxScramMessage))
	}
	if l.challenge == "" {
		err := l.open(string(token))
		return []byte(l.challenge), nil, err
	}
	signature, err := l.verify(string(token))
	if err != nil {
		return nil, nil, err
	}
	return base64.StdEncoding.AppendEncode([]byte("v="), signature), &Identity{User: l.first.user}, nil
}

// open makes the challenge, and does the same work whether or not the user exists.
func (l *scramLogin) open(message string) error {
	first, ok := parseClientFirst(message)
	switch {
	case !ok:
		return refuse("the first message of SCRAM is malformed, or asks for channel binding")
	case first.delegated:
		return refuse("this release has no delegation tokens")
	case first.actAs != "" && first.actAs != first.user:
		return refuse(actAsOther)
	}
	decoy := l.decoy(first.user)
	if l.credential, l.stored = l.opts.Stored(first.user, l.mechanism); !l.stored {
		l.credential = decoy
	}
	l.first, l.nonce = first, first.nonce+rand.Text()
	l.challenge = fmt.Sprintf("r=%s,s=%s,i=%d", l.nonce, base64.StdEncoding.EncodeToString(l.credential.Salt), l.credential.Iterations)
	return nil
}

func (l *scramLogin) verify(message string) (signature []byte, err error) {
	final, ok := parseClientFinal(message)
	switch {
	case !ok:
		return nil, refuse("the final message of SCRAM is malformed")
	case !strings.HasSuffix(final.nonce, l.nonce): // librdkafka before 2.6.1 repeats its own part in front
		return nil, refuse("the final message of SCRAM has another nonce")
	}
	transcript := l.first.bare + "," + l.challenge + "," + final.unproved
	signature, ok = l.mechanism.Verify(l.credential, transcript, final.proof)
	given := l.given[l.first.user]
	if !ok && given != nil {
		credential, err := given.like(l.credential, l.mechanism)
		if err != nil {
			return nil, refuse(err.Error())
		}
		signature, ok = l.mechanism.Verify(credential, transcript, final.proof)
	}
	if !ok {
		return nil, refusePassword(l.first.user, l.stored || given != nil)
	}
	return signature, nil
}
