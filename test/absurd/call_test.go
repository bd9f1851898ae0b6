package absurd

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/test/sim"
)

const (
	clientID      = "absurd"
	correlationID = 7
	// smallestLimit is the least that any API allows a frame.
	smallestLimit = 128 << 10
)

var errClosed = errors.New("the connection was closed")

// call is one request, on a connection of its own.
type call struct {
	*draft
	number    int
	frame     []byte
	sent      time.Time
	stretched bool // the frame has a string that Kafka would not read

	resp kmsg.Response // nil if there is none
	err  error
}

func frameOf(req kmsg.Request, client string) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(client)).AppendRequest(nil, req, correlationID)
}

// stretch doubles each string that stands for an overlong one.
func (c *call) stretch() {
	compact := func(s string) []byte { return append(binary.AppendUvarint(nil, uint64(len(s)+1)), s...) }
	if c.stretched = c.req.IsFlexible() && bytes.Contains(c.frame, compact(overlong)); c.stretched {
		c.frame = bytes.ReplaceAll(c.frame, compact(overlong), compact(overlong+overlong))
		binary.BigEndian.PutUint32(c.frame, uint32(len(c.frame)-wire.SizeLen))
	}
}

// exchange sends the request and reads its reply.
func (c *call) exchange(from *sim.Process, to string) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := from.Dial(ctx, "tcp", to)
	if err != nil {
		return nil, hangUp(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(c.sent.Add(patience)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(c.frame); err != nil {
		return nil, hangUp(err)
	}
	if produce, ok := c.req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil, nil
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, hangUp(err)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil, hangUp(err)
	}
	resp := c.req.ResponseKind()
	return resp, decode(frame, resp)
}

func hangUp(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("no reply in %v", patience)
	}
	return fmt.Errorf("%w: %w", errClosed, err)
}

// decode reads a reply, which must need all of its bytes.
func decode(frame []byte, resp kmsg.Response) error {
	headerLen := 4
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		headerLen++ // a count of no tags
	}
	if len(frame) < headerLen || binary.BigEndian.Uint32(frame) != correlationID {
		return fmt.Errorf("the reply begins with %.8x", frame)
	}
	body := frame[headerLen:]
	if len(body) > 0 && resp.ReadFrom(body[:len(body)-1]) == nil {
		return fmt.Errorf("the reply has bytes to spare: %.200x", body)
	}
	if err := resp.ReadFrom(body); err != nil {
		return fmt.Errorf("the reply does not decode: %w", err)
	}
	return nil
}

// mayClose reports whether the request is too large or too old to be read, or one that Kafka takes for malformed.
func (c *call) mayClose() bool {
	if c.stretched || len(c.frame)-wire.SizeLen > smallestLimit {
		return true
	}
	switch req := c.req.(type) {
	case *kmsg.ProduceRequest:
		return req.Version < 3
	case *kmsg.DescribeACLsRequest, *kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest:
		return strings.Contains(fmt.Sprint(req), "UNKNOWN") // Kafka's parser refuses a kind that it does not know.
	}
	return false
}
