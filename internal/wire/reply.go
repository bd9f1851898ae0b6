package wire

import (
	"encoding/binary"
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

// Append adds the frame that answers the request with the given correlation
// id, in the layout of the version that resp carries.
func (r *Replies) Append(correlationID int32, resp kmsg.Response) {
	// A client reads ApiVersions' header before it knows what the broker
	// speaks, so that header is never the flexible one.
	flexible := resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16()
	start := r.begin(correlationID, flexible)
	r.Bytes = resp.AppendTo(r.Bytes)
	r.end(start, 0)
}

// Reset releases the payloads and empties r, keeping its buffers.
func (r *Replies) Reset() {
	for _, s := range r.Splices {
		s.Payload.Release()
	}
	clear(r.Splices)
	r.Bytes, r.Splices = r.Bytes[:0], r.Splices[:0]
}

// begin starts a frame and returns its position, for end.
func (r *Replies) begin(correlationID int32, flexible bool) int {
	start := len(r.Bytes)
	r.Bytes = binary.BigEndian.AppendUint64(r.Bytes, uint64(uint32(correlationID)))
	if flexible {
		r.Bytes = append(r.Bytes, noTags)
	}
	return start
}

// end fills in the size of a frame that has spliced bytes of payloads in it.
func (r *Replies) end(start, spliced int) {
	binary.BigEndian.PutUint32(r.Bytes[start:], uint32(len(r.Bytes)-start-SizeLen+spliced))
}
