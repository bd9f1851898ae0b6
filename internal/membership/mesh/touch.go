package mesh

import (
	"math"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
)

// InTouch reports whether this node is too recently heard for its leader to fence it for silence:
// within half a session it has heard a leader which heard both it and a majority, or is that leader.
func (m *Mesh) InTouch() bool { return time.Since(m.born) < time.Duration(m.touchedFor.Load()) }

// Spell numbers the present stretch of time in which this node has been in touch and not
// stalled, or is 0 between two. Before each, the node may have been fenced without knowing.
func (m *Mesh) Spell() uint64 {
	if !m.InTouch() || m.Stalled() {
		return 0
	}
	return m.spells.Load() // which rises before the above can pass
}

// NewSpell is signalled when a spell may have begun.
func (m *Mesh) NewSpell() <-chan struct{} { return m.newSpell }

// never is before any time, and forever after any, even with a session added.
const never, forever time.Duration = math.MinInt64, math.MaxInt64 / 2

// renewTouch is called with m.mu held, as are majorityHeardAt and backs.
func (m *Mesh) renewTouch() {
	at, session := never, m.opts.Session
	switch {
	case m.leader == nil && m.view.Leads:
		at = m.majorityHeardAt()
	case m.leader != nil && m.leader.ping.Backed:
		at, session = m.peers[m.leader.peer.RaftID].heardAt, min(session, m.leader.peer.Session)
	}
	if !m.InTouch() {
		m.spells.Add(1)
		defer chans.Signal(m.newSpell)
	}
	m.touchedFor.Store(int64(at + session/2))
}

func (m *Mesh) majorityHeardAt() time.Duration {
	var times []time.Duration
	for member := range m.view.Image.Members() {
		switch {
		case member.RaftID == m.opts.RaftID:
			times = append(times, forever)
		case member.Voter:
			times = append(times, m.peers[member.RaftID].heardAt)
		}
	}
	slices.Sort(times)
	return times[(len(times)-1)/2]
}

// backs reports whether this node leads, and has lately heard both a majority and another node.
func (m *Mesh) backs(id ids.RaftID) bool {
	p := m.peers[id]
	return m.view.Leads && m.leader == nil && m.InTouch() && p != nil && time.Since(m.born) < p.heardAt+m.opts.Session/2
}

// SetStalled has this node's pings say whether it is stalled.
func (m *Mesh) SetStalled(stalled bool) {
	if !stalled && m.Stalled() {
		m.spells.Add(1)
	}
	if m.stalled.Swap(stalled) == stalled {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pingAll()
	chans.Signal(m.news)
	chans.Signal(m.newSpell)
}

// Stalled reports whether this node is to stand aside for a stall. A lone node is
// not, since nobody could take its place.
func (m *Mesh) Stalled() bool { return m.stalled.Load() && m.hasFellows.Load() }
