package stored

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
)

// dice turns bytes into choices, so that a fuzzer's small change of them is a small
// change of the damage. Once they run out it rolls zeros.
type dice struct{ left []byte }

// roll returns a number below n.
func (d *dice) roll(n int) (rolled int) {
	for span := n - 1; span > 0 && len(d.left) > 0; span >>= 8 {
		rolled, d.left = rolled<<8|int(d.left[0]), d.left[1:]
	}
	return rolled % max(n, 1)
}

func pick[T any](d *dice, among []T) T { return among[d.roll(len(among))] }

// A wound is damage to a file.
type wound struct {
	how   string
	files []string // what was at these paths, or is there now, is not what was written
}

// The ways to damage a file.
const (
	flip     = "flip"
	truncate = "truncate"
	extend   = "extend"
	zero     = "zero"
	remove   = "delete"
	swap     = "swap"
	obstruct = "replace by a directory"
	rename   = "rename"
	forge    = "forge"
)

var harms = []string{flip, truncate, extend, zero, remove, swap, swap, obstruct, rename, forge, forge, forge}

// victim picks a kind of file first, or the many segments would get nearly all the damage.
func (d *dice) victim(files []string) string {
	byKind := map[string][]string{}
	for _, name := range files {
		if kind := kindOf(name); !leftover(name) {
			byKind[kind] = append(byKind[kind], name)
		}
	}
	kinds := slices.Sorted(maps.Keys(byKind))
	for _, rich := range []string{"log", "log", "*.log", "*.log", "*.state", "*.state", "*.idx", "odradek.manifest"} {
		if byKind[rich] != nil {
			kinds = append(kinds, rich)
		}
	}
	return pick(d, byKind[pick(d, kinds)])
}

// leftover reports whether a file is in a directory that no start looks into.
func leftover(name string) bool {
	return strings.Contains(name, ".stray/") || strings.Contains(name, ".odradek-")
}

// wound damages one of some files in a tree, or two of them. It may find nothing to do.
func (d *dice) wound(t testing.TB, tr tree, files []string) (w wound, ok bool) {
	name := d.victim(files)
	data := slices.Clone(tr[name])
	w = wound{pick(d, harms), []string{name}}
	// Journals are mostly zeros that were never used.
	used := len(strings.TrimRight(string(data), "\x00"))
	at := d.roll(used)
	switch w.how {
	case flip:
		if used > 0 {
			data[at] ^= 1 << d.roll(8)
		}
	case truncate:
		data = data[:pick(d, []int{at, at, 0})]
	case extend:
		data = append(data, pick(d, [][]byte{make([]byte, 1+d.roll(5000)), data[at:], data, []byte("garbage")})...)
	case zero:
		clear(data[at:min(len(data), at+pick(d, []int{8, 512, len(data)}))])
	case forge:
		if data = d.forge(t, name, data); data == nil {
			return w, false
		}
	case swap:
		return d.swap(tr, files, w)
	default:
		return d.displace(tr, w)
	}
	t.Logf("%s %s near byte %d of %d", w.how, name, at, len(tr[name]))
	changed := !slices.Equal(data, tr[name])
	tr[name] = data
	return w, changed
}

// swap prefers a file of the same kind, whose checksums are of no help.
func (d *dice) swap(tr tree, files []string, w wound) (wound, bool) {
	name := w.files[0]
	if d.roll(4) > 0 {
		files = slices.DeleteFunc(slices.Clone(files), func(other string) bool { return kindOf(other) != kindOf(name) })
	}
	other := d.victim(files)
	tr[name], tr[other] = tr[other], tr[name]
	w.files = append(w.files, other)
	return w, !slices.Equal(tr[name], tr[other])
}

// displace takes a file away from its name.
func (d *dice) displace(tr tree, w wound) (wound, bool) {
	name := w.files[0]
	switch dir, base := path.Split(name); w.how {
	case obstruct:
		tr[name+"/"] = nil
	case rename:
		var offset uint64
		if _, err := fmt.Sscanf(base, "%20d", &offset); err != nil {
			return w, false
		}
		offset = pick(d, []uint64{offset + 1, max(offset, 1) - 1, 0, 1000, 1 << 40, math.MaxInt64 - 1, math.MaxInt64, math.MaxUint64})
		to := fmt.Sprintf("%s%020d%s", dir, offset, base[20:])
		if _, taken := tr[to]; taken {
			return w, false
		}
		tr[to], w.files = tr[name], append(w.files, to)
	}
	delete(tr, name)
	return w, true
}
