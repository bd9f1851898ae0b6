package metadata

import (
	"fmt"
	"iter"

	"github.com/odradek-mq/odradek/internal/auth"
)

// ScramRecord replaces a user's credential for one mechanism. One of no iterations removes it.
type ScramRecord struct {
	User       string
	Mechanism  auth.ScramMechanism
	Credential auth.ScramCredential
}

// ScramSecretRecord gives the bytes from which every node makes up the same salt for
// a user who does not exist.
type ScramSecretRecord struct{ Secret string }

// ScramUser is someone who has at least one credential.
type ScramUser struct {
	Name        string
	credentials [auth.ScramSHA512 + 1]auth.ScramCredential // by mechanism
}

// Credentials yields those that u has.
func (u ScramUser) Credentials() iter.Seq2[auth.ScramMechanism, auth.ScramCredential] {
	return func(yield func(auth.ScramMechanism, auth.ScramCredential) bool) {
		for mechanism, c := range u.credentials {
			if c.Iterations > 0 && !yield(auth.ScramMechanism(mechanism), c) {
				return
			}
		}
	}
}

type scramTable struct {
	secret string
	users  tree[string, ScramUser]
}

// ScramSecret is empty until the first credential is stored.
func (im *Image) ScramSecret() string { return im.scram.secret }

// ScramUser returns the user of that name.
func (im *Image) ScramUser(name string) (ScramUser, bool) { return im.scram.users.get(name) }

// ScramUsers yields all users, by name.
func (im *Image) ScramUsers() iter.Seq[ScramUser] { return im.scram.users.valuesFrom("") }

// NumScramUsers returns how many there are.
func (im *Image) NumScramUsers() int { return im.scram.users.len }

// ScramCredential returns a user's credential for a known mechanism.
func (im *Image) ScramCredential(name string, mechanism auth.ScramMechanism) (auth.ScramCredential, bool) {
	user, _ := im.ScramUser(name)
	return user.credentials[mechanism], user.credentials[mechanism].Iterations > 0
}

func (ScramRecord) kind() kind       { return scramKind }
func (ScramSecretRecord) kind() kind { return scramSecretKind }

func (r ScramRecord) encode(e *encoder) {
	e.string(r.User)
	e.int(int64(r.Mechanism))
	e.int(int64(r.Credential.Iterations))
	e.string(string(r.Credential.Salt))
	e.string(string(r.Credential.StoredKey))
	e.string(string(r.Credential.ServerKey))
}

func (r ScramSecretRecord) encode(e *encoder) { e.string(r.Secret) }

func (d *decoder) scramRecord() Record {
	bytes := func() []byte { return []byte(d.VarintString()) }
	return ScramRecord{
		User: d.VarintString(), Mechanism: auth.ScramMechanism(d.Varint()),
		Credential: auth.ScramCredential{Iterations: d.Varint(), Salt: bytes(), StoredKey: bytes(), ServerKey: bytes()},
	}
}

func (r ScramRecord) apply(e *edit) error {
	if !r.Mechanism.Known() {
		return fmt.Errorf("the credential of %.100q is for %v, which is unknown", r.User, r.Mechanism)
	}
	users := &e.After.scram.users
	user, _ := users.get(r.User)
	user.Name, user.credentials[r.Mechanism] = r.User, r.Credential
	for range user.Credentials() {
		users.set(e.generation, r.User, user)
		return nil
	}
	users.delete(e.generation, r.User)
	return nil
}

func (r ScramSecretRecord) apply(e *edit) error {
	e.After.scram.secret = r.Secret
	return nil
}

func (t *scramTable) records(emit func(Record)) {
	if t.secret != "" {
		emit(ScramSecretRecord{t.secret})
	}
	for user := range t.users.valuesFrom("") {
		for mechanism, credential := range user.Credentials() {
			emit(ScramRecord{user.Name, mechanism, credential})
		}
	}
}
