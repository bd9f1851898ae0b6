// Package peer opens streams between nodes. A stream begins as a request in
// Kafka's framing, with a private API key and a version, so it needs no port of
// its own and passes whatever guards the listener. After the response, either
// end may send frames at any time.
//
// It touches only the sockets that it dials or is given, and starts no goroutine.
package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/wire"
)

// Key is the API key of the request that opens a stream. It is far above Kafka's.
const Key = 32000

// The versions of all that nodes say to each other, of which this build speaks a
// range. A stream has the newest that both of its ends speak.
const (
	oldestVersion = 1
	newestVersion = 1
)

const (
	// openTimeout bounds connecting and the first exchange.
	openTimeout = 3 * time.Second
	// maxGreeting bounds either message of that exchange.
	maxGreeting = 64 << 10
)

// Purpose says what a stream is for, and so what its frames mean.
type Purpose string

const (
	// Quorum carries Raft, signs of life, and calls to the controller.
	Quorum Purpose = "quorum"
	// Replication carries the partitions that one node follows on another.
	Replication Purpose = "replication"
	// Repair carries the batches that one replica needs of another, in place of damaged ones.
	Repair Purpose = "repair"
	// Transactions carries markers, and questions to the coordinators of transactions.
	Transactions Purpose = "transactions"
	// Ends carries where the partitions end that a broker leads, for the lag of another's groups.
	Ends Purpose = "ends"
)

// DialFunc connects, as net.Dialer.DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// request and response are the bodies of the first exchange, in JSON so that a
// release can add to them.
type (
	request struct {
		Purpose       Purpose
		OldestVersion int16 // the newest is in the header
		Hello         json.RawMessage
	}
	response struct {
		Version int16
		Refusal string          `json:",omitempty"`
		Welcome json.RawMessage `json:",omitempty"`
	}
)

// IsDown reports whether Dial failed because nothing listens at the address, which
// proves, as silence does not, that the node is not running.
func IsDown(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// Dial opens a stream. It sends hello, and fills in welcome unless that is nil.
// The address is resolved anew each time. ctx bounds only the opening.
func Dial(ctx context.Context, dial DialFunc, address string, purpose Purpose, hello, welcome any) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := newConn(socket)
	keep := context.AfterFunc(ctx, c.Close)
	err = c.open(purpose, hello, welcome)
	if !keep() {
		err = fmt.Errorf("no answer: %w", ctx.Err())
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("greet %s: %w", address, err)
	}
	return c, nil
}

func (c *Conn) open(purpose Purpose, hello, welcome any) error {
	raw, err := json.Marshal(hello)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request{Purpose: purpose, OldestVersion: oldestVersion, Hello: raw})
	if err != nil {
		return err
	}
	header := kbin.AppendInt16(kbin.AppendInt16(nil, Key), newestVersion)
	header = kbin.AppendNullableString(kbin.AppendInt32(header, 0), nil)
	if err := c.Send(append(header, body...)); err != nil {
		return err
	}

	const correlationLen = 4
	var resp response
	frame, err := c.receive(openTimeout, maxGreeting)
	if err == nil {
		err = json.Unmarshal(frame[min(len(frame), correlationLen):], &resp)
	}
	switch {
	case err != nil:
		return fmt.Errorf("is that an Odradek node, with the same security protocol? %w", err)
	case resp.Refusal != "":
		return fmt.Errorf("the other node refuses: %s", resp.Refusal)
	case resp.Version < oldestVersion || resp.Version > newestVersion:
		return fmt.Errorf("the other node chose protocol version %d, which was not offered", resp.Version)
	case welcome == nil:
		return nil
	}
	return json.Unmarshal(resp.Welcome, welcome)
}

// Handler serves a Call: it refuses it, or accepts it and returns when the stream
// is of no more use. The stream is closed then, or once ctx is done.
type Handler func(ctx context.Context, call *Call)

// Call is another node's request for a stream.
type Call struct {
	Purpose Purpose

	conn    *Conn
	header  wire.Header
	request request
}

// Answer has handle serve a socket whose first request, given without its size,
// has Key. It fails only if that request is malformed or of a version unknown here.
func Answer(ctx context.Context, socket net.Conn, frame []byte, handle Handler) error {
	c := &Call{conn: newConn(socket)}
	defer c.conn.Close()
	defer context.AfterFunc(ctx, c.conn.Close)()

	header, body, err := wire.SplitRequest(frame, false)
	if err == nil {
		err = json.Unmarshal(body, &c.request)
	}
	if err != nil {
		return fmt.Errorf("a node's greeting is malformed: %w", err)
	}
	c.Purpose, c.header = c.request.Purpose, header
	if header.Version < oldestVersion || c.request.OldestVersion > newestVersion {
		err := fmt.Errorf("one node speaks protocol versions %d to %d and the other %d to %d: upgrade through a release in between",
			c.request.OldestVersion, header.Version, oldestVersion, newestVersion)
		c.Refuse(err)
		return err
	}
	handle(ctx, c)
	return nil
}

// Hello decodes what the caller says of itself.
func (c *Call) Hello(v any) error { return json.Unmarshal(c.request.Hello, v) }

// Accept opens the stream, and sends welcome to the caller.
func (c *Call) Accept(welcome any) (*Conn, error) {
	raw, err := json.Marshal(welcome)
	if err != nil {
		return nil, err
	}
	return c.conn, c.respond(response{Version: min(c.header.Version, newestVersion), Welcome: raw})
}

// Refuse tells the caller why there is to be no stream, if it is still listening.
func (c *Call) Refuse(reason error) { _ = c.respond(response{Refusal: reason.Error()}) }

func (c *Call) respond(resp response) error {
	body, err := json.Marshal(resp)
	if err != nil {
		return err
	}
	return c.conn.Send(append(kbin.AppendInt32(nil, c.header.CorrelationID), body...))
}

// Serve is Answer for a socket that nothing has been read from.
func Serve(ctx context.Context, socket net.Conn, handle Handler) error {
	frame, err := newConn(socket).receive(openTimeout, maxGreeting)
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	return Answer(ctx, socket, frame, handle)
}
