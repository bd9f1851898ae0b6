package certs

import (
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// recordSize is the most text that one record of TLS holds.
	recordSize = 16 << 10
	// gatherSize is the most text whose records go out in one system call.
	gatherSize = 128 << 10
	// maxGathering bounds the process's writes that do so, since each holds a buffer for as
	// long as its peer takes to read. The others send a record at a time.
	maxGathering = 128
)

var (
	gatherBuffers = sync.Pool{New: func() any { return new([gatherSize + recordSize]byte) }}
	gathering     atomic.Int32
)

// Conn is a TLS connection whose Close never waits. CloseWrite ends it politely.
// One goroutine may write to it while another reads.
type Conn struct {
	*tls.Conn
	socket gatherer
}

func newConn(socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *Conn {
	c := &Conn{socket: gatherer{Conn: socket}}
	c.Conn = side(&c.socket, config)
	return c
}

// Close closes the socket.
func (c *Conn) Close() error { return c.socket.Close() }

// Write spares the system call that package tls makes for each record.
func (c *Conn) Write(p []byte) (written int, err error) {
	if len(p) <= recordSize {
		return c.Conn.Write(p)
	}
	if gathering.Add(1) > maxGathering {
		gathering.Add(-1)
		return c.Conn.Write(p)
	}
	defer gathering.Add(-1)
	buf := gatherBuffers.Get().(*[gatherSize + recordSize]byte)
	defer gatherBuffers.Put(buf)
	for chunk := range slices.Chunk(p, gatherSize) {
		c.socket.gather(buf[:0])
		_, err := c.Conn.Write(chunk)
		if flushErr := c.socket.flush(); err == nil {
			err = flushErr
		}
		if err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// gatherer is the socket below TLS. It has a lock because a read may write, to answer
// an update of the keys.
type gatherer struct {
	net.Conn

	mu      sync.Mutex
	pending []byte // nil unless writes are gathered
	err     error  // of a flush, after which the stream has a gap
}

func (g *gatherer) gather(buf []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending = buf
}

func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.err != nil:
		return 0, g.err
	case g.pending == nil:
		return g.Conn.Write(p)
	}
	g.pending = append(g.pending, p...)
	return len(p), nil
}

func (g *gatherer) flush() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err == nil {
		_, g.err = g.Conn.Write(g.pending)
	}
	g.pending = nil
	return g.err
}
