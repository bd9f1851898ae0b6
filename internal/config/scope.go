package config

import (
	"maps"
	"slices"
	"strings"
)

const listenerPrefix = "listener.name."

// A scope reads settings as one listener has them, or one of its SASL mechanisms.
type scope struct {
	live     *Live
	listener string
	prefixes []string // strongest first, and the last is empty
}

func (l *Live) scope(listener string) scope {
	return scope{l, listener, []string{listenerPrefix + strings.ToLower(listener) + ".", ""}}
}

// mechanism narrows a listener's scope.
func (s scope) mechanism(name string) scope {
	s.prefixes = slices.Insert(slices.Clone(s.prefixes), 0, s.prefixes[0]+strings.ToLower(name)+".")
	return s
}

// lookup returns the normal form of a setting's value, and the name under which it
// was given, which is empty if it was not. Kafka ignores a listener's name that is not in
// lower case. Here it counts, or a listener would be less safe than its settings say.
func (s scope) lookup(name string) (value, givenAs string) {
	k := brokerKey(name)
	for _, prefix := range s.prefixes {
		for _, layer := range s.live.layers() {
			for _, given := range slices.Sorted(maps.Keys(layer.settings)) {
				if spells(given, prefix, name) {
					if value, ok := k.normalise(layer.settings[given]); ok {
						return value, given
					}
				}
			}
		}
	}
	if k.def == null {
		return "", ""
	}
	return k.def, ""
}

// spells minds case wherever listenerKey does, or a name could count that was never checked.
func spells(given, prefix, name string) bool {
	return strings.EqualFold(given, prefix+name) && strings.HasSuffix(given, name) && (prefix == "" || strings.HasPrefix(given, listenerPrefix))
}

// value is lookup without the name.
func (s scope) value(name string) string {
	value, _ := s.lookup(name)
	return value
}
