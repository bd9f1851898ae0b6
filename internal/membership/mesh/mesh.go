// Package mesh keeps the links between the members of a cluster, and knows from
// them who is alive and who leads. A link carries Raft's messages, pings and calls
// to the controller, in both directions, whichever end dialled.
//
// Every node dials every voter. So each voter hears from all nodes, and one that
// becomes the controller knows at once which are alive. Pings are sent and heard
// by goroutines that never wait for a disk, so a busy node is not taken for dead.
//
// It touches the network only through package peer. A Mesh is safe for concurrent use.
package mesh

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
)

// maxInbox bounds the messages that wait for Raft. It sends again what is dropped.
const maxInbox = 1024

// Options say who a node is and how it reaches others.
type Options struct {
	RaftID      ids.RaftID
	Incarnation [16]byte
	Address     string
	Seeds       []string

	// A link is pinged every Interval, and closed after a silence of Session.
	Interval, Session time.Duration

	Dial   peer.DialFunc
	Logger *slog.Logger
	// Handle answers a call, from this node or another. Calls may overlap.
	Handle func(ctx context.Context, call []byte) []byte
}

// Mesh is one node's links.
type Mesh struct {
	opts    Options
	inbox   chan *raftpb.Message
	news    chan struct{}
	inTouch atomic.Bool

	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	view    View
	cluster string // set once
	peers   map[ids.RaftID]*presence
	dials   map[string]*dialling // by address
	caller  *Identity            // the last member of a cluster that dialled while this node was of none
	hints   []string             // the voters' addresses, as another node last gave them
	leader  *link                // nil if this node leads, or hears of none that does
	changed chan struct{}        // closed and replaced when leader or view.Leads changes
}

// View is what this node knows from its own log.
type View struct {
	Image   *metadata.Image
	Applied uint64
	Leads   bool
	LedTerm uint64 // the last term that it led, or leads
}

// presence is what is known of one other node.
type presence struct {
	links   []*link // oldest first
	silence time.Duration
	gone    bool // since its last link, its address has refused or another has answered
}

// New returns a mesh with no links, which dials from the first SetView on.
func New(opts Options) *Mesh {
	m := &Mesh{
		opts: opts, inbox: make(chan *raftpb.Message, maxInbox), news: make(chan struct{}, 1),
		view:  View{Image: new(metadata.Image)},
		peers: make(map[ids.RaftID]*presence), dials: make(map[string]*dialling), changed: make(chan struct{}),
	}
	m.alive, m.stop = context.WithCancel(context.Background())
	return m
}

// Close ends all links, and waits for the calls that were being answered.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.running.Wait()
}

// Inbox yields the Raft messages for this node.
func (m *Mesh) Inbox() <-chan *raftpb.Message { return m.inbox }

// News is signalled when anything may have changed that Peer or Survey returns.
func (m *Mesh) News() <-chan struct{} { return m.news }

// InTouch reports whether this node leads, or has lately heard from one that does.
func (m *Mesh) InTouch() bool { return m.inTouch.Load() }

// SetView tells the mesh what the log now says.
func (m *Mesh) SetView(view View) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.view
	m.view = view
	if view.Image.ClusterID != "" {
		m.cluster = view.Image.ClusterID
	}
	for member := range view.Image.Members() {
		m.presenceOf(member.RaftID)
	}
	if view.Leads != old.Leads || view.LedTerm != old.LedTerm {
		for _, p := range m.peers {
			for _, l := range p.links {
				signal(l.pingNow)
			}
		}
		m.announce()
	}
	m.refresh()
}

// Enter says which cluster a node that is of none is about to join.
func (m *Mesh) Enter(cluster string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster = cluster
	for _, d := range m.dials {
		signal(d.again)
	}
}

// presenceOf is called with m.mu held, as are refresh and announce.
func (m *Mesh) presenceOf(id ids.RaftID) *presence {
	if m.peers[id] == nil {
		m.peers[id] = new(presence)
	}
	return m.peers[id]
}

// refresh draws the consequences of any change to the view or the links.
func (m *Mesh) refresh() {
	var leader *link
	for id, p := range m.peers {
		if len(p.links) == 0 && m.view.Image.MemberByRaftID(id) == nil {
			delete(m.peers, id)
		}
		for _, l := range p.links {
			if !m.view.Leads && l.ping.Leads && (leader == nil || l.ping.LedTerm > leader.ping.LedTerm) {
				leader = l
			}
		}
	}
	if leader != m.leader {
		m.leader = leader
		m.announce()
	}
	m.inTouch.Store(m.view.Leads || leader != nil && !m.isQuiet(m.peers[leader.peer.RaftID]))
	m.dialWanted()
}

// isQuiet reports whether a node has been silent for half a session. The two ends of
// a link last hear each other at different times, and a broker has to know that it
// is out of touch before the controller can have replaced it.
func (m *Mesh) isQuiet(p *presence) bool { return p.silence >= m.opts.Session/2 }

func (m *Mesh) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// Elapse counts d against every node, until it is next heard. Time is counted by
// ticks, so that a node which was itself paused blames nobody for the silence.
func (m *Mesh) Elapse(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		p.silence += d
	}
	if m.leader != nil && m.isQuiet(m.peers[m.leader.peer.RaftID]) {
		m.refresh()
	}
}

// Peer is what the links say of one node.
type Peer struct {
	// A node is Alive, Dead, or neither while it is too early to say.
	Alive, Dead bool
	// Gone says that it is dead for a better reason than its Silence.
	Gone    bool
	Silence time.Duration
	// Incarnation tells which of its starts is alive.
	Incarnation [16]byte
	// Resigned is a term that it led and leads no longer.
	Resigned uint64
}

// Peer describes a node, which may be this one.
func (m *Mesh) Peer(id ids.RaftID) Peer {
	if id == m.opts.RaftID {
		return Peer{Alive: true, Incarnation: m.opts.Incarnation}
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
		state.Alive, state.Incarnation = true, l.peer.Incarnation
		if !l.ping.Leads {
			state.Resigned = l.ping.LedTerm
		}
	}
	return state
}

// DisownedAt returns an index of the log at which, the leader says, this node is
// no member, or else 0.
func (m *Mesh) DisownedAt() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leader == nil {
		return 0
	}
	return m.leader.ping.DisownedAt
}

// attach adds a link whose other end has been heard.
func (m *Mesh) attach(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.presenceOf(l.peer.RaftID)
	p.links, p.silence, p.gone = append(p.links, l), 0, false
	m.refresh()
	signal(m.news)
}

func (m *Mesh) detach(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[l.peer.RaftID]
	p.links = slices.DeleteFunc(p.links, func(other *link) bool { return other == l })
	m.refresh()
	signal(m.news)
}

// heard takes note of a ping.
func (m *Mesh) heard(l *link, ping ping) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[l.peer.RaftID]
	wasQuiet := m.isQuiet(p)
	p.silence = 0
	if wasQuiet || ping != l.ping {
		l.ping = ping
		m.refresh()
		signal(m.news)
	}
}

// signal wakes whoever waits on c, a channel with room for one, and never blocks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
