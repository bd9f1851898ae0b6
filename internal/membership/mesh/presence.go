package mesh

import (
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
)

// presence is what is known of one other node.
//
// Its silence is measured twice, to err on the safe side of two questions. Ticks
// decide whether it is dead, so that a node which was itself paused blames nobody.
// The clock decides whether this node is in touch, so that a pause counts against it.
type presence struct {
	links   []*link // oldest first
	silence time.Duration
	heardAt time.Duration // after Mesh.born
	gone    bool          // since its last link, its address has refused or another has answered
}

// heard takes note of a ping.
func (m *Mesh) heard(l *link, ping ping) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[l.peer.RaftID]
	news := p.silence >= m.opts.Session || ping != l.ping
	p.silence, p.heardAt, l.ping = 0, time.Since(m.born), ping
	if m.refresh(); news {
		chans.Signal(m.news)
	}
}

// Elapse counts a tick of length d against every node that should be heard.
func (m *Mesh) Elapse(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, p := range m.peers {
		if p.silence += d; !m.votes(id) && !m.votes(m.opts.RaftID) {
			p.silence, p.gone = 0, false // learners do not dial each other
		}
	}
}

// votes is called with m.mu held.
func (m *Mesh) votes(id ids.RaftID) bool {
	member := m.view.Image.MemberByRaftID(id)
	return member != nil && member.Voter
}

// Peer is what the links say of one node.
type Peer struct {
	// A node is Alive, Dead, or neither while it is too early to say.
	Alive, Dead bool
	// Gone says that it is dead for a better reason than its Silence.
	Gone    bool
	Silence time.Duration
	// Stalled says that it is alive, but waits for a disk that it cannot do without.
	Stalled bool
	// Incarnation tells which of its starts is alive.
	Incarnation [16]byte
	// Resigned is a term that it led and leads no longer.
	Resigned uint64
}

// Peer describes a node, which may be this one.
func (m *Mesh) Peer(id ids.RaftID) Peer {
	if id == m.opts.RaftID {
		return Peer{Alive: true, Stalled: m.Stalled(), Incarnation: m.opts.Incarnation}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[id]
	if p == nil {
		return Peer{}
	}
	state := Peer{Gone: p.gone, Dead: p.gone || p.silence >= m.opts.Session, Silence: p.silence}
	if len(p.links) > 0 && !state.Dead {
		l := p.links[0]
		state.Alive, state.Stalled, state.Incarnation = true, l.ping.Stalled, l.peer.Incarnation
		if !l.ping.Leads {
			state.Resigned = l.ping.LedTerm
		}
	}
	return state
}
