package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/replica"
)

// Reply is the answer to one request. An operation sends it, or parks it by
// keeping it in the state for a later operation to send. The client gets it only
// once everything that the shard had written by then is committed, so it never
// learns of a state that a crash could undo.
//
// Send, Fail and Sent are for operations; Ready and Wait are for the one
// goroutine that made the request. The zero Reply is unsent.
type Reply[R any] struct {
	value R
	delivery
}

// Send answers with value, which must share nothing with the state that may
// change. Only the first answer to a request counts.
func (r *Reply[R]) Send(op *Op, value R) {
	if !r.sent {
		r.value, r.sent = value, true
		op.replies = append(op.replies, &r.delivery)
	}
}

// Fail is Send for an error.
func (r *Reply[R]) Fail(op *Op, err error) {
	if !r.sent {
		r.err, r.sent = err, true
		op.replies = append(op.replies, &r.delivery)
	}
}

// Sent reports whether the request has been answered.
func (r *Reply[R]) Sent() bool { return r.sent }

// Refused returns a Reply that has failed without reaching a shard.
func Refused[R any](err error) *Reply[R] {
	return &Reply[R]{delivery: delivery{err: err, sent: true, released: true}}
}

// Ready reports whether Wait would return at once with the operation's answer.
func (r *Reply[R]) Ready() bool {
	if r.parked != nil {
		select {
		case <-r.parked:
		default:
			return false
		}
	}
	return r.released && r.commit.Done()
}

// Wait returns the answer once it is committed. Besides the operation's own
// errors it returns NOT_COORDINATOR if the shard or ctx ends first, and
// COORDINATOR_NOT_AVAILABLE if the commit takes too long.
func (r *Reply[R]) Wait(ctx context.Context) (R, error) {
	if err := r.wait(ctx); err != nil {
		var none R
		return none, err
	}
	return r.value, nil
}

// delivery is the part of a Reply that does not depend on its type. The shard
// writes it under its lock until it is released. The requester reads it after
// that: when its own operation has returned, or when parked is closed.
type delivery struct {
	err  error
	sent bool

	released bool
	commit   replica.Commit
	deadline time.Time

	// Both are nil unless the reply was still unreleased after its own operation.
	parked   chan struct{}
	unloaded <-chan struct{}
}

// release lets the reply go out when commit is done.
func (d *delivery) release(commit replica.Commit, deadline time.Time) {
	d.released, d.commit, d.deadline = true, commit, deadline
	if d.parked != nil {
		close(d.parked)
	}
}

func (d *delivery) wait(ctx context.Context) error {
	if d.parked != nil {
		select {
		case <-d.parked:
		case <-d.unloaded:
		case <-ctx.Done():
		}
		select {
		case <-d.parked:
		default:
			return kerr.NotCoordinator
		}
	}
	if err := d.commit.WaitUntil(ctx, d.deadline); err != nil {
		return forClient(err)
	}
	return d.err
}

// forClient puts the failure of a commit in terms that make a client look for
// the coordinator and try again.
func forClient(err error) error {
	if errors.Is(err, kerr.RequestTimedOut) {
		return kerr.CoordinatorNotAvailable
	}
	return kerr.NotCoordinator
}
