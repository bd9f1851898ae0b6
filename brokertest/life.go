package brokertest

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/wire"
)

// life is a node from a start to the next stop. It is safe for concurrent use.
type life struct {
	index   int
	node    *node.Node
	sockets *sockets

	running context.Context
	cancel  context.CancelFunc
	asking  sync.RWMutex // read-locked by each ask, for end to wait on
}

func newLife(index int, sockets *sockets) *life {
	l := &life{index: index, sockets: sockets}
	l.running, l.cancel = context.WithCancel(context.Background())
	return l
}

// end drops the requests that the cluster has in the node, so that the node can stop.
func (l *life) end() {
	l.cancel()
	l.asking.Lock()
	defer l.asking.Unlock()
}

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

// exchange serves a request at the version that it carries, which has to be a flexible one.
func exchange[Resp kmsg.Response](ctx context.Context, h server.Handler, req kmsg.Request) (Resp, error) {
	const headerLen = 4 + 1 // the correlation id, and a count of no tags
	resp := req.ResponseKind().(Resp)
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("brokertest")).AppendRequest(nil, req, 0)
	reply, err := h.Serve(frame[wire.SizeLen:])
	if err != nil {
		return resp, err
	}
	var out wire.Replies
	reply.AppendTo(ctx, &out)
	return resp, resp.ReadFrom(out.Bytes[wire.SizeLen+headerLen:])
}
