package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/monitor"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/server"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// parts is what a node has before it knows its id.
type parts struct {
	dirs      *logdir.Set
	listeners *listeners
	quotas    *quota.Manager
	server    *server.Server
}

// brokerParts is what other brokers call, once it has been given the metadata.
type brokerParts struct {
	replicas     *replica.Manager
	transactions *txn.Service
}

func (n *Node) start(ctx context.Context) error {
	began := n.opts.Now()
	if err := CheckTopics(n.opts.Topics); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.ending, func() { cancel(context.Cause(n.ending)) })()

	p, err := n.open(ctx)
	if err != nil {
		return err
	}
	first := p.listeners.endpoints()[0]
	n.addr, n.listener = first.Address(), first.Listener
	if patience := n.opts.Settings.Quorum.RegistrationTimeout; patience > 0 {
		defer time.AfterFunc(patience, func() {
			cancel(fmt.Errorf("the cluster has not taken this node in %v, which is initial.broker.registration.timeout.ms", patience))
		}).Stop()
	}
	place, err := n.member.Join(ctx)
	if err == nil {
		err = n.bind(p, place)
	}
	if err == nil {
		err = n.serve(ctx, p)
	}
	if err != nil {
		// A failure of a part shows in the others only as a stop.
		return cmp.Or(context.Cause(n.ending), err)
	}

	p.listeners.log(n.opts.Logger)
	n.opts.Logger.Info("ready", "node", n.id, "cluster", place.Cluster, "data", strings.Join(n.opts.Settings.LogDirs, ","),
		"took", n.opts.Now().Sub(began).Round(100*time.Microsecond))
	return nil
}

// open brings the node to where it can talk to other nodes.
func (n *Node) open(ctx context.Context) (p parts, err error) {
	settings, node := n.opts.Settings, ids.NoNode
	if settings.NodeIDSet {
		node = settings.NodeID
	}
	if err = n.openGates(); err != nil {
		return p, err
	}
	if n.opts.Attach != nil {
		detach, err := n.opts.Attach(n)
		if err != nil {
			return p, err
		}
		n.onStop(infallible(detach))
	}
	if p.dirs, err = n.openDirs(ctx, node); err != nil {
		return p, err
	}
	if p.listeners, err = n.listen(ctx); err != nil {
		return p, err
	}
	p.quotas = n.openQuotas()
	n.member, err = membership.Open(membership.Options{
		FS: p.dirs.MetadataFS(), Dir: settings.MetadataLogDir, DirID: p.dirs.MetadataDirID(), Settings: settings,
		Dial: n.dialer(cmp.Or(settings.ControllerListener, settings.InterBrokerListener)), Probe: n.opts.Dial,
		Now: n.opts.Now, Logger: n.opts.Logger, Fail: n.endBlaming(p.dirs), Reconfigure: n.updateGates,
		Node: max(node, p.dirs.NodeID()), ClusterID: cmp.Or(settings.ClusterID, p.dirs.ClusterID()), HasData: p.dirs.ClusterID() != "",
		Endpoint: p.listeners.peers, NewAddress: p.listeners.anyPort,
	})
	if err != nil {
		return p, err
	}
	n.onStop(n.member.Close)
	n.restoreGates(max(node, p.dirs.NodeID()))
	n.stalls.forwardTo(n.member.SetStalled)
	p.server = server.Start(server.Options{
		Listeners: p.listeners.sockets, Settings: settings, Logger: n.opts.Logger,
		Peers: n.servePeer, Door: n.door, Intercept: n.intercept,
	})
	n.onStop(infallible(p.server.Close))
	return p, nil
}

func (n *Node) intercept(ctx context.Context, next server.Handler) server.Handler {
	if n.opts.Intercept == nil {
		return next
	}
	return n.opts.Intercept(ctx, n, next)
}

// bind comes after the metadata log is durable and before any record is taken, so
// bound directories without that log can only mean that it was lost.
func (n *Node) bind(p parts, place membership.Place) error {
	n.id, n.opts.Settings = place.Node, n.opts.Settings.WithNodeID(place.Node)
	if err := p.dirs.Bind(place.Cluster, place.Node); err != nil || len(p.listeners.controllers) == 0 {
		return err
	}
	return p.dirs.ShowToKafkaTools()
}

// serve registers the node and opens it to clients.
func (n *Node) serve(ctx context.Context, p parts) error {
	settings, logger := n.opts.Settings, n.opts.Logger
	dial := n.dialer(settings.InterBrokerListener)
	replicas := replica.NewManager(replica.Options{
		NodeID: n.id, Dirs: p.dirs, Settings: settings, Cluster: n.member, Dial: dial, Now: n.opts.Now, Logger: logger,
	})
	n.onStop(infallible(replicas.Close))
	groups := group.NewService(group.Options{Replicas: replicas, Settings: settings, Now: n.opts.Now, Logger: logger})
	n.onStop(infallible(groups.Close))
	transactions := txn.NewService(txn.Options{
		Node: n.id, Replicas: replicas, Groups: groups, Settings: settings,
		NextProducerID: n.member.NextProducerID, CatchUp: n.member.CatchUp, InTouch: n.member.InTouch,
		Dial: dial, Now: n.opts.Now, Logger: logger,
	})
	n.onStop(infallible(transactions.Close))
	// These two call into the others, so they have to stop before them.
	n.onStop(n.member.Close)
	n.onStop(infallible(p.server.Close))

	sources := monitor.Sources{
		Settings: settings, Member: n.member, Replicas: replicas, Groups: groups, Transactions: transactions, Gates: n.gates, Clients: p.server.Clients,
	}
	if settings.HTTP.On() {
		sources.Requests, sources.Traffic = metrics.NewRequests(api.Keys()), new(metrics.Topics)
	}
	callable := &brokerParts{replicas: replicas, transactions: transactions}
	disks := p.dirs.Status()
	broker := membership.Broker{
		CleanEpoch: p.dirs.CleanEpoch(), Endpoints: p.listeners.clients,
		Dirs: disks.Online, OfflineDirs: disks.Offline, Cordoned: disks.Cordoned,
	}
	epoch, err := n.member.Register(ctx, settings, broker, func(change metadata.Change) {
		replicas.Apply(change)
		groups.Apply(change)
		transactions.Apply(change)
		forgetDeleted(sources.Traffic, change)
		n.broker.Store(callable)
	})
	if err != nil {
		return err
	}
	n.onStop(infallible(func() {
		if errors.Is(context.Cause(n.ending), errClosed) {
			n.member.Leave()
			p.dirs.MarkClean(epoch)
		}
	}))
	if err := createTopics(ctx, n.member, n.opts.Topics, logger); err != nil {
		return err
	}
	n.service = api.New(api.Options{
		Member: n.member, Replicas: replicas, Groups: groups, Transactions: transactions,
		Authorizer: n.authorizer(), Quotas: p.quotas, Vet: n.gates.Vet, Clients: p.server.Clients, Resolve: n.resolve,
		Requests: sources.Requests, Traffic: sources.Traffic,
		Settings: settings, Now: n.opts.Now, Logger: logger, LogLevel: n.opts.LogLevel,
	})
	p.server.Open(n.service)
	n.serving.Store(&serving{sources, p.listeners})
	return nil
}

func forgetDeleted(traffic *metrics.Topics, change metadata.Change) {
	for _, id := range change.Topics {
		if topic := change.Before.TopicByID(id); topic != nil && change.After.TopicByID(id) == nil {
			traffic.Forget(topic.Name)
		}
	}
}
