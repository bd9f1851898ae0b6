package metadata

import (
	"cmp"
	"iter"
)

// tree is a persistent ordered map: an AVL tree whose updates copy the path
// that they change and share the rest. The zero tree is empty.
//
// Each update names the generation of the image that it is building. Nodes of
// that generation are not shared yet and are changed in place, so an entry of
// many records copies each node at most once. A node is one allocation with the
// value inline, which is what keeps 100,000 partitions near 12 MB.
type tree[K cmp.Ordered, V any] struct {
	root *node[K, V]
	len  int
}

// generation grows by one from each image to the next.
type generation uint64

type node[K cmp.Ordered, V any] struct {
	left, right *node[K, V] // their heights differ by at most one
	born        generation
	height      int8
	key         K
	value       V
}

func (t *tree[K, V]) get(key K) (value V, ok bool) {
	for n := t.root; n != nil; {
		switch order := cmp.Compare(key, n.key); {
		case order < 0:
			n = n.left
		case order > 0:
			n = n.right
		default:
			return n.value, true
		}
	}
	return value, false
}

// from yields the entries at and after key, in order.
func (t *tree[K, V]) from(key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.root.walk(key, yield) }
}

// valuesFrom is from without the keys.
func (t *tree[K, V]) valuesFrom(key K) iter.Seq[V] {
	return func(yield func(V) bool) {
		t.root.walk(key, func(_ K, value V) bool { return yield(value) })
	}
}

func (t *tree[K, V]) set(g generation, key K, value V) {
	root, slot, added := t.root.reach(g, key)
	t.root, slot.value = root, value
	if added {
		t.len++
	}
}

func (t *tree[K, V]) delete(g generation, key K) {
	if _, ok := t.get(key); ok {
		t.len--
		t.root = t.root.delete(g, key)
	}
}

func (n *node[K, V]) walk(from K, yield func(K, V) bool) bool {
	if n == nil {
		return true
	}
	if n.key >= from && (!n.left.walk(from, yield) || !yield(n.key, n.value)) {
		return false
	}
	return n.right.walk(from, yield)
}

// own returns n, or a copy of it, that generation g may change.
func (n *node[K, V]) own(g generation) *node[K, V] {
	if n.born == g {
		return n
	}
	clone := *n
	clone.born = g
	return &clone
}

// reach makes g own the path to key, adding a node for it if there is none. It
// returns the subtree's new root and that node.
func (n *node[K, V]) reach(g generation, key K) (root, slot *node[K, V], added bool) {
	if n == nil {
		n = &node[K, V]{born: g, height: 1, key: key}
		return n, n, true
	}
	n = n.own(g)
	switch order := cmp.Compare(key, n.key); {
	case order < 0:
		n.left, slot, added = n.left.reach(g, key)
	case order > 0:
		n.right, slot, added = n.right.reach(g, key)
	default:
		slot = n
	}
	if added {
		n = n.balance(g)
	}
	return n, slot, added
}

// delete removes key, which must be present.
func (n *node[K, V]) delete(g generation, key K) *node[K, V] {
	if key == n.key && n.right == nil {
		return n.left
	}
	n = n.own(g)
	switch {
	case key < n.key:
		n.left = n.left.delete(g, key)
	case key > n.key:
		n.right = n.right.delete(g, key)
	default:
		next := n.right
		for next.left != nil {
			next = next.left
		}
		n.key, n.value = next.key, next.value
		n.right = n.right.delete(g, n.key)
	}
	return n.balance(g)
}

// balance restores the height rule at n, which g owns.
func (n *node[K, V]) balance(g generation) *node[K, V] {
	switch lean := n.left.depth() - n.right.depth(); {
	case lean > 1:
		if n.left.left.depth() < n.left.right.depth() {
			n.left = n.left.own(g).rotateLeft(g)
		}
		return n.rotateRight(g)
	case lean < -1:
		if n.right.right.depth() < n.right.left.depth() {
			n.right = n.right.own(g).rotateRight(g)
		}
		return n.rotateLeft(g)
	default:
		return n.measure()
	}
}

func (n *node[K, V]) rotateLeft(g generation) *node[K, V] {
	top := n.right.own(g)
	n.right = top.left
	top.left = n.measure()
	return top.measure()
}

func (n *node[K, V]) rotateRight(g generation) *node[K, V] {
	top := n.left.own(g)
	n.left = top.right
	top.right = n.measure()
	return top.measure()
}

func (n *node[K, V]) measure() *node[K, V] {
	n.height = 1 + max(n.left.depth(), n.right.depth())
	return n
}

func (n *node[K, V]) depth() int8 {
	if n == nil {
		return 0
	}
	return n.height
}
