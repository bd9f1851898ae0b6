package sim

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// window is how much a connection holds in each direction before a writer waits.
const window = 256 << 10

// pipe is one direction of a connection.
type pipe struct {
	from, to *Process
	back     *pipe
	changed  sync.Cond

	packets []packet
	held    int  // bytes in packets
	closed  bool // by the sender, who then no longer reads from back either
	stalled bool
	reset   bool
}

// A packet with no data is the end of the stream.
type packet struct {
	data []byte
	due  time.Time
}

func (n *Network) newPipes(a, b *Process) (out, in *pipe) {
	out, in = &pipe{from: a, to: b}, &pipe{from: b, to: a}
	out.back, in.back = in, out
	out.changed.L, in.changed.L = &n.mu, &n.mu
	n.pipes = append(n.pipes, out, in)
	return out, in
}

func (p *pipe) path() path { return path{p.from.host, p.to.host} }

func (p *pipe) flows() bool {
	return !p.stalled && p.from.frozen == 0 && p.to.frozen == 0 && !p.from.network.cuts[p.path()]
}

// broken reports whether the other end has told the sender that the connection is
// no more. A host that has booted again says so of any packet from before.
func (p *pipe) broken() bool {
	n := p.from.network
	return p.reset || (p.to.dark && p.held > 0 && n.hosts[p.to.host] != p.to && n.reaches(p.from.host, p.to.host))
}

func (p *pipe) send(data []byte) {
	p.packets = append(p.packets, packet{data, time.Now().Add(p.from.network.delay())})
	p.held += len(data)
	p.changed.Broadcast()
	if p.to.dark {
		p.back.changed.Broadcast()
	}
}

func (p *pipe) close() {
	if p.closed {
		return
	}
	p.closed = true
	p.send(nil)
	p.back.changed.Broadcast()
	if n := p.from.network; p.back.closed {
		n.pipes = slices.DeleteFunc(n.pipes, func(q *pipe) bool { return q == p || q == p.back })
	}
}

// conn is one end of a connection.
type conn struct {
	in, out                     *pipe
	local, remote               netip.AddrPort
	readDeadline, writeDeadline time.Time
}

func (c *conn) mutex() *sync.Mutex { return &c.out.from.network.mu }

// usable returns what ends a read or write that has the deadline.
func (c *conn) usable(deadline time.Time) error {
	switch {
	case c.out.closed:
		return net.ErrClosed
	case c.out.broken():
		return os.NewSyscallError("socket", syscall.ECONNRESET)
	case !deadline.IsZero() && !time.Now().Before(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (c *conn) Read(into []byte) (int, error) {
	c.mutex().Lock()
	defer c.mutex().Unlock()
	for in := c.in; ; {
		if err := c.usable(c.readDeadline); err != nil {
			return 0, c.failure("read", err)
		}
		until := c.readDeadline
		if len(in.packets) > 0 && in.flows() {
			next := &in.packets[0]
			if !time.Now().Before(next.due) {
				return in.take(into)
			}
			if until.IsZero() || next.due.Before(until) {
				until = next.due
			}
		}
		wait(&in.changed, until)
	}
}

// take reads from the first packet.
func (p *pipe) take(into []byte) (int, error) {
	next := &p.packets[0]
	if next.data == nil {
		return 0, io.EOF
	}
	n := copy(into, next.data)
	if next.data = next.data[n:]; len(next.data) == 0 {
		p.packets = p.packets[1:]
	}
	p.held -= n
	p.changed.Broadcast()
	return n, nil
}

func (c *conn) Write(data []byte) (int, error) {
	c.mutex().Lock()
	defer c.mutex().Unlock()
	for out, written := c.out, 0; ; {
		err := c.usable(c.writeDeadline)
		if err == nil && out.held > 0 && c.in.closed && c.in.flows() && !out.to.dark {
			err = os.NewSyscallError("write", syscall.EPIPE)
		}
		if err != nil {
			return written, c.failure("write", err)
		}
		if n := min(len(data)-written, window-out.held); n > 0 {
			out.send(bytes.Clone(data[written : written+n]))
			written += n
		}
		if written == len(data) {
			return written, nil
		}
		wait(&out.changed, c.writeDeadline)
	}
}

func (c *conn) Close() error {
	c.mutex().Lock()
	defer c.mutex().Unlock()
	c.out.close()
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t) // It cannot fail.
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mutex().Lock()
	defer c.mutex().Unlock()
	c.readDeadline = t
	c.in.changed.Broadcast()
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mutex().Lock()
	defer c.mutex().Unlock()
	c.writeDeadline = t
	c.out.changed.Broadcast()
	return nil
}
