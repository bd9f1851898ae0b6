package server

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth/certs"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

const (
	// strangersBudget is the memory for the large frames of all who have not logged in,
	// so that they cannot take that of those who have.
	strangersBudget = 16 << 20
	// loginOverhead is how many times its size a frame may take to decode.
	loginOverhead = 100
	// loginLogBurst is how many failed logins are logged in a minute.
	loginLogBurst = 100
)

// enter takes a new connection through its listener's gate, within the gate's time.
func (c *conn) enter(alive context.Context, l Listener) error {
	if l.Gate == nil {
		return nil
	}
	if !c.server.isOpen() {
		c.outdated = l.Gate.WatchTLS()
	}
	timeout := l.Gate.Timeout()
	timer := time.AfterFunc(timeout, c.out.abort)
	err := c.secure(l.Gate)
	if c.session = l.Gate.NewSession(); err == nil && c.session != nil {
		c.in.budget = &c.server.strangers
		if err = c.precedeLogin(alive); err == nil {
			err = c.logIn()
		}
		c.in.budget, c.client.Caller.Principal = &c.server.budget, c.session.Principal()
	}
	if !timer.Stop() {
		return fmt.Errorf("it has not authenticated within %v, which is connection.authentication.timeout.ms", timeout)
	}
	return err
}

// secure holds the TLS handshake, if there is to be one.
func (c *conn) secure(g *gate.Gate) error {
	socket, principal, err := g.Accept(c.reading, c.in.socket)
	if op, ok := errors.AsType[*net.OpError](err); errors.Is(err, io.EOF) || ok && op.Op == "read" || c.reading.Err() != nil {
		return errEnded // as a probe of the port does
	} else if err != nil {
		return err
	}
	c.in.socket, c.out.sender, c.client.Caller.Principal = socket, send.To(socket), principal
	return nil
}

// sayGoodbye ends TLS in good order. Some clients report an error if the socket just closes.
func (c *conn) sayGoodbye() {
	if secured, ok := c.in.socket.(*certs.Conn); ok {
		_ = secured.CloseWrite() // the client may be gone
	}
}

// precedeLogin answers ApiVersions until that succeeds or another request comes, and
// holds a client back until the node knows today's credentials.
func (c *conn) precedeLogin(alive context.Context) error {
	for {
		size, kind, err := c.announced()
		if err != nil {
			return err
		}
		if kind.Key != kmsg.ApiVersions.Int16() {
			return c.awaitCredentials(size)
		}
		if !c.server.awaitOpening(c.reading) {
			return errEnded
		}
		if answered, err := c.answerVersions(c.server.connect(alive, &c.client), kind, size); answered || err != nil {
			return err
		}
	}
}

func (c *conn) answerVersions(handler Handler, kind wire.Kind, size int) (answered bool, err error) {
	if _, err := handler.Admit(kind, size); err != nil {
		return false, err
	}
	defer c.in.release()
	frame, err := c.readLoginFrame()
	if err != nil {
		return false, err
	}
	reply, err := handler.Serve(frame)
	if err != nil || reply == nil {
		return false, err
	}
	var out wire.Replies
	reply.AppendTo(c.reading, &out)
	const codeAt = wire.SizeLen + 4 // after the correlation id, in every version
	_, err = c.out.sender.Write(out.Bytes)
	return len(out.Bytes) >= codeAt+2 && binary.BigEndian.Uint16(out.Bytes[codeAt:]) == 0, err
}

// awaitCredentials lets only another node go on before this one is open. A client could be
// told that a good password is wrong, and would give up.
func (c *conn) awaitCredentials(size int) error {
	if c.server.isOpen() {
		return nil
	}
	frame, err := c.peek(min(wire.SizeLen+size, inboxSize))
	if err != nil {
		return err
	}
	header, _, _ := wire.SplitRequest(frame[wire.SizeLen:], false)
	if c.early = header.ClientID == gate.NodeClientID; !c.early && !c.server.awaitOpening(c.reading) {
		return errEnded
	}
	return nil
}

// logIn holds a login to its end. No reply may be pending.
func (c *conn) logIn() error {
	for !c.session.Complete() {
		reply, err := c.stepLogin()
		if err != nil && !errors.Is(err, errEnded) {
			chans.Sleep(c.reading, c.session.FailureDelay()) // to slow down guessing
		}
		if _, sendErr := c.out.sender.Write(reply); err != nil || sendErr != nil {
			return cmp.Or(err, sendErr)
		}
	}
	return nil
}

func (c *conn) stepLogin() (reply []byte, err error) {
	if !c.session.Bare() {
		_, kind, err := c.announced()
		if err == nil {
			err = c.session.CheckKind(kind)
		}
		if err != nil {
			return nil, err
		}
	}
	defer c.in.release()
	frame, err := c.readLoginFrame()
	if err != nil {
		return nil, err
	}
	return c.session.Step(c.reading, frame)
}

// readLoginFrame returns the next frame, without its size. The caller calls c.in.release.
func (c *conn) readLoginFrame() ([]byte, error) {
	prefix, err := c.peek(wire.SizeLen)
	if err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(prefix))
	if limit := c.session.MaxFrame(); size > limit {
		return nil, fmt.Errorf("a frame of %d bytes before a login exceeds sasl.server.max.receive.size, which is %d", size, limit)
	}
	c.in.discard(wire.SizeLen)
	if size > inboxSize {
		return c.in.readLarge(size, loginOverhead*size)
	}
	frame, err := c.peek(size)
	c.in.discard(len(frame))
	return frame, err
}

// announcedInSession is announced for a client, which may first log in again.
func (c *conn) announcedInSession() (size int, kind wire.Kind, err error) {
	for {
		if size, kind, err = c.announced(); err != nil || c.session == nil {
			return size, kind, err
		}
		if err := c.session.Admit(kind); err != nil || c.session.Complete() {
			return size, kind, err
		}
		c.out.drain()
		if err := c.logIn(); err != nil {
			return 0, kind, err
		}
	}
}
