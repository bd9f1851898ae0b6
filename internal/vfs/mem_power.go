package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is the unit that a drive writes whole or not at all.
const sectorSize = 512

// fate is what a power cut does to something unsynced.
type fate int

const (
	lost fate = iota
	kept
	torn // each of its parts has a fate of its own
)

// part draws the fate of a part: a file of the disk, or an edit of a file.
// Drawing level by level makes "nothing survives" and "everything survives" as
// common on a busy disk as on a quiet one.
func (f fate) part(r *rand.Rand) fate {
	if f != torn {
		return f
	}
	return [...]fate{lost, kept, torn, torn}[r.IntN(4)]
}

// survives decides for a part that cannot be torn.
func (f fate) survives(r *rand.Rand) bool {
	return f == kept || f == torn && r.IntN(2) == 0
}

func (d *disk) losePower() {
	whole := torn.part(d.rand)

	// A rename ties two directories together, so all is decided before any settles.
	dirs := d.root.directories(nil, map[*inode]bool{})
	decided := map[*nameChange]bool{}
	for _, dir := range dirs {
		f := whole.part(d.rand)
		for _, b := range dir.unsynced {
			if !decided[b.change] && f.survives(d.rand) {
				b.change.keep()
			}
			decided[b.change] = true
		}
	}
	for _, dir := range dirs {
		dir.settle()
		dir.entries = maps.Clone(dir.durable)
	}

	d.used = 0
	for _, dir := range d.root.directories(nil, map[*inode]bool{}) {
		for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
			if file := dir.entries[name].file; file != nil {
				file.losePower(whole.part(d.rand), d.rand)
				file.named = true
				d.used += file.footprint()
			}
		}
	}
}

// directories appends, in a fixed order, every directory at or below node that a
// power cut could leave in place.
func (node *inode) directories(dirs []*directory, seen map[*inode]bool) []*directory {
	if node == nil || node.dir == nil || seen[node] {
		return dirs
	}
	seen[node] = true
	dirs = append(dirs, node.dir)
	for _, name := range slices.Sorted(maps.Keys(node.dir.durable)) {
		dirs = node.dir.durable[name].directories(dirs, seen)
	}
	for _, b := range node.dir.unsynced {
		dirs = b.node.directories(dirs, seen)
	}
	return dirs
}

func (c *content) losePower(whole fate, r *rand.Rand) {
	for _, e := range c.rewind() {
		switch f := whole.part(r); {
		case len(e.data) == 0:
			if f.survives(r) {
				c.resize(e.off)
			}
		case f == kept:
			c.put(e.data, e.off)
		case f == torn:
			c.tear(e, r)
		}
	}
}

// tear applies some sectors of a write. Where the write extended the file, the
// new size may arrive without the bytes, showing zeros or a block's old garbage.
func (c *content) tear(e edit, r *rand.Rand) {
	oldSize, end := c.size(), e.off+int64(len(e.data))
	if end > oldSize && r.IntN(2) == 0 {
		c.resize(end)
		if r.IntN(2) == 0 {
			for i := max(oldSize, e.off); i < end; i++ {
				c.data[i] = byte(r.Uint32())
			}
		}
	}
	// Half of the tears are clean cuts, which a long write would never get by
	// tossing a coin for each sector.
	cut, clean := e.off+r.Int64N(end-e.off), r.IntN(2) == 0
	for off := e.off; off < end; {
		next := min(off-off%sectorSize+sectorSize, end)
		if clean && next <= cut || !clean && r.IntN(2) == 0 {
			c.put(e.data[off-e.off:next-e.off], off)
		}
		off = next
	}
}
