package txn

import (
	"context"
	"fmt"
	"sync"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/peer/rpc"
	"github.com/odradek-mq/odradek/internal/reject"
)

// hello opens a stream of calls from one broker to another.
type hello struct {
	ClusterID string
	From, To  ids.NodeID
}

// request is a call, with one field set.
type request struct {
	Admit   *admission `json:",omitempty"`
	Mark    *marking   `json:",omitempty"`
	Inquire *inquiry   `json:",omitempty"`
}

// response has the field that answers its request.
type response struct {
	Admitted admitted          `json:",omitzero"`
	Marked   []reject.Portable `json:",omitempty"`
	Findings []finding         `json:",omitempty"`
	Unknown  bool              `json:",omitempty"` // the call is a later release's
}

// ServePeer answers another broker's calls, and returns when its stream ends.
func (s *Service) ServePeer(ctx context.Context, call *peer.Call) {
	var h hello
	if err := call.Hello(&h); err != nil {
		call.Refuse(err)
		return
	}
	if cluster := s.image.Load().ClusterID; h.ClusterID != cluster || h.To != s.opts.Node {
		call.Refuse(fmt.Errorf("this is node %d of cluster %s, not node %d of cluster %q; check advertised.listeners",
			s.opts.Node, cluster, h.To, h.ClusterID))
		return
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer s.callers.succeed(h.From, stop)()
	conn, err := call.Accept(nil)
	if err == nil {
		err = rpc.Serve(ctx, conn, s.begin)
	}
	s.opts.Logger.Debug("a stream for transactions ended", "node", h.From, "error", err)
}

func (s *Service) begin(req request) rpc.Pending[response] {
	switch {
	case req.Admit != nil:
		reply := s.admit(*req.Admit)
		return func(ctx context.Context) response {
			missing, err := reply.Wait(ctx)
			return response{Admitted: admitted{Missing: missing, Err: reject.Pack(err)}}
		}
	case req.Mark != nil:
		wait := s.mark(*req.Mark)
		return func(ctx context.Context) response { return response{Marked: wait(ctx)} }
	case req.Inquire != nil:
		return func(ctx context.Context) response { return response{Findings: s.investigate(ctx, *req.Inquire)} }
	}
	return func(context.Context) response { return response{Unknown: true} }
}

// callers holds the latest stream from each node, so that a call that was given up
// on cannot take effect after one that was made later.
type callers struct {
	mu     sync.Mutex
	latest map[ids.NodeID]*caller
}

type caller struct {
	stop  context.CancelFunc
	ended chan struct{}
}

// succeed ends a node's earlier stream and waits for that. It returns what is to be
// called when the new one, which stop ends, is over.
func (cs *callers) succeed(node ids.NodeID, stop context.CancelFunc) (over func()) {
	c := &caller{stop: stop, ended: make(chan struct{})}
	cs.mu.Lock()
	if cs.latest == nil {
		cs.latest = make(map[ids.NodeID]*caller)
	}
	earlier := cs.latest[node]
	cs.latest[node] = c
	cs.mu.Unlock()
	if earlier != nil {
		earlier.stop()
		<-earlier.ended
	}
	return func() {
		close(c.ended)
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if cs.latest[node] == c {
			delete(cs.latest, node)
		}
	}
}
