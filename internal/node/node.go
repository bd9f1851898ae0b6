// Package node wires the parts of a broker together, given a disk, a network and
// a clock. It owns the order in which they start and stop, and nothing else.
//
// It touches the disk and the network only through its Options. A Node is safe
// for concurrent use.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// ListenFunc binds a socket, as net.ListenConfig.Listen does. The socket's
// address must be a *net.TCPAddr.
type ListenFunc func(ctx context.Context, network, address string) (net.Listener, error)

// Options are a node's settings and its surroundings. Topics and those from LogLevel on are optional.
type Options struct {
	Settings *config.Broker
	Topics   []Topic // made before the node serves, unless they exist

	FS     vfs.FS
	Listen ListenFunc
	Dial   peer.DialFunc
	Now    func() time.Time
	Logger *slog.Logger
	// LogLevel is the one that Logger obeys, if clients may change it.
	LogLevel *slog.LevelVar
	// Resolve looks up the hosts that limits and quotas name, in place of the system's resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)

	// Attach is called before the logs are recovered, and what it returns once all else has stopped.
	Attach func(*Node) (detach func(), err error)
	// Intercept stands between each client and the node, for a test's faults.
	Intercept func(ctx context.Context, n *Node, next server.Handler) server.Handler
}

// Node is a running broker.
type Node struct {
	opts     Options
	fixed    *config.Broker // opts.Settings as they were given, before the node had its id
	gates    gate.Set
	door     *server.Door
	id       ids.NodeID
	member   *membership.Member
	service  *api.Service
	addr     string
	listener string // the name of the one at addr
	stalls   stalls

	// broker is nil until the node has registered as a broker.
	broker atomic.Pointer[brokerParts]

	// serving is nil until the node serves clients.
	serving atomic.Pointer[serving]

	// closers undo the steps of the start, and run in reverse.
	closers []func() error

	// ending is done once the node has a reason to stop. Its cause is a failure,
	// or else errClosed or errAborted.
	ending context.Context
	end    context.CancelCauseFunc

	done chan struct{}
	err  error // read only after done is closed
}

// Start returns once the node serves clients, for which it needs its cluster's quorum.
// ctx bounds only the start; after an error, nothing is left running or locked.
func Start(ctx context.Context, opts Options) (*Node, error) {
	n := &Node{opts: opts, fixed: opts.Settings, done: make(chan struct{})}
	n.ending, n.end = context.WithCancelCause(context.Background())

	if err := cmp.Or(n.start(ctx), context.Cause(n.ending)); err != nil {
		n.end(err)
		n.stop()
		return nil, n.err
	}
	context.AfterFunc(n.ending, n.stop)
	return n, nil
}

func (n *Node) onStop(closer func() error) { n.closers = append(n.closers, closer) }

func infallible(closer func()) func() error {
	return func() error {
		closer()
		return nil
	}
}

// stop runs once, after ending is done.
func (n *Node) stop() {
	err := context.Cause(n.ending)
	if errors.Is(err, errClosed) || errors.Is(err, errAborted) {
		err = nil
	}
	// What fails after a failure is only its consequence.
	for _, closer := range slices.Backward(n.closers) {
		err = cmp.Or(err, closer())
	}
	n.err = err
	close(n.done)
}

// These reasons to stop are no failures.
var (
	errClosed  = errors.New("the node was closed")
	errAborted = errors.New("the node was aborted")
)

// ID returns the node's id in its cluster.
func (n *Node) ID() ids.NodeID { return n.id }

// Addr returns the address that the first listener for clients advertises, or on a
// node that is only a controller, its first listener.
func (n *Node) Addr() string { return n.addr }

// CatchUp returns once the node knows of all that its cluster had decided.
func (n *Node) CatchUp(ctx context.Context) error { return n.member.CatchUp(ctx) }

// Controller returns the node that this one takes for the controller, or ids.NoNode.
func (n *Node) Controller() ids.NodeID { return n.member.Controller() }

// Image returns what the node knows of its cluster.
func (n *Node) Image() *metadata.Image { return n.member.Image() }

// Connect returns a client's connection that needs no network or rights, and is not intercepted.
// It ends with ctx, which has to end before the node stops.
func (n *Node) Connect(ctx context.Context) server.Handler {
	return n.service.Connect(ctx, &clients.Conn{Listener: n.listener, Caller: auth.Caller{Principal: auth.Self}})
}

// Close hands the node's leadership over and stops it cleanly, if it has not
// stopped, and returns Err.
func (n *Node) Close() error {
	n.end(errClosed)
	<-n.done
	return n.err
}

// Abort frees the goroutines of a node whose disk and network a test has taken away.
// It hands nothing over, and the next start is an unclean one.
func (n *Node) Abort() {
	n.end(errAborted)
	<-n.done
}

// Done is closed once the node has stopped and released everything, whether
// through Close or because it lost a disk that it cannot do without.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns the failure that stopped the node or spoiled its stop. It is nil
// until Done is closed.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.err
	default:
		return nil
	}
}
