package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// Sender is one registration of a broker.
type Sender struct {
	Node  ids.NodeID
	Epoch ids.BrokerEpoch
}

// Registration is what a starting broker says about itself.
type Registration struct {
	Node ids.NodeID
	// Incarnation is random for each start.
	Incarnation [16]byte
	// CleanEpoch is the epoch under which it last stopped with every log synced, or 0.
	CleanEpoch ids.BrokerEpoch
	Endpoints  []metadata.Endpoint
	Rack       string
	// Dirs is its directories that are online, and OfflineDirs those that it cannot use.
	Dirs, OfflineDirs []ids.DirID
	// Cordoned says that by its static settings no online directory takes new partitions.
	Cordoned bool
	// MinISR is its static min.insync.replicas, or 0 if it sets none.
	MinISR int32
	// OffsetsReplicas is its offsets.topic.replication.factor.
	OffsetsReplicas int32
	// TransactionsReplicas is its transaction.state.log.replication.factor.
	TransactionsReplicas int32
}

// Register replaces a broker's registration with an unfenced one at a higher
// epoch, which it returns. Repeating it changes nothing, and returns the same.
//
// The last incarnation leaves every ISR even if it was never fenced, so a quick
// restart hides nothing. If it led, the leader epoch rises whoever leads next: the
// node may have lost the end of a log and will write other records at those
// offsets, and a new epoch is how their earlier readers find out.
func Register(image *metadata.Image, settings *config.Live, r Registration) ([]metadata.Record, ids.BrokerEpoch) {
	old := image.Broker(r.Node)
	if old != nil && old.Incarnation == r.Incarnation {
		return nil, old.Epoch
	}
	if image.Feature(metadata.FormatFeature) < metadata.TransactionsFormatLevel {
		r.TransactionsReplicas = 0
	}
	epoch := image.LastBrokerEpoch + 1
	d := newDecision(image, settings, metadata.BrokerRecord{Broker: metadata.Broker{
		ID: r.Node, Epoch: epoch, Endpoints: r.Endpoints, Rack: r.Rack,
		Dirs: r.Dirs, OfflineDirs: r.OfflineDirs, Cordoned: r.Cordoned || old != nil && old.Cordoned,
		Incarnation: r.Incarnation, MinISR: r.MinISR, OffsetsReplicas: r.OffsetsReplicas, TransactionsReplicas: r.TransactionsReplicas,
	}})
	d.reviseAll(newRestart(old, r).edit)
	return d.records, epoch
}

// restart is what a new registration tells of the data that a broker had.
type restart struct {
	node  ids.NodeID
	dirs  []ids.DirID
	clean bool
	// These say which of its old directories it still has. Neither holds if it
	// was not registered.
	keptAll, keptAny bool
}

func newRestart(old *metadata.Broker, r Registration) restart {
	s := restart{node: r.Node, dirs: r.Dirs}
	if old != nil {
		lost := len(without(old.Dirs, s.has))
		s.clean, s.keptAll, s.keptAny = r.CleanEpoch == old.Epoch, lost == 0, lost < len(old.Dirs)
	}
	return s
}

func (s restart) has(dir ids.DirID) bool { return slices.Contains(s.dirs, dir) }

// lost reports whether a replica's directory is gone, or for all that is known may be.
func (s restart) lost(replica metadata.Replica) bool {
	if replica.Dir == (ids.DirID{}) {
		return !s.keptAll
	}
	return !s.has(replica.Dir)
}

func (s restart) edit(p *draft) {
	replica, ok := p.Replica(s.node)
	if !ok {
		return
	}
	p.newLeaderEpoch = p.Leader == s.node
	p.leaveISR(s.node)
	p.updateCandidate(unreported(s.node))
	if s.lost(replica) {
		p.setDir(s.node, ids.DirID{})
		// To take one of several directories out of log.dirs is to give up its
		// partitions, and with no other replica there is nothing to wait for.
		if givenUp := s.keptAny && len(p.Replicas) == 1; !givenUp {
			p.disqualify(s.node)
		}
	}
	if !s.clean && slices.Contains(p.ELR, s.node) {
		p.disqualify(s.node)
		p.LastELR = with(p.LastELR, unreported(s.node))
	}
}

// Fence takes a broker that is not heard from out of every ISR, and elects
// leaders in its place.
func Fence(image *metadata.Image, settings *config.Live, node ids.NodeID) []metadata.Record {
	return setStanding(image, settings, node, true, false)
}

// Unfence lets a broker that is heard from again lead where it is eligible. It
// does nothing for one that is stopping.
func Unfence(image *metadata.Image, settings *config.Live, node ids.NodeID) []metadata.Record {
	return setStanding(image, settings, node, false, false)
}

// ShutDown fences a broker at its own request, until it registers again.
func ShutDown(image *metadata.Image, settings *config.Live, sender Sender) []metadata.Record {
	if !isCurrent(image, sender) {
		return nil
	}
	return setStanding(image, settings, sender.Node, true, true)
}

func setStanding(image *metadata.Image, settings *config.Live, node ids.NodeID, fenced, stopping bool) []metadata.Record {
	old := image.Broker(node)
	if old == nil || old.Stopping || old.Fenced == fenced && !stopping {
		return nil
	}
	broker := *old
	broker.Fenced, broker.Stopping = fenced, stopping
	d := newDecision(image, settings, metadata.BrokerRecord{Broker: broker})
	d.reviseAll(nil)
	return d.records
}

// Unregister removes a broker's registration. As in Kafka, partitions keep it as a
// replica, and treat it as fenced, until they are moved.
func Unregister(image *metadata.Image, settings *config.Live, node ids.NodeID) ([]metadata.Record, error) {
	broker := image.Broker(node)
	if broker == nil {
		return nil, reject.With(kerr.BrokerIDNotRegistered, "broker %d is not registered", node)
	}
	d := newDecision(image, settings, metadata.RemoveBrokerRecord{Node: node})
	d.reviseAll(func(p *draft) {
		// Should the node return, only the partitions will know which disk it had.
		if len(broker.Dirs) == 1 {
			p.setDir(node, broker.Dirs[0])
		}
	})
	return d.records, nil
}
