// Package clients keeps count of who is connected to a node, and of what each
// connection has asked and been told.
//
// It does no I/O. Everything in it is safe for concurrent use, and counting
// takes no lock that two connections share.
package clients

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/metrics"
)

// Conn is one client's connection. Its exported fields do not change once it is in a Registry.
type Conn struct {
	Listener string // its name
	Caller   auth.Caller
	Address  string // of the client's end
	Since    time.Time

	requests, received, sent atomic.Int64

	mu   sync.Mutex
	slow Facts
}

// Facts are what seldom changes about a connection.
type Facts struct {
	ClientID string
	// Software and its Version are empty unless the client has given them.
	Software, Version string
	// Errors counts the replies that had an error code anywhere in them.
	Errors    int64
	LastError metrics.Failure
}

// Traffic counts what has crossed a connection, without the overhead of TLS.
type Traffic struct{ Requests, Received, Sent int64 }

// Asked counts a request of some size.
func (c *Conn) Asked(size int) {
	c.requests.Add(1)
	c.received.Add(int64(size))
}

// Sent counts bytes of replies.
func (c *Conn) Sent(size int) { c.sent.Add(int64(size)) }

// Answered takes the first error code of a reply, or 0 if it has none.
func (c *Conn) Answered(outcome metrics.Failure) {
	if outcome.Code == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slow.Errors++
	c.slow.LastError = outcome
}

// SetClientID notes the id in the client's latest request.
func (c *Conn) SetClientID(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slow.ClientID = id
}

// SetSoftware notes the library that the client says it is.
func (c *Conn) SetSoftware(name, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.slow.Software, c.slow.Version = name, version
}

// Facts returns them as they are now.
func (c *Conn) Facts() Facts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slow
}

// Traffic returns the counts so far.
func (c *Conn) Traffic() Traffic {
	return Traffic{Requests: c.requests.Load(), Received: c.received.Load(), Sent: c.sent.Load()}
}

// Registry is a set of connections. The zero value is empty.
type Registry struct {
	mu    sync.Mutex
	conns map[*Conn]struct{}
}

// Add lists a connection.
func (r *Registry) Add(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conns == nil {
		r.conns = make(map[*Conn]struct{})
	}
	r.conns[c] = struct{}{}
}

// Remove takes a connection off the list, if it is there.
func (r *Registry) Remove(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, c)
}

// All returns the connections, in no order.
func (r *Registry) All() []*Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.conns))
}
