package mesh

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
)

const (
	// The pause between two dials of an address doubles from minRedial to maxRedial.
	minRedial = 5 * time.Millisecond
	maxRedial = 250 * time.Millisecond

	// SeedlessRedial is the longest pause while a voter with no seeds is down and its
	// name resolves. If that voter was wiped, only being dialled keeps it from founding
	// a second cluster, and it cannot wait long for that.
	SeedlessRedial = 15 * time.Millisecond
)

// wanted returns the addresses to dial. m.mu is held, here and in dialWanted.
func (m *Mesh) wanted() []string {
	var addresses []string
	for member := range m.view.Image.Members() {
		// The leader dials a learner only to learn whether it is gone.
		missing := m.view.Leads && len(m.peers[member.RaftID].links) == 0
		if member.RaftID != m.opts.RaftID && (member.Voter || missing) {
			addresses = append(addresses, member.Endpoint.Address())
		}
	}
	// The log may be too old to know today's voters.
	lost := !m.view.Leads && m.leader == nil
	for _, seed := range m.seeds {
		if lost || !seed.Tried() {
			addresses = append(addresses, seed.Address)
		}
	}
	if lost {
		addresses = append(addresses, m.hints...)
	}
	return addresses
}

func (m *Mesh) dialWanted() {
	for _, address := range m.wanted() {
		if m.dials[address] == nil && m.alive.Err() == nil {
			again := make(chan struct{}, 1)
			m.dials[address] = again
			m.running.Go(func() { m.keepDialling(address, again) })
		}
	}
}

func (m *Mesh) keepDialling(address string, again <-chan struct{}) {
	for pause := minRedial; ; pause = min(2*pause, maxRedial) {
		self, member, ok := m.beforeDial(address)
		if !ok {
			return
		}
		var other Identity
		conn, err := m.dial(address, member, self, &other)
		switch {
		case m.afterDial(address, member, other, err) && links(self, other):
			if m.runLink(m.alive, conn, other) {
				pause = minRedial
			}
		case err == nil:
			conn.Close()
		case member != nil && member.Seedless && !errors.As(err, new(*net.DNSError)):
			pause = min(pause, SeedlessRedial)
		}
		chans.SleepOr(m.alive, pause, again)
	}
}

var errProbed = errors.New("it listens, but not for the quorum")

func (m *Mesh) dial(address string, expected *metadata.Member, self Identity, other *Identity) (*peer.Conn, error) {
	if m.opts.Listener == "" || expected == nil || expected.Endpoint.Listener == m.opts.Listener {
		return peer.Dial(m.alive, m.opts.Dial, address, peer.Quorum, self, other)
	}
	ctx, cancel := context.WithTimeout(m.alive, m.opts.Session)
	defer cancel()
	socket, err := m.opts.Probe(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return nil, errors.Join(errProbed, socket.Close())
}

// beforeDial returns the greeting to send and the member that should answer, if
// any, or else ends the dialling of an address that is no longer wanted.
func (m *Mesh) beforeDial(address string) (self Identity, expected *metadata.Member, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.alive.Err() != nil || !slices.Contains(m.wanted(), address) {
		delete(m.dials, address)
		return self, nil, false
	}
	for member := range m.view.Image.Members() {
		if member.RaftID != m.opts.RaftID && member.Endpoint.Address() == address {
			expected = member
		}
	}
	self = m.identity()
	if expected != nil {
		self.Expects = address
	}
	return self, expected, true
}

// afterDial takes note of a dial's outcome, and reports whether it may be a link.
func (m *Mesh) afterDial(address string, expected *metadata.Member, other Identity, err error) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		err = m.meet(other)
	}
	i := slices.IndexFunc(m.seeds, func(s Seed) bool { return s.Address == address })
	news := i >= 0
	if news {
		if m.seeds[i] = (Seed{Address: address, Err: err}); err == nil {
			m.seeds[i].Answer = &other
		}
	}
	if expected != nil && (peer.IsDown(err) || err == nil && other.RaftID != expected.RaftID) {
		// With a link still up, it is the address that is wrong.
		if p := m.peers[expected.RaftID]; p != nil && len(p.links) == 0 && !p.gone {
			p.gone, news = true, true
		}
	}
	if news {
		chans.Signal(m.news)
	}
	m.dialWanted()
	return err == nil
}
