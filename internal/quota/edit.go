package quota

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	// MaxClientID is how many bytes of a client's id count.
	MaxClientID = 512
	// maxName has room for the subject of a certificate.
	maxName = 1024
)

// Edit changes some of an entity's quotas. It is sent between nodes.
type Edit struct {
	Entity Entity
	Limits Limits
	Named  [numKinds]bool // which of Limits take effect
}

func invalid(format string, args ...any) error {
	return reject.With(kerr.InvalidRequest, format, args...)
}

// Check returns an error for the client unless quotas may be set for e.
func (e Entity) Check() error {
	id, _ := e.ClientID.Text()
	switch empty := Named(""); {
	case e == Entity{}:
		return invalid("the entity is empty: name a user, a client-id or an ip")
	case e.User == empty || e.ClientID == empty || e.IP == empty:
		return invalid("a name is empty: the default is written as null")
	case e.IP != Absent && e != Entity{IP: e.IP}:
		return invalid("an ip does not go with a user or a client-id")
	case len(id) > MaxClientID || max(len(e.User), len(e.IP)) > len(empty)+maxName:
		return invalid("a client-id may have %d bytes, and any other name %d", MaxClientID, maxName)
	}
	return nil
}

// Set adds a new rate to e, or returns an error for the client.
func (e *Edit) Set(key string, rate float64) error {
	const tolerance = 1e-6
	i := slices.Index(keys[:], key)
	kind := Kind(i)
	switch {
	case e.Entity.IP != Absent && key != Connections.String():
		return invalid("%.100q is not a quota of an ip: want %v", key, Connections)
	case e.Entity.IP == Absent && (i < 0 || kind == Connections):
		return invalid("%.100q is not a quota of a user or a client-id: want one of %v", key, keys[:Connections])
	case !(rate > 0) || math.IsInf(rate, 1):
		return invalid("%v must be a number above 0", kind)
	case kind == RequestTime || kind == Mutations:
	case rate > math.MaxInt64 || kind == Connections && rate > math.MaxInt32:
		return invalid("%v is too large for %v", rate, kind)
	case math.Mod(rate, 1) > tolerance:
		return invalid("%v must be a whole number", kind)
	}
	e.Limits[kind], e.Named[kind] = rate, true
	return nil
}

// Remove has e remove a quota. As in Kafka, a key that names none is no error.
func (e *Edit) Remove(key string) {
	if i := slices.Index(keys[:], key); i >= 0 {
		e.Limits[i], e.Named[i] = 0, true
	}
}

// Apply returns what e makes of an entity's limits.
func (e *Edit) Apply(limits Limits) Limits {
	for kind, named := range e.Named {
		if named {
			limits[kind] = e.Limits[kind]
		}
	}
	return limits
}
