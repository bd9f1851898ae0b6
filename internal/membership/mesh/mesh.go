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

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/quietlog"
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

	Dial peer.DialFunc
	// Listener, unless empty, is the only one that carries these streams. A member
	// that has none of that name is only probed, with Probe.
	Listener string
	Probe    peer.DialFunc
	Logger   *slog.Logger
	// Handle answers a call, from this node or another. Calls may overlap.
	Handle func(ctx context.Context, call []byte) []byte
	// Fail is told if the node has founded a cluster in its place in another.
	Fail func(error)
}

// Mesh is one node's links.
type Mesh struct {
	opts     Options
	refusals *slog.Logger
	inbox    chan *raftpb.Message
	news     chan struct{}

	// The node is in touch until this long after born.
	born                time.Time
	touchedFor          atomic.Int64
	stalled, hasFellows atomic.Bool
	spells              atomic.Uint64
	newSpell            chan struct{}

	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	view    View
	cluster Cluster // set once
	peers   map[ids.RaftID]*presence
	dials   map[string]chan struct{} // by address; a signal ends the pause between two dials
	seeds   []Seed
	caller  *Identity     // the last member of a cluster that dialled while this node was of none
	hints   []string      // the voters' addresses, as another node last gave them
	leader  *link         // nil if this node leads, and hears of no later leader, or hears of none
	changed chan struct{} // closed and replaced when leader or view.Leads changes
}

// View is what this node knows from its own log.
type View struct {
	Image   *metadata.Image
	Applied uint64
	Leads   bool
	LedTerm uint64 // the last term that it led, or leads
}

// New returns a mesh with no links, which dials from the first SetView on.
func New(opts Options) *Mesh {
	m := &Mesh{
		opts: opts, refusals: quietlog.NewWithBurst(opts.Logger, 1), inbox: make(chan *raftpb.Message, maxInbox), news: make(chan struct{}, 1),
		born: time.Now(), newSpell: make(chan struct{}, 1), view: View{Image: new(metadata.Image)},
		peers: make(map[ids.RaftID]*presence), dials: make(map[string]chan struct{}), changed: make(chan struct{}),
	}
	for _, address := range opts.Seeds {
		m.seeds = append(m.seeds, Seed{Address: address})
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

// SetView tells the mesh what the log now says.
func (m *Mesh) SetView(view View) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.view
	m.view = view
	m.hasFellows.Store(view.Image.NumMembers() > 1)
	if view.Image.ClusterID != "" {
		m.cluster = ClusterOf(view.Image)
	}
	for member := range view.Image.Members() {
		m.presenceOf(member.RaftID)
	}
	if view.Leads != old.Leads || view.LedTerm != old.LedTerm {
		m.pingAll()
		m.announce()
	}
	m.refresh()
}

// Enter says which cluster a node that is of none is about to join.
func (m *Mesh) Enter(cluster Cluster) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster = cluster
	for _, again := range m.dials {
		chans.Signal(again)
	}
}

// presenceOf is called with m.mu held, as are refresh, pingAll and announce.
func (m *Mesh) presenceOf(id ids.RaftID) *presence {
	if m.peers[id] == nil {
		m.peers[id] = new(presence)
	}
	return m.peers[id]
}

// refresh draws the consequences of any change to the view or the links.
func (m *Mesh) refresh() {
	var leader *link
	var term uint64
	if m.view.Leads {
		term = m.view.LedTerm
	}
	for id, p := range m.peers {
		if len(p.links) == 0 && m.view.Image.MemberByRaftID(id) == nil {
			delete(m.peers, id)
		}
		for _, l := range p.links {
			if l.ping.Leads && l.ping.LedTerm > term {
				leader, term = l, l.ping.LedTerm
			}
		}
	}
	if leader != m.leader {
		m.leader = leader
		m.announce()
	}
	m.renewTouch()
	m.dialWanted()
}

func (m *Mesh) pingAll() {
	for _, p := range m.peers {
		for _, l := range p.links {
			chans.Signal(l.pingNow)
		}
	}
}

func (m *Mesh) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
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
	*p = presence{links: append(p.links, l), heardAt: time.Since(m.born)}
	m.refresh()
	chans.Signal(m.news)
}

func (m *Mesh) detach(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[l.peer.RaftID]
	p.links = slices.DeleteFunc(p.links, func(other *link) bool { return other == l })
	m.refresh()
	chans.Signal(m.news)
}

// Image returns that of the latest View.
func (m *Mesh) Image() *metadata.Image {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view.Image
}
