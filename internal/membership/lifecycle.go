package membership

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership/mesh"
	"github.com/odradek-mq/odradek/internal/metadata"
)

const (
	// watchInterval is how often a start or a stop looks whether its wait is hopeless.
	watchInterval = 50 * time.Millisecond
	// A start that waits says so after firstNotice, and then every noticeInterval.
	firstNotice    = time.Second
	noticeInterval = 10 * time.Second
	// leaveTimeout bounds the handing over of leadership at a stop.
	leaveTimeout = 10 * time.Second
)

// Place is where a node has joined.
type Place struct {
	Cluster string
	Node    ids.NodeID
}

// Join founds or joins the cluster. It returns once the node's membership is
// committed and on its own disk, and waits for a quorum as long as ctx allows.
func (m *Member) Join(ctx context.Context) (Place, error) {
	cluster, self := mesh.ClusterOf(m.quorum.Image()), m.quorum.ID()
	notice := time.Now().Add(firstNotice)
	ctx, stop := watch(ctx, func() error {
		survey := m.mesh.Survey()
		if time.Now().After(notice) {
			notice = time.Now().Add(noticeInterval)
			m.opts.Logger.Warn("waiting for the cluster", "because", m.explainWait(survey))
		}
		return checkSeeds(cluster, self, survey)
	})
	defer stop()

	if err := m.form(ctx); err != nil {
		return Place{}, err
	}
	applicant := m.applicant()
	m.running.Go(m.loop)

	place, err := m.apply(ctx, applicant)
	if err == nil {
		shown, _ := m.feed.position()
		m.joinedAt.Store(shown)
		_, err = seatedOp.call(ctx, m, place.Node)
	}
	if err != nil {
		return Place{}, fmt.Errorf("join the cluster: %w", err)
	}
	if len(m.mesh.Survey().Seeds) > 0 {
		m.running.Go(m.checkAddress)
	}
	return place, nil
}

// apply outlasts a session if its id is in use, since the node that has the id may
// be dead and not yet known to be.
func (m *Member) apply(ctx context.Context, applicant metadata.Member) (Place, error) {
	place, err := joinOp.call(ctx, m, applicant)
	giveUp := time.Now().Add(m.opts.Settings.Quorum.SessionTimeout * 3 / 2)
	for errors.Is(err, controller.ErrNodeInUse) && time.Now().Before(giveUp) && chans.Sleep(ctx, maxCallPause) {
		place, err = joinOp.call(ctx, m, applicant)
	}
	return place, err
}

// Broker is what a node with the broker role registers, besides its settings. The
// fields are those of [controller.Registration].
type Broker struct {
	CleanEpoch        ids.BrokerEpoch
	Endpoints         []metadata.Endpoint
	Dirs, OfflineDirs []ids.DirID
	Cordoned          bool
}

// Register registers the node, if it is a broker, under settings that have the id
// that Join gave. It returns its broker epoch.
//
// Only then does it call apply, with all of the metadata as one change from the
// empty image: until its new registration, the node must not act on what the log
// says that it leads. Later changes follow from one goroutine. apply returns before
// Image shows a change and before the request behind it is answered, so whatever a
// client learns of is ready to be used.
func (m *Member) Register(ctx context.Context, settings *config.Broker, b Broker, apply func(metadata.Change)) (ids.BrokerEpoch, error) {
	m.static = settings
	spell := m.mesh.Spell() // a broker catches up by registering, and no other node is ever fenced
	if settings.Roles.Broker {
		var err error
		m.epoch, err = registerOp.call(ctx, m, controller.Registration{
			Node: settings.NodeID, Incarnation: m.incarnation, CleanEpoch: b.CleanEpoch,
			Endpoints: b.Endpoints, Rack: settings.Rack, Dirs: b.Dirs, OfflineDirs: b.OfflineDirs, Cordoned: b.Cordoned,
			MinISR: settings.Replication.MinISR, OffsetsReplicas: int32(settings.Groups.TopicReplicationFactor),
			TransactionsReplicas: int32(settings.Transactions.TopicReplicationFactor),
		})
		if err != nil {
			return 0, fmt.Errorf("register as a broker: %w", err)
		}
	}
	publish := func(change metadata.Change) { m.publish(change, apply) }
	if m.feed.deliver(publish); m.Image() == nil {
		return 0, errSuperseded(settings.NodeID)
	}
	m.caughtUpIn.Store(spell)
	m.running.Go(func() { m.feed.follow(m.alive, publish) })
	m.running.Go(m.keepInTouch)
	m.awaitFellowSeeds(ctx)
	return m.epoch, nil
}

func (m *Member) publish(change metadata.Change, apply func(metadata.Change)) {
	if node := m.static.NodeID; m.epoch != 0 {
		switch broker := change.After.Broker(node); {
		case broker != nil && broker.Epoch != m.epoch:
			m.fail(errSuperseded(node))
			return
		case broker == nil && m.Image() == nil:
			return
		case broker == nil && change.Before.Broker(node) != nil:
			m.opts.Logger.Error("this broker was unregistered, and will lead nothing: stop it, or restart it to register again")
		}
		apply(change)
	}
	if change.BrokerConfigs {
		m.settings.Store(controller.Settings(change.After, m.static))
		if m.opts.Reconfigure != nil {
			m.opts.Reconfigure(m.Settings())
		}
	}
	m.image.Store(change.After)
}

func errSuperseded(node ids.NodeID) error {
	return fmt.Errorf("the registration of node %d has passed to another process, or was removed", node)
}

// awaitFellowSeeds gives the other seeds of a new cluster a moment to register, or
// else its first topics would have too few replicas for good.
func (m *Member) awaitFellowSeeds(ctx context.Context) {
	if roles := m.static.Roles; !m.newcomer || !roles.Broker || !roles.Controller {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, m.static.Quorum.SessionTimeout)
	defer cancel()
	_ = m.feed.await(ctx, func(uint64) bool { // those that are late are no reason to stop
		missing := min(len(m.static.Quorum.Seeds), controller.DefaultVoters)
		for range m.Image().Brokers() {
			missing--
		}
		return missing <= 0
	})
}

// Leave has the controller move all leadership off this broker, and take it out of
// every ISR, so that nobody waits for it once it has stopped.
func (m *Member) Leave() {
	if m.epoch == 0 || !m.static.Quorum.ControlledShutdown || m.Image().NumMembers() == 1 {
		return
	}
	m.leaving.Store(true)
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	ctx, stop := watch(ctx, m.checkQuorum)
	defer stop()
	if _, err := shutDownOp.call(ctx, m, controller.Sender{Node: m.static.NodeID, Epoch: m.epoch}); err != nil {
		m.opts.Logger.Warn("stopping without handing leadership over", "reason", err)
	}
}

// checkQuorum fails if too many voters are dead for anything to be committed.
func (m *Member) checkQuorum() error {
	var voters, dead int
	for member := range m.Image().Members() {
		if member.Voter {
			if voters++; m.mesh.Peer(member.RaftID).Dead {
				dead++
			}
		}
	}
	if 2*dead >= voters {
		return fmt.Errorf("%d of the %d voters are down", dead, voters)
	}
	return nil
}

// watch returns a context that ends with the first error of check as its cause.
// check is not called after stop has returned.
func watch(ctx context.Context, check func() error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for chans.Sleep(ctx, watchInterval) {
			if err := check(); err != nil {
				cancel(err)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}
