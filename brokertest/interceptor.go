package brokertest

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/send"
)

// errHangUp closes a connection without a warning in the node's log.
var errHangUp = send.ErrBroken

// interceptor applies the cluster's faults to one client's connection, on the
// goroutine that reads it.
type interceptor struct {
	faults             *faults
	node               *node.Node
	next               server.Handler
	connected, running context.Context

	candidates []*Fault // for the request that was admitted last
	missed     []*Fault // those that the connection's fetch session is known not to match
}

func (i *interceptor) Admit(kind wire.Kind, size int) (api.Admission, error) {
	admission, err := i.next.Admit(kind, size)
	if i.candidates = i.faults.covering(kmsg.Key(kind.Key)); len(i.candidates) > 0 {
		admission.RunsAhead = false // so that earlier replies are out before a fault strikes
	}
	return admission, err
}

func (i *interceptor) Serve(frame []byte) (api.Reply, error) {
	if len(i.candidates) == 0 {
		return i.next.Serve(frame)
	}
	header, req := decode(frame)
	if req == nil {
		return i.next.Serve(frame)
	}
	candidates := slices.DeleteFunc(i.candidates, func(f *Fault) bool {
		return f.match.ClientID != "" && f.match.ClientID != header.ClientID
	})
	named := subjectsOf(req, i.node.Image())
	matching := slices.DeleteFunc(slices.Clone(candidates), func(f *Fault) bool { return !named.match(f.match) })

	if fetch, ok := req.(*kmsg.FetchRequest); ok && i.needsFullFetch(fetch, candidates, matching) {
		return answer(header, &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code})
	}
	switch f := i.faults.claim(matching); {
	case f == nil:
		return i.next.Serve(frame)
	case f.effect == fail:
		return i.fail(f, header, req)
	case f.effect == loseReply:
		return nil, i.loseReply(f, frame)
	default:
		return i.hold(f, frame)
	}
}

// needsFullFetch reports whether a Fetch has to be asked for again outside its session.
// Within one it names only what has changed, which is too little to match or to refuse.
func (i *interceptor) needsFullFetch(req *kmsg.FetchRequest, candidates, matching []*Fault) bool {
	missed := func(f *Fault) bool { return !slices.Contains(matching, f) }
	if req.SessionEpoch <= 0 {
		i.missed = slices.DeleteFunc(candidates, func(f *Fault) bool { return !missed(f) })
		return false
	}
	return slices.ContainsFunc(candidates, func(f *Fault) bool { return !missed(f) || !slices.Contains(i.missed, f) })
}

func (i *interceptor) fail(f *Fault, header wire.Header, req kmsg.Request) (api.Reply, error) {
	defer f.hit()
	if produce, ok := req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil, errHangUp // Kafka's only way to tell such a producer
	}
	resp, err := refusal(i.connected, i.next, req, f.code)
	if err != nil {
		return nil, err
	}
	return answer(header, resp)
}

// loseReply waits for the reply, since only then has the request had all its effect.
func (i *interceptor) loseReply(f *Fault, frame []byte) error {
	defer f.hit()
	reply, err := i.next.Serve(frame)
	if err != nil {
		return err
	}
	if reply != nil {
		ctx, cancel := context.WithCancel(i.connected)
		defer cancel()
		defer context.AfterFunc(i.running, cancel)()
		var lost wire.Replies
		reply.AppendTo(ctx, &lost)
		lost.Reset()
	}
	return errHangUp
}

func (i *interceptor) hold(f *Fault, frame []byte) (api.Reply, error) {
	f.hit()
	select {
	case <-f.cleared:
		return i.next.Serve(frame)
	case <-i.connected.Done():
	case <-i.running.Done():
	}
	return nil, errHangUp
}

// decode returns no request for one that is malformed or not Kafka's, which is
// left to the node.
func decode(frame []byte) (wire.Header, kmsg.Request) {
	kind := wire.KindOf(frame)
	req := kmsg.RequestForKey(kind.Key)
	if req == nil {
		return wire.Header{}, nil
	}
	req.SetVersion(kind.Version)
	header, body, err := wire.SplitRequest(frame, req.IsFlexible())
	if err != nil || req.ReadFrom(body) != nil {
		return wire.Header{}, nil
	}
	return header, req
}

func answer(header wire.Header, resp kmsg.Response) (api.Reply, error) {
	resp.SetVersion(header.Version)
	frame, err := wire.Frame(header.CorrelationID, resp)
	if err != nil {
		return nil, err
	}
	return framed(frame), nil
}

// framed is an api.Reply that is ready to be sent.
type framed []byte

func (framed) Ready() bool { return true }

func (f framed) Size() int { return len(f) }

func (f framed) AppendTo(_ context.Context, out *wire.Replies) { out.Bytes = append(out.Bytes, f...) }
