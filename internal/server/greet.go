package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/wire"
)

// greet tells by the first request who has connected. Another node is served here
// and now, since the quorum has to form before this one can open to clients.
func (c *conn) greet(alive context.Context, l Listener, leave func()) error {
	size, kind, err := c.announced()
	if err != nil {
		return err
	}
	if kind.Key != peer.Key {
		if c.early || !c.server.awaitOpening(c.reading) || c.outdated != nil && c.outdated() {
			return errEnded
		}
		c.handler = c.server.connect(alive, &c.client)
		c.server.clients.Add(&c.client)
		return nil
	}
	if wire.SizeLen+size > inboxSize {
		return fmt.Errorf("a node's greeting of %d bytes exceeds the limit of %d", size, inboxSize-wire.SizeLen)
	}
	frame, err := c.peek(wire.SizeLen + size)
	if err != nil {
		return err
	}
	leave()
	handle := func(ctx context.Context, call *peer.Call) { c.server.peers(ctx, l.Name, c.client.Caller, call) }
	return cmp.Or(peer.Answer(c.reading, c.in.socket, frame[wire.SizeLen:], handle), errEnded)
}

// hostOf returns the address of a socket's other end.
func hostOf(socket net.Conn) netip.Addr {
	tcp, _ := socket.RemoteAddr().(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}
