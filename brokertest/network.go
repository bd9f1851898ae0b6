package brokertest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// clients stands for all of them, as one end of a link.
const clients = -1

// link is a pair of nodes by index, the lesser first.
type link [2]int

func between(a, b int) link { return link{min(a, b), max(a, b)} }

// network knows which links are cut. It is safe for concurrent use.
//
// A connection between nodes is silenced at the end that dialled, which alone knows
// who both ends are. A client's is silenced at the node's end.
type network struct {
	nodes   sync.Map // a node's address to its index
	dialled sync.Map // the set of the routes of open connections between nodes

	anyCut atomic.Bool // spares reads and writes the lock

	mu      sync.Mutex
	cuts    map[link]bool
	healed  chan struct{} // closed by the next heal
	closing []net.Conn    // closed by their owners, which the far ends cannot know yet
}

// route identifies a connection.
type route struct{ from, to string }

func (n *network) cut(links ...link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cuts == nil {
		n.cuts, n.healed = map[link]bool{}, make(chan struct{})
	}
	for _, l := range links {
		n.cuts[l] = true
	}
	n.anyCut.Store(true)
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cuts == nil {
		return
	}
	n.anyCut.Store(false)
	close(n.healed)
	for _, socket := range n.closing {
		_ = socket.Close()
	}
	n.cuts, n.closing = nil, nil
}

// outage returns nil if the link is up, and otherwise a channel that closes when it heals.
func (n *network) outage(l link) <-chan struct{} {
	if !n.anyCut.Load() {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.cuts[l] {
		return nil
	}
	return n.healed
}

// closeOver closes a socket once its link is up.
func (n *network) closeOver(l link, socket net.Conn) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.cuts[l] {
		return socket.Close()
	}
	n.closing = append(n.closing, socket)
	return nil
}

// dial connects a node to another.
func (n *network) dial(ctx context.Context, from int, network, address string) (net.Conn, error) {
	l := between(from, from) // which is never cut
	if to, ok := n.nodes.Load(address); ok {
		l = between(from, to.(int))
	}
	for healed := n.outage(l); healed != nil; healed = n.outage(l) {
		select {
		case <-healed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	r := route{socket.LocalAddr().String(), socket.RemoteAddr().String()}
	n.dialled.Store(r, true)
	c := newLinkedConn(socket, n, func() link { return l })
	c.onClose = func() { n.dialled.Delete(r) }
	return c, nil
}

// accepted returns a socket that a node has accepted, as the node is to use it.
func (n *network) accepted(socket net.Conn, by int) net.Conn {
	// Asked after the first read, since a node records its route before it writes.
	return newLinkedConn(socket, n, sync.OnceValue(func() link {
		if _, ok := n.dialled.Load(route{socket.RemoteAddr().String(), socket.LocalAddr().String()}); ok {
			return between(by, by)
		}
		return between(clients, by)
	}))
}
