package replica

import "github.com/odradek-mq/odradek/internal/ids"

// misplaced reports whether the metadata has the replica elsewhere than it is, on a node
// that has a choice. A start would not look for it here, or not miss it if this disk were
// gone, so nothing that it stores meanwhile counts.
func (p *Partition) misplaced() bool {
	return len(p.m.opts.Dirs.Dirs()) > 1 && p.role.Load().dir != p.log.Dir().ID()
}

// owesDir reports whether the controller has yet to hear which directory the log is in.
func (p *Partition) owesDir(r *role) bool {
	// A new log that has no leader to copy from is empty, and the lack of a
	// directory is what keeps an unclean election from preferring it.
	unfounded := r.dir == ids.DirID{} && r.leader == ids.NoNode
	return !unfounded && r.dir != p.log.Dir().ID()
}

// dropFormerCopy ends a move between directories, once the metadata has it.
func (p *Partition) dropFormerCopy() {
	p.log.DropFormer(p.role.Load().dir)
}
