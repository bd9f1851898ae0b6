package rpc

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/peer"
)

// maxPending is how many calls of one stream may wait for their answers. At that
// count, reading stops.
const maxPending = 4096

// Pending waits for the answer to a call that has taken effect. It has to return
// well within Patience, and when ctx is done.
type Pending[Response any] func(ctx context.Context) Response

// Serve answers calls until the stream breaks or ctx is done, and closes it. begin
// makes a call take effect, and is given one at a time. Once Serve has returned, no
// call of this stream takes effect.
func Serve[Request, Response any](ctx context.Context, conn *peer.Conn, begin func(Request) Pending[Response]) error {
	s := &stream{conn: conn}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(1 + maxPending)
	context.AfterFunc(ctx, conn.Close)
	calls.Go(func() error {
		for ctx.Err() == nil {
			var request Request
			number, err := s.receive(2*maxIdle, &request)
			if err != nil {
				return err
			}
			pending := begin(request)
			calls.Go(func() error { return s.send(number, pending(ctx)) })
		}
		return ctx.Err()
	})
	return calls.Wait()
}
