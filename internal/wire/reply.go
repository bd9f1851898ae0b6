package wire

import (
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Payload is record data that stays on disk until a reply is sent.
type Payload interface {
	Len() int
	io.ReaderAt
	// SendTo writes all of the payload to w, with sendfile where it can.
	SendTo(w io.Writer) error
	// Release must be called exactly once, after the last use.
	Release()
}

// Splice places a payload before Replies.Bytes[At].
type Splice struct {
	At      int
	Payload Payload
}

// Replies is a run of whole response frames on their way to one client: bytes,
// with payloads spliced in. It owns the payloads. The zero value is empty.
type Replies struct {
	Bytes   []byte
	Splices []Splice // in order of At
}

// Len returns how many bytes are to be sent.
func (r *Replies) Len() int {
	n := len(r.Bytes)
	for _, s := range r.Splices {
		n += s.Payload.Len()
	}
	return n
}

// Reset releases the payloads and empties r, keeping its buffers.
func (r *Replies) Reset() {
	for _, s := range r.Splices {
		s.Payload.Release()
	}
	clear(r.Splices)
	r.Bytes, r.Splices = r.Bytes[:0], r.Splices[:0]
}

// Frame returns the frame that answers the request with the given correlation
// id, in the layout of the version that resp carries.
func Frame(correlationID int32, resp kmsg.Response) ([]byte, error) {
	// A client reads ApiVersions' header before it knows what the broker
	// speaks, so that header is never the flexible one.
	flexible := resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16()
	const typicalSize = 128
	e := beginFrame(make([]byte, 0, typicalSize), correlationID, flexible)
	if e.b = resp.AppendTo(e.b); e.b == nil {
		return nil, errors.New("the response has a field that is too long for its version")
	}
	return e.endFrame(0), nil
}
