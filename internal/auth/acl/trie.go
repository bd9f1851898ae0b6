package acl

import (
	"iter"
	"slices"
	"strings"
)

// trie is a persistent radix tree: an update copies one path and shares the rest. One
// walk finds a key and all of its prefixes, in a time that its length bounds.
//
// The nil trie is empty, and the zero V means that a key is absent. A node with no
// value has two children or more, so equal contents give equal trees.
type trie[V comparable] struct {
	edge     string // the part of the key that this node adds to its parent's
	firsts   string // the first byte of each child's edge, in order
	children []*trie[V]
	value    V
}

// text is a key. One that is made for a single lookup can stay on the stack as bytes.
type text interface{ ~string | ~[]byte }

// enter returns what is left of key below t, or false if t is not on its path.
func enter[V comparable, K text](t *trie[V], key K) (rest K, ok bool) {
	if t == nil || len(key) < len(t.edge) {
		return key, false
	}
	// Most edges are a byte or two, for which a call to compare them costs more than this.
	for i := range len(t.edge) {
		if key[i] != t.edge[i] {
			return key, false
		}
	}
	return key[len(t.edge):], true
}

func (t *trie[V]) child(first byte) *trie[V] {
	if i := strings.IndexByte(t.firsts, first); i >= 0 {
		return t.children[i]
	}
	return nil
}

// along yields the value, perhaps zero, of each node whose key is a prefix of key, and
// whether it is the whole of it.
func along[V comparable, K text](t *trie[V], key K) iter.Seq2[*V, bool] {
	return func(yield func(*V, bool) bool) {
		for {
			rest, ok := enter(t, key)
			if !ok || !yield(&t.value, len(rest) == 0) || len(rest) == 0 {
				return
			}
			t, key = t.child(rest[0]), rest
		}
	}
}

func (t *trie[V]) get(key string) (value V) {
	for v, whole := range along(t, key) {
		if whole {
			return *v
		}
	}
	return value
}

// each calls visit with every value, by key, and reports whether all calls returned true.
func (t *trie[V]) each(visit func(V) bool) bool {
	if t == nil {
		return true
	}
	var absent V
	if t.value != absent && !visit(t.value) {
		return false
	}
	for _, child := range t.children {
		if !child.each(visit) {
			return false
		}
	}
	return true
}

// update returns a trie in which key has the value that change makes of its present one.
func (t *trie[V]) update(key string, change func(V) V) *trie[V] {
	if t == nil {
		t = &trie[V]{edge: key}
	}
	shared := 0
	for shared < min(len(key), len(t.edge)) && key[shared] == t.edge[shared] {
		shared++
	}
	next := *t
	if shared < len(t.edge) {
		tail := *t
		tail.edge = t.edge[shared:]
		next = trie[V]{edge: t.edge[:shared], firsts: tail.edge[:1], children: []*trie[V]{&tail}}
	}
	if rest := key[shared:]; rest == "" {
		next.value = change(next.value)
	} else {
		next.setChild(rest[:1], next.child(rest[0]).update(rest, change))
	}
	return next.tidy()
}

// setChild adds, replaces or with nil removes a child of a node that is not shared yet.
func (t *trie[V]) setChild(first string, child *trie[V]) {
	i, found := slices.BinarySearch([]byte(t.firsts), first[0])
	switch {
	case found && child != nil:
		t.children = slices.Clone(t.children)
		t.children[i] = child
	case found:
		t.firsts, t.children = t.firsts[:i]+t.firsts[i+1:], slices.Concat(t.children[:i], t.children[i+1:])
	case child != nil:
		t.firsts, t.children = t.firsts[:i]+first+t.firsts[i:], slices.Concat(t.children[:i], []*trie[V]{child}, t.children[i:])
	}
}

// tidy removes a node that neither holds a value nor branches.
func (t *trie[V]) tidy() *trie[V] {
	var absent V
	switch {
	case t.value != absent || len(t.children) > 1:
		return t
	case len(t.children) == 0:
		return nil
	}
	joined := *t.children[0]
	joined.edge = t.edge + joined.edge
	return &joined
}
