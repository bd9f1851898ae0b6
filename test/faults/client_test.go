package faults

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// pipeListener is a socket that a synctest bubble can wait on.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipeListener() *pipeListener {
	return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) listen(context.Context, string, string) (net.Listener, error) { return l, nil }

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9092} }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) dial() (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// refuse is the network of a node that has no other to talk to.
func refuse(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }

// replyTimeout is on the bubble's clock, and longer than any timeout of a request.
const replyTimeout = 5 * time.Minute

// errStuck is never excused by a fault: a node answers or hangs up.
var errStuck = errors.New("the node neither answered nor closed the connection")

// call makes one request, once. A client library would hide the very failures
// that the workload has to account for.
func call[Response kmsg.Response](conn net.Conn, version int16, req kmsg.Request) (Response, error) {
	req.SetVersion(version)
	resp := req.ResponseKind().(Response)
	stuck := time.AfterFunc(replyTimeout, func() { conn.Close() })
	body, err := exchange(conn, req)
	if !stuck.Stop() {
		return resp, errStuck
	}
	if err != nil || body == nil {
		return resp, err
	}
	return resp, resp.ReadFrom(body)
}

// exchange returns the body of the reply, or nil for a request that has none.
func exchange(conn net.Conn, req kmsg.Request) ([]byte, error) {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)); err != nil {
		return nil, err
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil, nil
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil, err
	}
	const correlationID, noTags = 4, 1
	if req.IsFlexible() {
		return frame[correlationID+noTags:], nil
	}
	return frame[correlationID:], nil
}
