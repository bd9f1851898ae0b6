// Package rpc carries calls over a stream between two nodes. Calls take effect in
// the order that they were made and are answered in any, so one that waits does not
// hold up the rest. A frame is a 4-byte call number and a message in JSON.
//
// It touches only the streams that it is given. A Client is safe for concurrent use.
package rpc

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
)

const (
	// Patience is how long a call may go unanswered before its stream counts as broken.
	Patience = 10 * time.Second
	// maxIdle is how long a caller keeps a stream that it has no use for.
	maxIdle = 10 * time.Minute

	numberLen = 4
)

var errClosed = errors.New("the stream was closed")

// stream lets any goroutine send.
type stream struct {
	conn    *peer.Conn
	sending iolock.Mutex
}

func (s *stream) send(number uint32, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.conn.Send(append(binary.BigEndian.AppendUint32(make([]byte, 0, numberLen+len(body)), number), body...))
}

func (s *stream) receive(patience time.Duration, message any) (number uint32, err error) {
	frame, err := s.conn.Receive(patience)
	if err != nil {
		return 0, err
	}
	if len(frame) < numberLen {
		return 0, fmt.Errorf("a frame of %d bytes is too short for a call", len(frame))
	}
	return binary.BigEndian.Uint32(frame), json.Unmarshal(frame[numberLen:], message)
}

// Client is the calling end of a stream.
type Client[Request, Response any] struct {
	stream
	// open is done, with the reason, once the stream is of no more use.
	open context.Context
	fail context.CancelCauseFunc

	mu      sync.Mutex
	calls   uint32
	waiting map[uint32]chan<- Response
}

// NewClient returns a Client, which gets no answers until it is Run.
func NewClient[Request, Response any](conn *peer.Conn) *Client[Request, Response] {
	c := &Client[Request, Response]{stream: stream{conn: conn}, waiting: make(map[uint32]chan<- Response)}
	c.open, c.fail = context.WithCancelCause(context.Background())
	return c
}

// Run hands out answers until the stream breaks, idles or ctx is done. It closes the stream.
func (c *Client[Request, Response]) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { c.close(errClosed) })()
	for {
		var response Response
		number, err := c.receive(maxIdle, &response)
		if err != nil {
			c.close(err)
			return
		}
		if answer := c.forget(number); answer != nil {
			answer <- response
		}
	}
}

func (c *Client[Request, Response]) close(reason error) {
	c.fail(reason)
	c.conn.Close()
}

// Call makes a call. After an error it may have taken effect, or may yet.
func (c *Client[Request, Response]) Call(ctx context.Context, request Request) (Response, error) {
	answer := make(chan Response, 1)
	number := c.expect(answer)
	defer c.forget(number)
	defer time.AfterFunc(Patience, func() { c.close(fmt.Errorf("no answer in %v", Patience)) }).Stop()
	if err := c.send(number, request); err != nil {
		c.close(err)
	}
	var none Response
	select {
	case response := <-answer:
		return response, nil
	case <-c.open.Done():
		return none, context.Cause(c.open)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (c *Client[Request, Response]) expect(answer chan<- Response) uint32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls++
	c.waiting[c.calls] = answer
	return c.calls
}

// forget returns where a call's answer was to go, or nil if nobody waits for it.
func (c *Client[Request, Response]) forget(number uint32) chan<- Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[number]
	delete(c.waiting, number)
	return answer
}
