// Package quota says how much each client may do, and keeps count of what it has
// done: bytes, time, changes to topics and connections.
//
// It touches no socket and no disk, and waits for nothing: it says how long a client
// must hold back, and its callers see to that. Everything is safe for concurrent use.
package quota

import "strconv"

// Kind is a thing that a quota limits. The values are stored in the metadata log.
type Kind uint8

// The kinds of quota. Each is an amount per second.
const (
	ProducedBytes Kind = iota
	FetchedBytes
	RequestTime // in hundredths of a second, which makes the rate a percentage
	Mutations   // partitions created or deleted
	Connections

	numKinds
)

var keys = [numKinds]string{
	"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate",
}

// String returns the name that the kind has in Kafka's requests and tools.
func (k Kind) String() string { return keys[k] }

// Limits holds a rate for each Kind, or 0 where there is none.
type Limits [numKinds]float64

// Name is one part of an Entity: Absent, Default, or the result of Named. The
// spelling is stored in the metadata log.
type Name string

const (
	// Absent marks a part that an Entity does not have.
	Absent Name = ""
	// Default stands for each user, client id or address that has no quota of its own.
	Default Name = "*"
)

// Named returns the Name of one user, client id or address.
func Named(text string) Name { return Name("=" + text) }

// Text returns what Named was given, or false if n is Absent or Default.
func (n Name) Text() (string, bool) {
	if n == Absent || n == Default {
		return "", false
	}
	return string(n[1:]), true
}

// Entity is whom quotas are set for: a user, a client id, both, or else an address.
type Entity struct{ User, ClientID, IP Name }

// The types of an Entity's parts, as Kafka's requests name them.
const (
	userType     = "user"
	clientIDType = "client-id"
	ipType       = "ip"
)

// Types lists the types of an Entity's parts.
func Types() [3]string { return [...]string{userType, clientIDType, ipType} }

// Part returns e's part of the given type, or nil if there is no such type.
func (e *Entity) Part(entityType string) *Name {
	switch entityType {
	case userType:
		return &e.User
	case clientIDType:
		return &e.ClientID
	case ipType:
		return &e.IP
	}
	return nil
}

// String returns the likes of `user="alice" client-id=<default>`.
func (e Entity) String() string {
	var text string
	for _, entityType := range Types() {
		name := *e.Part(entityType)
		if name == Absent {
			continue
		}
		if text != "" {
			text += " "
		}
		if given, ok := name.Text(); ok {
			text += entityType + "=" + strconv.Quote(given)
		} else {
			text += entityType + "=<default>"
		}
	}
	return text
}
