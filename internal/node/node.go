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
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quorum"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// ListenFunc binds a socket, as net.ListenConfig.Listen does. The socket's
// address must be a *net.TCPAddr.
type ListenFunc func(ctx context.Context, network, address string) (net.Listener, error)

// Options are a node's settings and its surroundings. Only Topics is optional.
type Options struct {
	Settings *config.Broker
	Topics   []Topic // made before the node serves, unless they exist

	FS     vfs.FS
	Listen ListenFunc
	Now    func() time.Time
	Logger *slog.Logger
}

// Node is a running broker.
type Node struct {
	opts Options
	addr string

	// closers undo the steps of the start, and run in reverse.
	closers []func() error

	// ending is done once the node has a reason to stop. Its cause is a failure,
	// or errClosed if the stop was asked for.
	ending context.Context
	end    context.CancelCauseFunc

	done chan struct{}
	err  error // read only after done is closed
}

// Start returns once the node serves clients. ctx bounds only the start; after
// an error, nothing is left running or locked.
func Start(ctx context.Context, opts Options) (*Node, error) {
	n := &Node{opts: opts, done: make(chan struct{})}
	n.ending, n.end = context.WithCancelCause(context.Background())

	if err := cmp.Or(n.start(ctx), context.Cause(n.ending)); err != nil {
		n.end(err)
		n.stop()
		return nil, n.err
	}
	context.AfterFunc(n.ending, n.stop)
	return n, nil
}

func (n *Node) start(ctx context.Context) error {
	began := n.opts.Now()
	if err := CheckTopics(n.opts.Topics); err != nil {
		return err
	}
	dirs, err := n.openDirs(ctx)
	if err != nil {
		return err
	}

	// The registration needs the ports, so they are bound before it. A client
	// that connects from here on waits in the backlog until it can be served.
	sockets, endpoints, err := n.listen(ctx)
	if err != nil {
		return err
	}

	settings, logger := n.opts.Settings, n.opts.Logger
	replicas := replica.NewManager(replica.Options{
		NodeID: settings.NodeID, Dirs: dirs, Settings: settings, Now: n.opts.Now, Logger: logger,
	})
	n.onStop(infallible(replicas.Close))
	groups := group.NewService(group.Options{Replicas: replicas, Settings: settings, Now: n.opts.Now, Logger: logger})
	n.onStop(infallible(groups.Close))

	member, err := membership.Start(ctx, membership.Options{
		FS: n.opts.FS, Dir: settings.MetadataLogDir, Settings: settings, Logger: logger,
		ClusterID: cmp.Or(settings.ClusterID, dirs.ClusterID()), Endpoints: endpoints, Dirs: dirs.IDs(),
		Apply: func(change metadata.Change) {
			replicas.Apply(change)
			groups.Apply(change)
		},
		Fail: n.end,
	})
	if err != nil {
		return err
	}
	n.onStop(member.Close)

	// Binding comes after the metadata log is durable and before any record is
	// taken, so bound directories without that log can only mean that it was lost.
	clusterID := member.Image().ClusterID
	if err := dirs.Bind(clusterID); err != nil {
		return err
	}
	if err := createTopics(ctx, member, n.opts.Topics, logger); err != nil {
		return err
	}

	service := api.New(api.Options{
		Member: member, Replicas: replicas, Groups: groups, Settings: settings, Now: n.opts.Now, Logger: logger,
	})
	n.onStop(infallible(server.Start(server.Options{
		Listeners: sockets, Service: service, Settings: settings, Logger: logger,
	}).Close))

	n.addr = advertised(endpoints[0])
	logEndpoints(logger, sockets, endpoints)
	logger.Info("ready", "node", settings.NodeID, "cluster", clusterID, "data", strings.Join(settings.LogDirs, ","),
		"took", n.opts.Now().Sub(began).Round(100*time.Microsecond))
	return nil
}

// openDirs locks the node's directories and recovers the logs in them.
func (n *Node) openDirs(ctx context.Context) (*logdir.Set, error) {
	settings := n.opts.Settings
	dirs, err := logdir.Open(logdir.Options{
		FS: n.opts.FS, Paths: settings.LogDirs, MetadataPath: settings.MetadataLogDir,
		NodeID: settings.NodeID, ClusterID: settings.ClusterID,
		RecoveryThreads: settings.RecoveryThreadsPerDir,
		Now:             n.opts.Now, Logger: n.opts.Logger, Fatal: n.end, Vet: n.requireMetadata,
	})
	if err != nil {
		return nil, err
	}
	n.onStop(dirs.Close)
	return dirs, dirs.Recover(ctx)
}

// requireMetadata refuses to found a cluster over the data of one. A new metadata
// log would know none of its topics, and would give out producer ids that are in use.
func (n *Node) requireMetadata(clusterID string) error {
	settings := n.opts.Settings
	blank, err := quorum.IsBlank(n.opts.FS, settings.MetadataLogDir)
	if err != nil {
		return fmt.Errorf("look for the metadata log: %w", err)
	}
	if blank {
		return fmt.Errorf("the data in %q belongs to cluster %q, but there is no metadata log in %q: "+
			"restore it or correct metadata.log.dir; to start afresh, use empty directories",
			strings.Join(settings.LogDirs, ","), clusterID, filepath.Join(settings.MetadataLogDir, quorum.Subdir))
	}
	return nil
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
	if errors.Is(err, errClosed) {
		err = nil
	}
	// What fails after a failure is only its consequence.
	for _, closer := range slices.Backward(n.closers) {
		err = cmp.Or(err, closer())
	}
	n.err = err
	close(n.done)
}

// errClosed is the reason to stop that is no failure.
var errClosed = errors.New("the node was closed")

// Addr returns the address that the first listener for clients advertises.
func (n *Node) Addr() string { return n.addr }

// Close stops the node cleanly, if it has not stopped, and returns Err.
func (n *Node) Close() error {
	n.end(errClosed)
	<-n.done
	return n.err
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
