package brokertest

import (
	"context"
	"net"
	"net/netip"
	"os"
	"syscall"
)

// port is a node's address on loopback, which outlives the node. The zero value
// takes a free one at the first listen, after which any goroutine may call addr.
type port struct {
	number      uint16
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
	if p.number == 0 {
		p.number = l.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return l, nil
}

// reserve binds the port without listening. Clients are refused, as by a machine
// whose broker is down, yet the system gives the number to no other socket. If
// that fails, the port merely goes unprotected.
func (p *port) reserve() {
	p.release()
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
