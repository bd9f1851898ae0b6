package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
)

// handler answers the request whose body is given by appending to out. An
// error closes the connection.
type handler func(s *Service, r *Request, body []byte, out *wire.Replies) error

// handle adapts a function from one kmsg message to another. It sets the
// response's version and throttle time.
func handle[Req kmsg.Request, Resp kmsg.Response](f func(*Service, *Request, Req) Resp) handler {
	return func(s *Service, r *Request, body []byte, out *wire.Replies) error {
		req, err := decode[Req](r.Version, body)
		if err != nil {
			return err
		}
		resp := f(s, r, req)
		resp.SetVersion(r.Version)
		if throttled, ok := any(resp).(kmsg.SetThrottleResponse); ok {
			throttled.SetThrottle(r.throttleMillis())
		}
		out.Append(r.correlationID, resp)
		return nil
	}
}

// decode reads a request with kmsg. Trailing bytes are ignored, as in Kafka.
func decode[Req kmsg.Request](version int16, body []byte) (Req, error) {
	var none Req // Key is a constant method, which a nil pointer can call
	req := kmsg.RequestForKey(none.Key())
	req.SetVersion(version)
	if err := req.ReadFrom(body); err != nil {
		return none, fmt.Errorf("malformed request: %w", err)
	}
	return req.(Req), nil
}
