package membership

// InTouch reports whether the node has lately heard from a controller with a majority, has
// not asked to be fenced, and has caught up since either was last otherwise. If not, it may
// have been replaced as a leader, and not know.
//
// It narrows that risk and is no lease: a new controller that has never heard the node, or
// one whose dial is refused, fences it at once.
func (m *Member) InTouch() bool {
	spell := m.mesh.Spell()
	return spell != 0 && spell == m.caughtUpIn.Load() && !m.leaving.Load()
}

// keepInTouch catches up whenever the node is heard again.
func (m *Member) keepInTouch() {
	for {
		select {
		case <-m.mesh.NewSpell():
		case <-m.alive.Done():
			return
		}
		if spell := m.mesh.Spell(); spell != 0 && spell != m.caughtUpIn.Load() && m.CatchUp(m.alive) == nil {
			m.caughtUpIn.Store(spell)
		}
	}
}

// SetStalled says whether a disk that the node cannot do without has stopped answering.
// While so, the controller keeps it fenced, unless it is the only node. SetStalled waits
// neither for the loop nor for apply, which may both be stuck in that disk.
func (m *Member) SetStalled(stalled bool) { m.mesh.SetStalled(stalled) }
