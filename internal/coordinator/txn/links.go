package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/peer/rpc"
	"github.com/odradek-mq/odradek/internal/reject"
)

// links holds at most one stream to each other node, opened by the first call that
// needs it.
type links struct {
	dial func(context.Context, ids.NodeID) (*peer.Conn, error)

	mu      sync.Mutex
	byNode  map[ids.NodeID]*link
	closed  bool
	running sync.WaitGroup
}

type link struct {
	hangUp context.CancelFunc

	dialed chan struct{} // closed when one of the next two is set
	client *rpc.Client[request, response]
	err    error
}

// call fails only with NETWORK_EXCEPTION, after which the call may have taken effect.
func (ls *links) call(ctx context.Context, node ids.NodeID, req request) (response, error) {
	resp, err := ls.try(ctx, node, req)
	if err == nil && resp.Unknown {
		err = errors.New("its release does not know the call")
	}
	if err != nil {
		return response{}, reject.With(kerr.NetworkException, "cannot reach node %d: %v", node, err)
	}
	return resp, nil
}

func (ls *links) try(ctx context.Context, node ids.NodeID, req request) (response, error) {
	l := ls.to(node)
	if l == nil {
		return response{}, errors.New("this node is stopping")
	}
	select {
	case <-l.dialed:
	case <-ctx.Done():
		return response{}, ctx.Err()
	}
	if l.err != nil {
		return response{}, l.err
	}
	return l.client.Call(ctx, req)
}

// to returns nil after close.
func (ls *links) to(node ids.NodeID) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byNode[node]; l != nil || ls.closed {
		return l
	}
	ctx, hangUp := context.WithCancel(context.Background())
	l := &link{hangUp: hangUp, dialed: make(chan struct{})}
	if ls.byNode == nil {
		ls.byNode = make(map[ids.NodeID]*link)
	}
	ls.byNode[node] = l
	ls.running.Go(func() { ls.run(ctx, node, l) })
	return l
}

func (ls *links) run(ctx context.Context, node ids.NodeID, l *link) {
	defer l.hangUp()
	conn, err := ls.dial(ctx, node)
	if l.err = err; err == nil {
		l.client = rpc.NewClient[request, response](conn)
	}
	close(l.dialed)
	if err == nil {
		l.client.Run(ctx)
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.byNode, node)
}

// hangUp fails the calls to some nodes.
func (ls *links) hangUp(on func(ids.NodeID) bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for node, l := range ls.byNode {
		if on(node) {
			l.hangUp()
		}
	}
}

func (ls *links) close() {
	ls.mu.Lock()
	ls.closed = true
	ls.mu.Unlock()
	ls.hangUp(func(ids.NodeID) bool { return true })
	ls.running.Wait()
}

func (s *Service) dial(ctx context.Context, node ids.NodeID) (*peer.Conn, error) {
	image := s.image.Load()
	address, err := image.BrokerAddress(node, s.opts.Settings.InterBrokerListener)
	if err != nil {
		return nil, err
	}
	conn, err := peer.Dial(ctx, s.opts.Dial, address, peer.Transactions, hello{ClusterID: image.ClusterID, From: s.opts.Node, To: node}, nil)
	if err != nil {
		return nil, fmt.Errorf("open a stream: %w", err)
	}
	return conn, nil
}
