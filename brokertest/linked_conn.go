package brokertest

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

// linkedConn is a connection that is silent while its link is cut: reads get nothing,
// writes wait as if the buffer were full, and deadlines pass as usual. One goroutine
// at a time may read.
type linkedConn struct {
	net.Conn
	network *network
	link    func() link
	onClose func() // optional

	withheld []byte // read from the socket during a cut

	mu               sync.Mutex
	closed           bool
	reading, writing direction
}

// direction is the deadline of reads or of writes.
type direction struct {
	deadline time.Time
	changed  chan struct{} // nil unless somebody waits
}

func (d *direction) set(deadline time.Time) {
	d.deadline = deadline
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

func newLinkedConn(socket net.Conn, n *network, link func() link) *linkedConn {
	return &linkedConn{Conn: socket, network: n, link: link}
}

// Read looks at the link after reading, since a cut may begin while it waits.
func (c *linkedConn) Read(p []byte) (int, error) {
	if len(c.withheld) > 0 {
		if err := c.awaitLink(&c.reading); err != nil {
			return 0, err
		}
		n := copy(p, c.withheld)
		c.withheld = c.withheld[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if err := c.awaitLink(&c.reading); err != nil {
		c.withheld = slices.Clone(p[:n])
		return 0, err
	}
	return n, err
}

func (c *linkedConn) Write(p []byte) (int, error) {
	if err := c.awaitLink(&c.writing); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// awaitLink returns once the link is up, or with the error that ends the wait.
func (c *linkedConn) awaitLink(d *direction) error {
	for {
		healed := c.network.outage(c.link())
		if healed == nil {
			return nil
		}
		c.mu.Lock()
		if d.changed == nil {
			d.changed = make(chan struct{})
		}
		closed, now := c.closed, *d
		c.mu.Unlock()
		if closed {
			return net.ErrClosed
		}
		var expired <-chan time.Time
		if !now.deadline.IsZero() {
			expired = time.After(time.Until(now.deadline))
		}
		select {
		case <-healed:
		case <-now.changed:
		case <-expired:
			return os.ErrDeadlineExceeded
		}
	}
}

func (c *linkedConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *linkedConn) SetReadDeadline(t time.Time) error {
	return c.setDeadline(&c.reading, t, c.Conn.SetReadDeadline)
}

func (c *linkedConn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(&c.writing, t, c.Conn.SetWriteDeadline)
}

func (c *linkedConn) setDeadline(d *direction, t time.Time, onSocket func(time.Time) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	d.set(t)
	return onSocket(t)
}

// Close ends this side's reads and writes at once, though the socket has to stay open
// for as long as the link is cut.
func (c *linkedConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.closed = true
	if c.onClose != nil {
		c.onClose()
	}
	past := time.Unix(0, 1)
	c.reading.set(past)
	c.writing.set(past)
	err := c.network.closeOver(c.link(), c.Conn)
	_ = c.Conn.SetDeadline(past) // it fails if the socket is closed, which does as well
	return err
}
