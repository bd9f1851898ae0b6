package brokertest

import (
	"context"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
)

// port is a node's address on loopback, which outlives the node. The zero value
// takes a free one at the first listen.
type port struct {
	number      uint16
	socket      *socket
	placeholder *os.File // holds the number while the node is down
}

var loopback = [4]byte{127, 0, 0, 1}

func (p *port) addr() string { return netip.AddrPortFrom(netip.AddrFrom4(loopback), p.number).String() }

func (p *port) listen(ctx context.Context, network, address string) (net.Listener, error) {
	p.release()
	l, err := new(net.ListenConfig).Listen(ctx, network, address)
	if err != nil {
		return nil, err
	}
	p.number = l.Addr().(*net.TCPAddr).AddrPort().Port()
	p.socket = &socket{Listener: l, conns: map[*conn]bool{}}
	return p.socket, nil
}

// reserve binds the port without listening. Clients are refused, as by a machine
// whose broker is down, yet the system gives the number to no other socket. If
// that fails, the port merely goes unprotected.
func (p *port) reserve() {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return
	}
	p.placeholder = os.NewFile(uintptr(fd), p.addr())
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: loopback, Port: int(p.number)})
}

func (p *port) release() {
	if p.placeholder != nil {
		_ = p.placeholder.Close()
		p.placeholder = nil
	}
}

// sever closes the node's socket and all its connections, as its death would.
func (p *port) sever() {
	s := p.socket
	_ = s.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		_ = c.Conn.Close()
	}
	s.conns = nil
}

// socket is a listener that knows its open connections.
type socket struct {
	net.Listener

	mu    sync.Mutex
	conns map[*conn]bool // nil once severed
}

func (s *socket) Accept() (net.Conn, error) {
	accepted, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		_ = accepted.Close()
		return nil, net.ErrClosed
	}
	c := &conn{Conn: accepted, socket: s}
	s.conns[c] = true
	return c, nil
}

type conn struct {
	net.Conn
	socket *socket
}

func (c *conn) Close() error {
	c.socket.mu.Lock()
	delete(c.socket.conns, c)
	c.socket.mu.Unlock()
	return c.Conn.Close()
}
