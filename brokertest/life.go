package brokertest

import (
	"context"
	"slices"
	"sync"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/node"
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

// withID returns the node that has the id, or nil.
func withID(lives []*life, id ids.NodeID) *life {
	if i := slices.IndexFunc(lives, func(l *life) bool { return l.node.ID() == id }); i >= 0 {
		return lives[i]
	}
	return nil
}
