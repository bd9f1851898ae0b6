package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
)

// maxHints bounds the voters that a greeting lists.
const maxHints = 7

// Identity is what each end of a connection says of itself. The two become a link
// only if they are different nodes of one cluster.
type Identity struct {
	RaftID      ids.RaftID
	Incarnation [16]byte
	Address     string
	Cluster     Cluster
	Session     time.Duration
	// Voters has the addresses of those that its log lists.
	Voters []string
	// Expects is the address that it dialled, if its log has a member there.
	Expects string `json:",omitempty"`
}

// Cluster names one metadata log. The zero Cluster is that of a node which has none.
type Cluster struct {
	ID      string
	Founder ids.RaftID
}

// ClusterOf returns the cluster that an image is of.
func ClusterOf(image *metadata.Image) Cluster {
	return Cluster{ID: image.ClusterID, Founder: image.Founder}
}

// identity is called with m.mu held.
func (m *Mesh) identity() Identity {
	self := Identity{
		RaftID: m.opts.RaftID, Incarnation: m.opts.Incarnation, Address: m.opts.Address,
		Cluster: m.cluster, Session: m.opts.Session,
	}
	for member := range m.view.Image.Members() {
		if member.Voter && len(self.Voters) < maxHints {
			self.Voters = append(self.Voters, member.Endpoint.Address())
		}
	}
	return self
}

// links reports whether two greetings make a link. Both ends judge alike.
func links(a, b Identity) bool {
	return a.Cluster.ID != "" && a.Cluster == b.Cluster && a.RaftID != b.RaftID
}

// Serve answers another node, and returns when the link ends, if one is made.
func (m *Mesh) Serve(ctx context.Context, call *peer.Call) {
	var other Identity
	err := call.Hello(&other)
	var self Identity
	if err == nil {
		self, err = m.admit(other)
	}
	if err != nil {
		call.Refuse(err)
		return
	}
	defer m.running.Done()
	if conn, err := call.Accept(self); err == nil && links(self, other) {
		m.runLink(ctx, conn, other)
	}
}

// admit returns this node's greeting, and counts the caller among m.running.
func (m *Mesh) admit(other Identity) (Identity, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.alive.Err() != nil {
		return Identity{}, errors.New("it is stopping")
	}
	if err := m.meet(other); err != nil {
		return Identity{}, err
	}
	switch {
	case other.Cluster.ID == "" || other.Cluster == m.cluster:
	case m.cluster.ID == "" && other.Expects != "":
		m.caller, m.hints = &other, other.Voters
		m.dialWanted()
		chans.Signal(m.news)
	case m.cluster.ID == "":
	case other.Expects == m.opts.Address && m.view.Image.NumMembers() == 1:
		// That cluster's clients come here too, and would write where nobody reads.
		m.opts.Fail(fmt.Errorf("the node at %s says that this address belongs to its cluster %q, while this node has founded its own: "+
			"to rejoin, empty this node's directories and name that cluster's other voters as its seeds, as with --join; or else stop that cluster",
			other.Address, other.Cluster.ID))
	default:
		m.refusals.Warn("refused a node of another cluster, or of another founding under this cluster's id", "cluster", other.Cluster.ID, "node", other.Address)
	}
	m.running.Add(1)
	return m.identity(), nil
}

// meet learns from a greeting where the voters are, unless it is from a second
// process with one Raft id. Raft must never hear from both. m.mu is held.
func (m *Mesh) meet(other Identity) error {
	twin, address := other.RaftID == m.opts.RaftID && other.Incarnation != m.opts.Incarnation, m.opts.Address
	if p := m.peers[other.RaftID]; p != nil && len(p.links) > 0 {
		// At one address, the links are merely those of an earlier start.
		first := p.links[0].peer
		twin, address = first.Incarnation != other.Incarnation && first.Address != other.Address, first.Address
		for _, l := range p.links {
			if !twin && l.peer.Incarnation != other.Incarnation {
				l.conn.Close()
			}
		}
	}
	if twin {
		return fmt.Errorf("the nodes at %s and %s have copies of one metadata directory: stop one, and empty its directories", address, other.Address)
	}
	if len(other.Voters) > 0 && other.RaftID != m.opts.RaftID && (m.cluster.ID == "" || m.cluster == other.Cluster) && other.Cluster.ID != "" {
		m.hints = other.Voters
	}
	return nil
}

// Survey is what a node has learnt by dialling its seeds, and by being dialled.
type Survey struct {
	Seeds []Seed // in the order of Options.Seeds
	// Caller is a node that takes this one for a member of its cluster, or nil.
	Caller *Identity
	// Image is that of the last View.
	Image *metadata.Image
}

// Seed is the outcome of the latest dial of one address.
type Seed struct {
	Address string
	Answer  *Identity
	Err     error
}

// Tried reports whether the address has been dialled yet.
func (s Seed) Tried() bool { return s.Answer != nil || s.Err != nil }

// Survey returns what is known now.
func (m *Mesh) Survey() Survey {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Survey{Seeds: slices.Clone(m.seeds), Caller: m.caller, Image: m.view.Image}
}
