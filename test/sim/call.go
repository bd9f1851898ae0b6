package sim

import (
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Call makes one request, once: a client library would hide the very failures that
// a fault test has to account for. With no answer within patience, the error is
// os.ErrDeadlineExceeded. The response is never nil.
func Call[Response kmsg.Response](conn net.Conn, patience time.Duration, version int16, req kmsg.Request) (Response, error) {
	req.SetVersion(version)
	resp := req.ResponseKind().(Response)
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return resp, err
	}
	body, err := exchange(conn, req)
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
