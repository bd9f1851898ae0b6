package peer

import (
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

const (
	// maxFrame bounds a frame. Its buffer grows as it arrives, so announcing a size
	// costs the receiver nothing.
	maxFrame = 1 << 30

	// minBuffer is what a quiet stream holds, in each direction.
	minBuffer = 16 << 10
	// shrinkAfter is how many frames in a row have to be small before a larger buffer
	// is let go. Those are small that fit minBuffer, or 1/smallShare of the buffer.
	shrinkAfter = 64
	smallShare  = 16
)

// Conn is a stream of frames, each a 4-byte size and a body. One goroutine at a
// time may receive, one may send, and any may close it.
type Conn struct {
	socket net.Conn

	in         []byte
	start, end int // in[start:end] is unread
	small      int // frames in a row that were small

	sender send.Sender
	out    []byte
}

func newConn(socket net.Conn) *Conn { return &Conn{socket: socket, sender: send.To(socket)} }

// Receive returns the body of the next frame, which is valid until the next call.
// It fails if no byte arrives for as long as patience.
func (c *Conn) Receive(patience time.Duration) ([]byte, error) { return c.receive(patience, maxFrame) }

func (c *Conn) receive(patience time.Duration, limit int) ([]byte, error) {
	if c.start == c.end {
		c.start, c.end = 0, 0
		if c.small >= shrinkAfter && len(c.in) > minBuffer {
			c.in = nil
		}
	}
	if err := c.fill(wire.SizeLen, patience); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(c.in[c.start:]))
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes exceeds the limit of %d", size, limit)
	}
	if err := c.fill(wire.SizeLen+size, patience); err != nil {
		return nil, err
	}
	if c.small++; wire.SizeLen+size > max(minBuffer, len(c.in)/smallShare) {
		c.small = 0
	}
	c.start += wire.SizeLen + size
	return c.in[c.start-size : c.start : c.start], nil
}

// fill reads until n bytes are unread.
func (c *Conn) fill(n int, patience time.Duration) error {
	for c.end-c.start < n {
		if c.end == len(c.in) {
			c.makeRoom(n)
		}
		if err := c.socket.SetReadDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		got, err := c.socket.Read(c.in[c.end:])
		if c.end += got; got == 0 && err != nil {
			return err
		}
	}
	return nil
}

// makeRoom moves the unread bytes to the front of the buffer, which it doubles if
// n bytes would not fit.
func (c *Conn) makeRoom(n int) {
	unread := c.in[c.start:c.end]
	if n > len(c.in) {
		c.in = make([]byte, max(2*len(c.in), minBuffer))
	}
	c.start, c.end = 0, copy(c.in, unread)
}

// Send sends one frame.
func (c *Conn) Send(body []byte) error {
	head := min(len(body), minBuffer-wire.SizeLen)
	c.out = append(binary.BigEndian.AppendUint32(c.out[:0], uint32(len(body))), body[:head]...)
	_, _ = c.sender.Write(c.out) // a failure stays, for the next write to return
	_, err := c.sender.Write(body[head:])
	return err
}

// SendFrames sends whole frames, each with its size in front. The caller releases
// their payloads.
func (c *Conn) SendFrames(frames *wire.Replies) error { return c.sender.Send(frames) }

// Close ends the stream, and any Receive or Send in progress. It may be repeated.
func (c *Conn) Close() { _ = c.socket.Close() }
