package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

// hangUpWatchAfter is how long a long poll waits before a goroutine is spent on
// noticing that its client has left. Most polls are shorter.
const hangUpWatchAfter = time.Second

// errEnded ends a connection for a reason not worth a log line: the client
// left or fell idle, or the server is closing.
var errEnded = send.ErrBroken

// conn is one connection, as its reading goroutine sees it.
type conn struct {
	server  *Server
	handler Handler // nil until the first request shows that this is a client
	client  clients.Conn
	session *gate.Session // nil without SASL
	early   bool          // it logged in before the node knew today's credentials
	// outdated is nil unless the connection came before the node was open. It reports
	// whether the settings that judged its handshake have been replaced.
	outdated func() bool

	in  inbox
	out outbox

	// reading is done once no further request will be read.
	reading     context.Context
	stopReading context.CancelFunc
}

// serve runs a connection to its end, and calls leave once it is not or no longer a client's.
func (s *Server) serve(socket net.Conn, l Listener, leave func()) {
	s.tune(socket)
	alive, abort := context.WithCancel(s.alive)
	defer abort()
	closeSocket := func() { _ = socket.Close() }
	defer closeSocket()
	defer leave() // first, so that a client who sees the end finds the room free
	defer context.AfterFunc(alive, closeSocket)()

	c := &conn{server: s, client: clients.Conn{
		Listener: l.Name, Caller: auth.Caller{Principal: auth.Anonymous, Host: hostOf(socket)}, Address: socket.RemoteAddr().String(), Since: time.Now(),
	}}
	defer s.clients.Remove(&c.client)
	c.reading, c.stopReading = context.WithCancel(s.accepting)
	defer c.stopReading()
	defer context.AfterFunc(alive, c.stopReading)()
	c.in = inbox{server: s, budget: &s.budget, socket: socket, ctx: c.reading}
	defer context.AfterFunc(c.reading, func() { interrupt(socket) })()
	c.out.init(alive, abort, s, socket, &c.client)

	err := c.enter(alive, l)
	if err != nil && !errors.Is(err, errEnded) {
		s.logins.Warn("turned a client away", "listener", l.Name, "client", c.client.Address, "reason", err)
		err = errEnded
	}
	if err == nil {
		err = c.greet(alive, l, leave)
	}
	for err == nil {
		err = c.serveNext()
	}
	// The requests before a bad one are still answered.
	c.out.drain()
	c.sayGoodbye()
	if errors.Is(err, errEnded) {
		err = c.out.err
	}
	if err != nil && !errors.Is(err, errEnded) {
		s.log.Warn("closed a connection", "listener", l.Name, "client", c.client.Address, "reason", err)
	}
	c.logEnd()
}

// logEnd leaves a trace of a connection that may have been too brief for any listing.
func (c *conn) logEnd() {
	if client, log := &c.client, c.server.log; c.handler != nil && log.Enabled(c.reading, slog.LevelDebug) {
		facts, traffic := client.Facts(), client.Traffic()
		log.Debug("a client left", "listener", client.Listener, "client", client.Address, "principal", client.Caller.Principal,
			"client_id", facts.ClientID, "software", facts.Software, "requests", traffic.Requests, "errors", facts.Errors)
	}
}

// serveNext reads one request, serves it and sees to its reply.
func (c *conn) serveNext() error {
	if c.reading.Err() != nil {
		return errEnded
	}
	size, admission, err := c.admit()
	if err != nil {
		return err
	}
	if admission.Pause > 0 && !c.pause(admission.Pause) {
		return errEnded
	}
	if !admission.RunsAhead {
		c.out.drain()
	}
	reply, err := c.readAndServe(size, admission)
	switch {
	case err != nil || reply == nil:
	case admission.RunsAhead || reply.Ready():
		c.out.add(reply)
	default:
		c.longPoll(reply)
	}
	return err
}

// pause reads nothing for d, and reports whether the connection is to go on. As in
// Kafka it is idle meanwhile, which bounds the stay of a client that has long left.
func (c *conn) pause(d time.Duration) bool {
	c.out.flush()
	idle := c.server.settings.ConnectionsMaxIdle
	if idle > 0 && d > idle {
		chans.Sleep(c.reading, idle)
		return false
	}
	return chans.Sleep(c.reading, d)
}

// announced returns what the first bytes of the next request say of it.
func (c *conn) announced() (size int, kind wire.Kind, err error) {
	prefix, err := c.peek(wire.SizeLen)
	if err != nil {
		return 0, kind, err
	}
	size, err = wire.FrameSize(prefix, c.server.settings.SocketRequestMaxBytes)
	if err != nil {
		return 0, kind, err
	}
	prefix, err = c.peek(wire.SizeLen + wire.KindLen)
	if err != nil {
		return 0, kind, err
	}
	return size, wire.KindOf(prefix[wire.SizeLen:]), nil
}

// admit judges the next request before any memory is spent on it.
func (c *conn) admit() (size int, admission api.Admission, err error) {
	size, kind, err := c.announcedInSession()
	if err == nil {
		admission, err = c.handler.Admit(kind, size)
	}
	return size, admission, err
}

// readAndServe holds the request's memory for as long as it takes to read and
// serve it. Nothing in that time waits for the client to read, or for a reply.
func (c *conn) readAndServe(size int, admission api.Admission) (api.Reply, error) {
	if wire.SizeLen+size <= inboxSize {
		frame, err := c.peek(wire.SizeLen + size)
		if err != nil {
			return nil, err
		}
		c.in.discard(len(frame))
		return c.handler.Serve(frame[wire.SizeLen:])
	}
	c.out.flush()
	c.in.discard(wire.SizeLen)
	defer c.in.release()
	frame, err := c.in.readLarge(size, admission.Overhead)
	if err != nil {
		return nil, err
	}
	return c.handler.Serve(frame)
}

// peek returns the next n bytes. Replies gather only while requests are at
// hand: they go out before the client is waited for.
func (c *conn) peek(n int) ([]byte, error) {
	if c.in.buffered() < n {
		c.out.flush()
		if err := c.in.fill(n); err != nil {
			return nil, err
		}
	}
	return c.in.peek(n), nil
}

// longPoll waits for a reply on this goroutine, so that the event that ends the
// wait is one wake-up away from the write. The wait is cut short if the client
// hangs up, which would otherwise leave its socket open until the poll is over.
func (c *conn) longPoll(reply api.Reply) {
	watched := make(chan struct{})
	poll, endPoll := context.WithCancel(context.Background())
	watch := time.AfterFunc(hangUpWatchAfter, func() {
		defer close(watched)
		if c.in.hungUp(poll) {
			c.stopReading()
		}
	})
	c.out.await(c.reading, reply)
	c.out.flush()
	endPoll()
	if !watch.Stop() {
		interrupt(c.in.socket)
		<-watched
	}
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }
