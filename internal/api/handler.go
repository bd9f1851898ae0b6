package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// handler serves one API.
type handler struct {
	// serve makes the request take effect. A nil Reply is none, and an error
	// closes the connection.
	serve func(s *Service, r *Request, body []byte) (Reply, error)
	// overhead is the most memory that serve takes for a frame of some size.
	overhead func(size int) int
	// runsAhead is Admission.RunsAhead.
	runsAhead bool
}

// handle adapts a function from one kmsg message to another. It sets the
// response's version and throttle time.
func handle[Req kmsg.Request, Resp kmsg.Response](f func(*Service, *Request, Req) Resp) handler {
	return handleChecked(nil, f)
}

// handleChecked is handle for a request that can be malformed in ways that kmsg does
// not see. An error from check closes the connection.
func handleChecked[Req kmsg.Request, Resp kmsg.Response](check func(Req) error, f func(*Service, *Request, Req) Resp) handler {
	serve := func(s *Service, r *Request, body []byte) (Reply, error) {
		req, err := decode[Req](r.Version, body)
		if err == nil && check != nil {
			err = check(req)
		}
		if err != nil {
			return nil, err
		}
		resp := f(s, r, req)
		r.chargeTime()
		return encode(r, resp)
	}
	return handler{serve: serve, overhead: kmsgOverhead}
}

// kmsgOverhead allows for the worst case: kmsg believes any count that the rest
// of the frame could hold at one byte an element, and allocates a struct each.
func kmsgOverhead(size int) int { return 100 * size }

// decode reads a request with kmsg. Trailing bytes are ignored, as in Kafka.
func decode[Req kmsg.Request](version int16, body []byte) (Req, error) {
	var none Req // Key is a constant method, which a nil pointer can call
	req := private.RequestForKey(kmsg.Key(none.Key()))
	req.SetVersion(version)
	if req.ReadFrom(body) != nil { // kmsg's error speaks of a response
		return none, wire.ErrMalformed
	}
	return req.(Req), nil
}

// encode makes a Reply of resp. It cannot be left for later, since resp may
// share bytes with the request's frame.
func encode(r *Request, resp kmsg.Response) (Reply, error) {
	r.answered(wire.FirstErrorCode(resp))
	resp.SetVersion(r.Version)
	if throttled, ok := resp.(kmsg.SetThrottleResponse); ok {
		throttled.SetThrottle(r.throttleMillis())
	}
	frame, err := wire.Frame(r.correlationID, resp)
	if err != nil {
		return nil, err
	}
	return encoded(frame), nil
}

// encoded is a Reply that is a finished frame.
type encoded []byte

func (encoded) Ready() bool { return true }

func (e encoded) Size() int { return len(e) }

func (e encoded) AppendTo(_ context.Context, out *wire.Replies) {
	if len(out.Bytes) == 0 && len(e) > cap(out.Bytes) {
		out.Bytes = e // rather than grow a second buffer
		return
	}
	out.Bytes = append(out.Bytes, e...)
}
