package sasl

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
)

// plain is the mechanism of RFC 4616. It has the digest of each user's password, so that
// a comparison takes the same time whatever the length. A login is one step, with no state.
type plain map[string][sha256.Size]byte

func newPlain(passwords map[string]string) plain {
	users := make(plain, len(passwords))
	for user, password := range passwords {
		users[user] = sha256.Sum256([]byte(password))
	}
	return users
}

func (users plain) Step(_ context.Context, token []byte) ([]byte, *Identity, error) {
	const fieldCount = 3
	fields := strings.SplitN(string(token), "\x00", fieldCount+1)
	if len(fields) != fieldCount {
		return nil, nil, refuse("a token of PLAIN has three fields, with a zero byte between them")
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if user == "" || password == "" {
		return nil, nil, refuse("the username or the password is empty")
	}
	want, exists := users[user]
	got := sha256.Sum256([]byte(password))
	switch {
	case subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !exists:
		return nil, nil, refusePassword(user, exists)
	case actAs != "" && actAs != user:
		return nil, nil, refuse(actAsOther)
	}
	return nil, &Identity{User: user}, nil
}
