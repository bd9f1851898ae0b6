package brokertest

import (
	"context"
	"io"
	"net"
	"sync"
)

// sockets is the network as one life of a node has it: its listener, and the
// connections that it has accepted or dialled.
type sockets struct {
	port    *port
	network *network
	node    int

	mu   sync.Mutex
	open map[io.Closer]bool // nil once severed
}

func newSockets(p *port, n *network, node int) *sockets {
	return &sockets{port: p, network: n, node: node, open: map[io.Closer]bool{}}
}

func (s *sockets) listen(ctx context.Context, network, address string) (net.Listener, error) {
	l, err := s.port.listen(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if err := s.add(l); err != nil {
		return nil, err
	}
	s.network.nodes.Store(l.Addr().String(), s.node)
	return &listener{l, s}, nil
}

func (s *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := s.network.dial(ctx, s.node, network, address)
	if err != nil {
		return nil, err
	}
	return s.adopt(c)
}

func (s *sockets) adopt(c net.Conn) (net.Conn, error) {
	if err := s.add(c); err != nil {
		return nil, err
	}
	return &conn{c, s}, nil
}

// add records an open socket or, if the node is dead, closes it.
func (s *sockets) add(socket io.Closer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		_ = socket.Close()
		return net.ErrClosed
	}
	s.open[socket] = true
	return nil
}

// sever closes every socket, now and from now on, as the node's death would.
func (s *sockets) sever() {
	s.mu.Lock()
	open := s.open
	s.open = nil
	s.mu.Unlock()
	// The listener goes first: a peer that loses its connection dials again, and
	// must find the port closed.
	for socket := range open {
		if l, ok := socket.(net.Listener); ok {
			_ = l.Close()
		}
	}
	for socket := range open {
		_ = socket.Close()
	}
}

type listener struct {
	net.Listener
	sockets *sockets
}

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.sockets.adopt(l.sockets.network.accepted(c, l.sockets.node))
}

type conn struct {
	net.Conn
	sockets *sockets
}

func (c *conn) Close() error {
	c.sockets.mu.Lock()
	delete(c.sockets.open, c.Conn)
	c.sockets.mu.Unlock()
	return c.Conn.Close()
}
