// Package traffic is the benchmark's Kafka client. It shares the cores with the
// broker that it measures, so it does as little as a client can: it encodes a
// produce or commit request once, and afterwards changes only its sequence
// numbers, checksums and offsets. It checks every reply, so that no failure is
// counted as speed. Only a Transactor is a real client, franz-go.
//
// It speaks the request versions of the Java client 4.4, and leaves routing to
// its caller. No type is safe for concurrent use; give each goroutine its own Conn.
package traffic

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// ReplyTimeout is far above any healthy wait; it keeps a hung broker from hanging the run.
	ReplyTimeout = 3 * time.Minute
	// brokerTimeoutMillis is the time that requests allow the broker.
	brokerTimeoutMillis = 120_000
	// maxReplyBytes is above the largest fetch that a Consumer asks for.
	maxReplyBytes = 64 << 20

	// correlationAt is the place of the correlation id in a request's frame.
	correlationAt = 8
)

var errConnection = errors.New("connection failed")

// Transient reports whether a real client would try again after err.
func Transient(err error) bool {
	return errors.Is(err, errConnection) || kerr.IsRetriable(err)
}

// Conn is a connection that is dialled when first used, and again after Close
// or a failure.
type Conn struct {
	ctx  context.Context
	addr string
	pass Pass

	socket  net.Conn // nil while closed
	reader  *bufio.Reader
	unwatch func() bool

	sent, received uint32 // counts of frames, which serve as correlation ids
	reply          []byte
}

// NewConn returns a connection to addr whose calls fail once ctx ends.
func NewConn(ctx context.Context, addr string) *Conn {
	return &Conn{ctx: ctx, addr: addr}
}

// Close drops the socket and any replies that are still due on it.
func (c *Conn) Close() {
	if c.socket != nil {
		c.unwatch()
		_ = c.socket.Close() // nothing that matters is unsent
		c.socket, c.received = nil, c.sent
	}
}

// Redirect closes the connection, whose next use dials addr.
func (c *Conn) Redirect(addr string) {
	c.Close()
	c.addr = addr
}

func (c *Conn) dial() error {
	socket, err := new(net.Dialer).DialContext(c.ctx, "tcp", c.addr)
	if err != nil {
		return err
	}
	c.unwatch = context.AfterFunc(c.ctx, func() { _ = socket.Close() })
	if c.socket, err = c.secure(socket); err != nil {
		return err
	}
	c.reader = bufio.NewReader(c.socket)
	return c.logIn()
}

func (c *Conn) broken(err error) error {
	c.Close()
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return fmt.Errorf("%w: %w", errConnection, err)
}

func (c *Conn) inFlight() int { return int(c.sent - c.received) }

// send stamps a frame with its correlation id and writes it. Real clients make
// one write for each request, so frames are never joined.
func (c *Conn) send(frame []byte) error {
	if c.socket == nil {
		if err := c.dial(); err != nil {
			return c.broken(err)
		}
	}
	binary.BigEndian.PutUint32(frame[correlationAt:], c.sent)
	c.sent++
	if err := c.socket.SetDeadline(time.Now().Add(ReplyTimeout)); err != nil {
		return c.broken(err)
	}
	if _, err := c.socket.Write(frame); err != nil {
		return c.broken(err)
	}
	return nil
}

// receive decodes the oldest reply that is due. Its byte fields are valid until the next call.
func (c *Conn) receive(resp kmsg.Response) error {
	prefix, err := c.reader.Peek(4)
	if err != nil {
		return c.broken(err)
	}
	size := int(binary.BigEndian.Uint32(prefix))
	headerBytes := 4
	if resp.IsFlexible() {
		headerBytes++ // a count of no tags
	}
	if size < headerBytes || size > maxReplyBytes {
		return fmt.Errorf("the broker sent a reply of %d bytes", size)
	}
	c.reply = slices.Grow(c.reply[:0], 4+size)[:4+size]
	if _, err := io.ReadFull(c.reader, c.reply); err != nil {
		return c.broken(err)
	}
	if got := binary.BigEndian.Uint32(c.reply[4:]); got != c.received {
		return fmt.Errorf("the broker answered request %d when %d was due", got, c.received)
	}
	c.received++
	return resp.ReadFrom(c.reply[4+headerBytes:])
}

func encode(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, req, 0)
}

// call sends one request and waits for its reply, which is of type R.
func call[R kmsg.Response](c *Conn, req kmsg.Request) (R, error) {
	resp := req.ResponseKind().(R)
	if err := c.send(encode(req)); err != nil {
		return resp, err
	}
	return resp, c.receive(resp)
}
