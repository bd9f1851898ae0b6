// Package sim runs the shipped node code as a cluster on simulated disks, network
// and time, breaks it, and has package history judge the outcome. Its tests do
// that; what it exports is what other fault tests share: the network, and [Books]
// for transactions that are taken a request at a time.
//
// A Network opens no socket. It and all that it makes are safe for concurrent use
// within one synctest bubble.
package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// firstEphemeralPort is where the ports of outgoing connections begin.
const firstEphemeralPort = 32768

// errDead is all that a dead process learns from the network.
var errDead = errors.New("the process is dead")

// Network behaves as TCP does between hosts: what cannot be delivered is held and
// arrives late, in order, unless its connection ends first.
type Network struct {
	mu      sync.Mutex // guards the network, its processes and their sockets
	changed sync.Cond  // a path has opened, a listener has a caller, or a process has died
	rand    *rand.Rand
	latency time.Duration
	hosts   map[netip.Addr]*Process // the latest on each
	cuts    map[path]bool
	pipes   []*pipe // of the connections that have an open end
}

// path is one direction between two hosts.
type path struct{ from, to netip.Addr }

// NewNetwork returns a network whose packets take up to latency, by the seed.
func NewNetwork(seed uint64, latency time.Duration) *Network {
	n := &Network{
		rand: rand.New(rand.NewPCG(seed, 0)), latency: latency,
		hosts: map[netip.Addr]*Process{}, cuts: map[path]bool{},
	}
	n.changed.L = &n.mu
	return n
}

// Cut holds up all that one host sends to another, until Heal.
func (n *Network) Cut(from, to netip.Addr) {
	n.change(func() { n.cuts[path{from, to}] = true })
}

// Stall holds up what one host sends to another on the connections that exist,
// until Heal. New connections overtake them.
func (n *Network) Stall(from, to netip.Addr) {
	n.change(func() {
		for _, p := range n.pipes {
			p.stalled = p.stalled || p.path() == path{from, to}
		}
	})
}

// Reset breaks the connections between two hosts, and drops what they hold.
func (n *Network) Reset(a, b netip.Addr) {
	n.change(func() {
		for _, p := range n.pipes {
			p.reset = p.reset || p.path() == path{a, b} || p.path() == path{b, a}
		}
	})
}

// Heal ends every cut and stall.
func (n *Network) Heal() {
	n.change(func() {
		clear(n.cuts)
		for _, p := range n.pipes {
			p.stalled = false
		}
	})
}

// change makes a change that any waiter may care about.
func (n *Network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	n.changed.Broadcast()
	for _, p := range n.pipes {
		p.changed.Broadcast()
	}
}

func (n *Network) delay() time.Duration { return time.Duration(n.rand.Int64N(int64(n.latency) + 1)) }

// reaches reports whether packets pass both ways between two hosts.
func (n *Network) reaches(a, b netip.Addr) bool {
	there := n.hosts[b]
	return there != nil && !there.dark && !n.cuts[path{a, b}] && !n.cuts[path{b, a}]
}

// Process is one life of the program on a host.
type Process struct {
	network   *Network
	host      netip.Addr
	dead      bool
	dark      bool // its host lost power under it
	frozen    int  // how many freezes are under way
	listeners map[uint16]*listener
	dialed    uint16
}

// Boot powers a host, if need be, and starts a process in place of the dead one.
func (n *Network) Boot(host netip.Addr) *Process {
	p := &Process{network: n, host: host, listeners: map[uint16]*listener{}}
	n.change(func() { n.hosts[host] = p })
	return p
}

// Kill ends the process. Its host closes its connections and refuses new ones.
func (p *Process) Kill() { p.network.change(p.die) }

// Freeze holds up for a time all that the process sends and is sent. Its host still accepts connections.
func (p *Process) Freeze(d time.Duration) {
	p.network.change(func() { p.frozen++ })
	time.AfterFunc(d, func() { p.network.change(func() { p.frozen-- }) })
}

// PowerCut ends the process and silences its host. Those who were connected learn
// of it only if they send something, and the host boots again.
func (p *Process) PowerCut() {
	p.network.change(func() {
		p.dark = true
		p.die()
		for _, out := range p.network.pipes {
			if out.from == p {
				out.packets = nil
			}
		}
	})
}

func (p *Process) die() {
	p.dead = true
	clear(p.listeners)
	for _, out := range slices.Clone(p.network.pipes) {
		if out.from == p {
			out.close()
		}
	}
}

// Listen is net.ListenConfig.Listen, for a fixed port on the process's own address.
func (p *Process) Listen(_ context.Context, _, address string) (net.Listener, error) {
	addr, err := netip.ParseAddrPort(address)
	p.network.mu.Lock()
	defer p.network.mu.Unlock()
	switch {
	case p.dead:
		err = errDead
	case err != nil || addr.Addr() != p.host:
		err = syscall.EADDRNOTAVAIL
	case p.listeners[addr.Port()] != nil:
		err = syscall.EADDRINUSE
	default:
		l := &listener{process: p, addr: addr}
		p.listeners[addr.Port()] = l
		return l, nil
	}
	return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(addr), Err: err}
}

// Dial is net.Dialer.DialContext. It waits for as long as the other host is out of reach.
func (p *Process) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	c, err := p.connect(ctx, addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(addr), Err: err}
	}
	return c, nil
}

func (p *Process) connect(ctx context.Context, addr netip.AddrPort) (*conn, error) {
	n := p.network
	defer context.AfterFunc(ctx, func() { wake(&n.changed) })()
	n.mu.Lock()
	defer n.mu.Unlock()
	for answered := time.Now().Add(n.delay() + n.delay()); ; {
		switch {
		case p.dead:
			return nil, errDead
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case time.Now().Before(answered):
			wait(&n.changed, answered)
			continue
		case !n.reaches(p.host, addr.Addr()):
			n.changed.Wait()
			continue
		}
		l := n.hosts[addr.Addr()].listeners[addr.Port()]
		if l == nil {
			return nil, os.NewSyscallError("connect", syscall.ECONNREFUSED)
		}
		p.dialed++
		local := netip.AddrPortFrom(p.host, firstEphemeralPort|p.dialed)
		out, in := n.newPipes(p, l.process)
		l.backlog = append(l.backlog, &conn{in: out, out: in, local: addr, remote: local})
		n.changed.Broadcast()
		return &conn{in: in, out: out, local: local, remote: addr}, nil
	}
}

type listener struct {
	process *Process
	addr    netip.AddrPort
	backlog []*conn
	closed  bool
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

// Accept hears nothing of the death of its process, which must still close it.
func (l *listener) Accept() (net.Conn, error) {
	n := l.process.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(l.backlog) == 0 && !l.closed {
		n.changed.Wait()
	}
	if l.closed {
		return nil, net.ErrClosed
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.process.network.change(func() {
		if l.closed {
			return
		}
		l.closed = true
		delete(l.process.listeners, l.addr.Port())
		for _, c := range l.backlog {
			c.out.close()
		}
	})
	return nil
}

// wait is cond.Wait that also ends at a time, unless that is zero.
func wait(cond *sync.Cond, until time.Time) {
	if !until.IsZero() {
		defer time.AfterFunc(time.Until(until), func() { wake(cond) }).Stop()
	}
	cond.Wait()
}

func wake(cond *sync.Cond) {
	cond.L.Lock()
	defer cond.L.Unlock()
	cond.Broadcast()
}
