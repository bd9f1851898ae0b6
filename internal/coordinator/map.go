package coordinator

import (
	"iter"
	"maps"
)

// Map is a map that gives back its memory as it empties, which Go's own never
// does. Clients decide how large a coordinator's maps get, so one burst would
// otherwise be paid for until the next restart. The zero Map is empty.
type Map[K comparable, V any] struct {
	entries map[K]V
	peak    int // the most that entries has held
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Get returns the value for a key.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, ok := m.entries[key]
	return value, ok
}

// Set adds or replaces an entry.
func (m *Map[K, V]) Set(key K, value V) {
	if m.entries == nil {
		m.entries = make(map[K]V)
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// Delete removes an entry, if it is there.
func (m *Map[K, V]) Delete(key K) {
	delete(m.entries, key)
	switch n := len(m.entries); {
	case n == 0:
		*m = Map[K, V]{}
	case wasteful(n, m.peak):
		smaller := make(map[K]V, n) // maps.Clone would keep the size
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, n
	}
}

// All yields the entries in no order. As with Go's own maps, the loop may change
// the map, and is not shown an entry that it has deleted.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key := range m.entries {
			// The loop may be on a copy that a Delete has left behind.
			if value, ok := m.entries[key]; ok && !yield(key, value) {
				return
			}
		}
	}
}

// wasteful reports whether a container should be rebuilt. The deletions that led
// here pay for the copy.
func wasteful(used, room int) bool { return room > 64 && used <= room/4 }
