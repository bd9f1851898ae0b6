package conformance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// patience bounds every wait. Only a failing test uses it up.
	patience = 30 * time.Second
	// pollInterval is the pause between two looks at a condition.
	pollInterval = 5 * time.Millisecond
	// maxResponseBytes keeps a garbled size from exhausting the test's memory.
	maxResponseBytes = 64 << 20
)

// A client is a test and its one connection to a broker.
type client struct {
	*testing.T
	node    *node
	conn    net.Conn
	lastID  int32
	limited bool // it has a quota, so replies may throttle
	pending []awaited
}

// awaited is a response that the broker still owes.
type awaited struct {
	correlationID int32
	response      kmsg.Response
}

func (n *node) connect(t *testing.T) *client {
	t.Helper()
	dialer := net.Dialer{Timeout: patience}
	conn, err := dialer.DialContext(t.Context(), "tcp", n.addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	c := &client{T: t, node: n, conn: conn}
	if n.greet != nil {
		n.greet(c)
	}
	return c
}

// another opens a second connection for the same test.
func (c *client) another() *client {
	c.Helper()
	return c.node.connect(c.T)
}

// run runs a subtest on a connection of its own.
func (c *client) run(name string, test func(c *client)) {
	c.Run(name, func(t *testing.T) { test(c.node.connect(t)) })
}

// eachVersion runs a subtest for every version of the API that the broker serves.
func (c *client) eachVersion(api kmsg.Key, test func(c *client, v int16)) {
	c.eachVersionFrom(api, 0, test)
}

// eachVersionFrom is eachVersion for behaviour that starts at the given version.
func (c *client) eachVersionFrom(api kmsg.Key, first int16, test func(c *client, v int16)) {
	versions := served()[api]
	for v := max(first, versions.oldest); v <= versions.newest; v++ {
		c.run(fmt.Sprintf("v%d", v), func(c *client) { test(c, v) })
	}
}

// frame encodes a request with its size and header.
func frame(version int16, req kmsg.Request, correlationID int32) []byte {
	req.SetVersion(version)
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("conformance")).AppendRequest(nil, req, correlationID)
}

// resized corrects the size of a frame that a test has cut or extended.
func resized(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func (c *client) write(b []byte) {
	c.Helper()
	if err := errors.Join(c.conn.SetWriteDeadline(time.Now().Add(patience)), second(c.conn.Write(b))); err != nil {
		c.Fatalf("write to the broker: %v", err)
	}
}

func second[T any](_ T, err error) error { return err }

// prepare returns a request's frame for the caller to write, and expects its response.
func (c *client) prepare(version int16, req kmsg.Request) []byte {
	c.lastID++
	b := frame(version, req, c.lastID)
	c.pending = append(c.pending, awaited{c.lastID, req.ResponseKind()})
	return b
}

// send writes a request whose response a later receive takes.
func (c *client) send(version int16, req kmsg.Request) {
	c.Helper()
	c.write(c.prepare(version, req))
}

func (c *client) readFrame() []byte {
	c.Helper()
	var size [4]byte
	if err := errors.Join(c.conn.SetReadDeadline(time.Now().Add(patience)), second(io.ReadFull(c.conn, size[:]))); err != nil {
		c.Fatalf("read a response: %v", err)
	}
	n := binary.BigEndian.Uint32(size[:])
	if n < 4 || n > maxResponseBytes {
		c.Fatalf("response has size %d", n)
	}
	b := make([]byte, n)
	if _, err := io.ReadFull(c.conn, b); err != nil {
		c.Fatalf("read a response of %d bytes: %v", n, err)
	}
	return b
}

// receive reads the response to the oldest unanswered request. It checks what
// holds for every response: its turn, its header, that it is the one encoding
// of its fields at its version, and that it does not throttle.
func receive[R kmsg.Response](c *client) R {
	c.Helper()
	next := c.pending[0]
	c.pending = c.pending[1:]
	resp, b := next.response, c.readFrame()
	if id := int32(binary.BigEndian.Uint32(b)); id != next.correlationID {
		c.Fatalf("response has correlation id %d, want %d", id, next.correlationID)
	}
	body := b[4:]
	if resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions {
		var ok bool
		if body, ok = bytes.CutPrefix(body, []byte{0}); !ok {
			c.Fatalf("%T lacks the empty tags of a flexible header", resp)
		}
	}
	if err := resp.ReadFrom(body); err != nil {
		c.Fatalf("decode %T v%d: %v", resp, resp.GetVersion(), err)
	}
	if again := resp.AppendTo(nil); !bytes.Equal(again, body) {
		c.Errorf("%T v%d is encoded as\n%.512x, want\n%.512x", resp, resp.GetVersion(), body, again)
	}
	if throttled, ok := resp.(kmsg.ThrottleResponse); ok && !c.limited {
		millis, _ := throttled.Throttle()
		equal(c, "throttle time", millis, 0)
	}
	return resp.(R)
}

// call sends a request and returns its response.
func call[R kmsg.Response](c *client, version int16, req kmsg.Request) R {
	c.Helper()
	c.send(version, req)
	return receive[R](c)
}

// expectClosed checks that the broker closes the connection without another byte.
func (c *client) expectClosed() {
	c.Helper()
	if err := c.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		c.Fatal(err)
	}
	switch n, err := c.conn.Read(make([]byte, 1)); {
	case n > 0:
		c.Error("the broker answered, want a closed connection")
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.Error("the connection is still open")
	}
}

// expectOpen checks that the broker still serves the connection and owes it nothing.
func (c *client) expectOpen() {
	c.Helper()
	equal(c, "ApiVersions error", c.apiVersions(0, apiVersionsRequest()).ErrorCode, none)
}

// expectSilence checks that the broker neither answers nor closes for a moment.
// Load cannot fail it, so it suits only a broker that will never do either.
func (c *client) expectSilence() {
	c.Helper()
	err := errors.Join(c.conn.SetReadDeadline(time.Now().Add(briefly)), second(c.conn.Read(make([]byte, 1))))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		c.Errorf("a read ended with %v, want silence", err)
	}
}
