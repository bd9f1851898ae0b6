package membership

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The pause before a call is repeated doubles from minCallPause to maxCallPause.
const (
	minCallPause = 2 * time.Millisecond
	maxCallPause = 100 * time.Millisecond
)

// op is something that a node can ask of the controller, on that node as on any
// other. Its name, and the JSON of its arguments and result, are part of the
// protocol between nodes.
//
// A call is repeated when its outcome is unknown, so deciding it twice must be harmless.
type op[Args, Result any] struct {
	name string
	// decide sees every earlier decision. If it returns an error, nothing changes.
	decide func(*office, Args) ([]metadata.Record, Result, error)
}

// question and answer are a call and its reply as they are sent.
type (
	question[Args any] struct {
		Op   string
		Args Args
	}
	answer[Result any] struct {
		Index   uint64 // of the log: the reply holds from there on
		Refusal reject.Portable
		Result  Result
	}
)

// errStopped has the code that clients take for "outcome unknown, try again".
var errStopped = reject.With(kerr.RequestTimedOut, "the node is stopping; the change may or may not have been made")

// call returns the controller's reply once this node has acted on all that the reply
// was based on. After an error that is not the controller's, the outcome is unknown.
func (o op[Args, Result]) call(ctx context.Context, m *Member, args Args) (none Result, err error) {
	body, err := json.Marshal(question[Args]{Op: o.name, Args: args})
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(m.alive, func() { cancel(errStopped) })()

	for wait := minCallPause; ctx.Err() == nil; wait = min(2*wait, maxCallPause) {
		reply := m.mesh.Call(ctx, body)
		if len(reply) == 0 {
			chans.Sleep(ctx, wait)
			continue
		}
		var a answer[Result]
		if err := json.Unmarshal(reply, &a); err != nil {
			return none, fmt.Errorf("the controller's reply to %s is malformed: %w", o.name, err)
		}
		refusal := a.Refusal.Unpack()
		if refusal != nil && m.joinedAt.Load() == 0 {
			return none, refusal // only members are sent the log, so it would never arrive
		}
		if err := m.feed.await(ctx, func(shown uint64) bool { return shown >= a.Index }); err != nil {
			return none, err
		}
		return a.Result, refusal
	}
	return none, context.Cause(ctx)
}

// handler is an op as the controller sees it, whatever its types.
type handler interface {
	// prepare returns nil for a call to another op.
	prepare(q question[json.RawMessage]) (*request, error)
}

func (o op[Args, Result]) prepare(q question[json.RawMessage]) (*request, error) {
	if q.Op != o.name {
		return nil, nil
	}
	var args Args
	if err := json.Unmarshal(q.Args, &args); err != nil {
		return nil, err
	}
	decide := func(office *office) ([]metadata.Record, any, error) { return o.decide(office, args) }
	return &request{decide: decide, done: make(chan struct{})}, nil
}

func prepare(call []byte) (*request, error) {
	var q question[json.RawMessage]
	if err := json.Unmarshal(call, &q); err != nil {
		return nil, err
	}
	for _, h := range handlers {
		if r, err := h.prepare(q); r != nil || err != nil {
			return r, err
		}
	}
	return nil, fmt.Errorf("%.40q is unknown to its release", q.Op)
}

// handle answers a call, or returns nothing to have it repeated.
func (m *Member) handle(ctx context.Context, call []byte) []byte {
	r, err := prepare(call)
	if err != nil {
		return encodeAnswer(0, nil, reject.With(kerr.UnsupportedVersion, "the controller cannot read the call: %v", err))
	}
	select {
	case m.requests <- r:
	case <-ctx.Done():
		return nil
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		return nil
	}
	if !r.holds {
		return nil
	}
	return encodeAnswer(r.index, r.result, r.refusal)
}

func encodeAnswer(index uint64, result any, refusal error) []byte {
	reply, err := json.Marshal(answer[any]{Index: index, Result: result, Refusal: reject.Pack(refusal)})
	if err != nil {
		panic(fmt.Sprintf("membership: a result of type %T cannot be sent: %v", result, err))
	}
	return reply
}
