package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
)

// ScramMechanism is a hash for SCRAM. The values are the protocol's.
type ScramMechanism int8

// The mechanisms that there are.
const (
	ScramSHA256 ScramMechanism = 1
	ScramSHA512 ScramMechanism = 2
)

// The bounds on how often a password is hashed, which are Kafka's.
const (
	MinScramIterations = 4096
	MaxScramIterations = 16384
)

// ScramCredential is what is kept of a password (RFC 5802). It is enough to check a
// login, and not to make one. Nobody may change its bytes.
type ScramCredential struct {
	Salt                 []byte
	Iterations           int32
	StoredKey, ServerKey []byte
}

// Known reports whether m is a mechanism. The methods that hash want one.
func (m ScramMechanism) Known() bool { return m == ScramSHA256 || m == ScramSHA512 }

func (m ScramMechanism) String() string {
	if !m.Known() {
		return fmt.Sprintf("mechanism %d", int8(m))
	}
	return fmt.Sprintf("SCRAM-SHA-%d", 8*m.hash().Size())
}

// Credential returns the credential for a password that a client has salted.
func (m ScramMechanism) Credential(saltedPassword, salt []byte, iterations int32) ScramCredential {
	return ScramCredential{
		Salt: salt, Iterations: iterations,
		StoredKey: m.digest(m.mac(saltedPassword, "Client Key")),
		ServerKey: m.mac(saltedPassword, "Server Key"),
	}
}

// Salt returns a salted password, after some milliseconds. As in Kafka, the password
// is taken byte for byte, without SASLprep.
func (m ScramMechanism) Salt(password string, salt []byte, iterations int32) ([]byte, error) {
	return pbkdf2.Key(m.hash, password, salt, int(iterations), m.hash().Size())
}

// Verify reports whether proof was made from c's password for this transcript of a
// login, in a time that does not depend on the answer. The signature proves the server.
func (m ScramMechanism) Verify(c ScramCredential, transcript string, proof []byte) (signature []byte, ok bool) {
	clientKey := m.mac(c.StoredKey, transcript)
	if len(proof) != len(clientKey) {
		return nil, false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	return m.mac(c.ServerKey, transcript), hmac.Equal(m.digest(clientKey), c.StoredKey)
}

func (m ScramMechanism) hash() hash.Hash {
	if m == ScramSHA512 {
		return sha512.New()
	}
	return sha256.New()
}

func (m ScramMechanism) digest(data []byte) []byte {
	h := m.hash()
	h.Write(data)
	return h.Sum(nil)
}

func (m ScramMechanism) mac(key []byte, text string) []byte {
	h := hmac.New(m.hash, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}
