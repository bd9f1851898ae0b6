package brokertest

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/wire"
)

var errDown = errors.New("the node is down")

// ask has the node serve a request, which meets no fault and crosses no link.
func ask[Resp kmsg.Response](ctx context.Context, l *life, req kmsg.Request) (Resp, error) {
	l.asking.RLock()
	defer l.asking.RUnlock()
	if l.running.Err() != nil {
		var none Resp
		return none, errDown
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.running, cancel)()
	return exchange[Resp](ctx, l.node.Connect(ctx), req)
}

// exchange serves a request at the version that it carries.
func exchange[Resp kmsg.Response](ctx context.Context, h server.Handler, req kmsg.Request) (Resp, error) {
	resp := req.ResponseKind().(Resp)
	headerLen := 4 // the correlation id
	if req.IsFlexible() {
		headerLen++ // a count of no tags
	}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("brokertest")).AppendRequest(nil, req, 0)
	reply, err := h.Serve(frame[wire.SizeLen:])
	if err != nil {
		return resp, err
	}
	var out wire.Replies
	reply.AppendTo(ctx, &out)
	return resp, resp.ReadFrom(out.Bytes[wire.SizeLen+headerLen:])
}

// errorOf returns the error in a response, or nil.
func errorOf(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err == nil || message == nil || *message == "" {
		return err
	}
	return fmt.Errorf("%s (%w)", *message, err)
}
