package ids

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
)

// TopicID tells a topic from earlier ones of the same name. Zero means none.
type TopicID [16]byte

// DirID names a log directory wherever it is mounted. Zero means none.
type DirID [16]byte

// String returns the id as Kafka's tools print it.
func (id TopicID) String() string { return FormatUUID(id) }

// String returns the id as Kafka's tools print it.
func (id DirID) String() string { return FormatUUID(id) }

// NewUUID returns a random version 4 UUID. The version bits keep it clear of
// the ids that Kafka reserves, and it never prints with a leading dash, which
// command lines would take for a flag.
func NewUUID() [16]byte {
	for {
		var id [16]byte
		rand.Read(id[:])
		id[6] = id[6]&0x0f | 0x40
		id[8] = id[8]&0x3f | 0x80
		if FormatUUID(id)[0] != '-' {
			return id
		}
	}
}

// FormatUUID returns id in unpadded URL-safe base64.
func FormatUUID(id [16]byte) string {
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// ParseUUID is the inverse of FormatUUID.
func ParseUUID(s string) ([16]byte, error) {
	b, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil || len(b) != 16 {
		return [16]byte{}, fmt.Errorf("%q is not an id: want 22 characters of URL-safe base64", s)
	}
	return [16]byte(b), nil
}
