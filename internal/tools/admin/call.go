package admin

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// patience is how long a broker has to accept a connection, and then to answer.
	patience = 10 * time.Second
	// maxResponse keeps another protocol's greeting from being taken for a size.
	maxResponse = 64 << 20
	// correlationID can be fixed, since a connection carries one request.
	correlationID = 1
)

var (
	errHungUp    = errors.New("it closed the connection; check that this is a clients' listener of an Odradek broker, no older than this command")
	errMalformed = errors.New("its answer is not in Kafka's protocol; check the port")
)

// call sends a request of a version that is not flexible, on which the broker may
// work for some time. It does without kgo, which sends only what ApiVersions lists.
func call[Resp kmsg.Response](ctx context.Context, address string, req kmsg.Request, work time.Duration) (none Resp, _ error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return none, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, work+patience, fmt.Errorf("no answer within %v", work+patience))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	resp, err := exchange(conn, req)
	switch {
	case err == nil:
		return resp.(Resp), nil
	case ctx.Err() != nil:
		return none, context.Cause(ctx)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return none, errHungUp
	}
	return none, err
}

func exchange(conn io.ReadWriter, req kmsg.Request) (kmsg.Response, error) {
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("odradek"))
	if _, err := conn.Write(formatter.AppendRequest(nil, req, correlationID)); err != nil {
		return nil, err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	const idLen = 4
	if header.Size < idLen || header.Size > maxResponse || header.CorrelationID != correlationID {
		return nil, errMalformed
	}
	body := make([]byte, header.Size-idLen)
	if _, err := io.ReadFull(conn, body); err != nil {
		return nil, err
	}
	resp := req.ResponseKind()
	if resp.ReadFrom(body) != nil {
		return nil, errMalformed
	}
	return resp, nil
}
