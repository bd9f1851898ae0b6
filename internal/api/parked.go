package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/wire"
)

// parkedSize is roughly what a parked request holds outside its coordinator.
const parkedSize = 512

// handleParked is handle for a request that may wait for other clients, and so
// must not hold its frame meanwhile. f makes its Reply with park.
func handleParked[Req kmsg.Request](f func(*Service, *Request, Req) Reply) handler {
	serve := func(s *Service, r *Request, body []byte) (Reply, error) {
		req, err := decode[Req](r.Version, body)
		if err != nil {
			return nil, err
		}
		return f(s, r, req), nil
	}
	return handler{serve: serve, overhead: kmsgOverhead}
}

// park makes a Reply that waits for a coordinator's, like a long poll. shape turns
// the answer or the error into a response. It runs after the handler has returned,
// so it may use neither r nor the byte slices of the request.
func park[R any](r *Request, answer *coordinator.Reply[R], shape func(R, error) kmsg.Response) Reply {
	r.chargeTime()
	return &parked[R]{request: *r, answer: answer, shape: shape}
}

type parked[R any] struct {
	request Request
	answer  *coordinator.Reply[R]
	shape   func(R, error) kmsg.Response
}

func (p *parked[R]) Ready() bool { return p.answer.Ready() }

func (p *parked[R]) Size() int { return parkedSize }

func (p *parked[R]) AppendTo(ctx context.Context, out *wire.Replies) {
	reply, err := encode(&p.request, p.shape(p.answer.Wait(ctx)))
	if err != nil { // too large for a frame, which a bare error never is
		var none R
		reply, _ = encode(&p.request, p.shape(none, kerr.UnknownServerError))
	}
	reply.AppendTo(ctx, out)
}
