package metadata

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTreeActsAsASortedMapAndKeepsItsEarlierVersions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type version struct {
			tree  tree[int, int]
			model map[int]int
		}
		keys := rapid.IntRange(0, 63)
		versions := []version{{model: map[int]int{}}}
		for g := range generation(rapid.IntRange(1, 12).Draw(t, "versions")) {
			base := rapid.SampledFrom(versions[max(0, len(versions)-2):]).Draw(t, "base")
			next := version{tree: base.tree, model: maps.Clone(base.model)}
			for _, key := range rapid.SliceOfN(keys, 0, 40).Draw(t, "set") {
				next.tree.set(g+1, key, int(g))
				next.model[key] = int(g)
			}
			for _, key := range rapid.SliceOfN(keys, 0, 20).Draw(t, "delete") {
				next.tree.delete(g+1, key)
				delete(next.model, key)
			}
			versions = append(versions, next)
		}

		from := keys.Draw(t, "from")
		for _, v := range versions {
			checkBalance(t, v.tree.root)
			if got := maps.Collect(v.tree.from(0)); !maps.Equal(got, v.model) || v.tree.len != len(v.model) {
				t.Fatalf("the tree holds %v (len %d), want %v", got, v.tree.len, v.model)
			}
			var got []int
			for key := range v.tree.from(from) {
				got = append(got, key)
			}
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(v.model)), func(key int) bool { return key < from })
			if !slices.Equal(got, want) {
				t.Fatalf("keys from %d are %v, want %v", from, got, want)
			}
		}
	})
}

func checkBalance(t *rapid.T, n *node[int, int]) int8 {
	if n == nil {
		return 0
	}
	left, right := checkBalance(t, n.left), checkBalance(t, n.right)
	if left > right+1 || right > left+1 || n.height != 1+max(left, right) {
		t.Fatalf("node %d has height %d over subtrees of %d and %d", n.key, n.height, left, right)
	}
	return n.height
}
