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
	broker := metadata.Broker{
		ID: r.Node, Epoch: image.LastBrokerEpoch + 1, Endpoints: r.Endpoints, Rack: r.Rack, Dirs: r.Dirs, OfflineDirs: r.OfflineDirs,
		Incarnation: r.Incarnation, MinISR: r.MinISR, OffsetsReplicas: r.OffsetsReplicas, TransactionsReplicas: r.TransactionsReplicas,
		// A starting node does not know its dynamic settings yet. It reports once it does.
		Cordoned: r.Cordoned || old != nil && old.Cordoned,
	}
	d := newDecision(image, settings, metadata.BrokerRecord{Broker: broker})
	d.reviseAll(newRestart(old, &broker, r.CleanEpoch).edit)
	return d.records, broker.Epoch
}

// restart is what a new registration tells of the data that a broker had.
type restart struct {
	broker *metadata.Broker
	// None of these holds if it was not registered.
	clean      bool
	hadOffline bool
	keptAny    bool // of its old directories
	keptOnline bool // all of those that were online
}

func newRestart(old, broker *metadata.Broker, cleanEpoch ids.BrokerEpoch) restart {
	s := restart{broker: broker}
	if old != nil {
		s.clean, s.hadOffline = cleanEpoch == old.Epoch, len(old.OfflineDirs) > 0
		s.keptAny, s.keptOnline = slices.ContainsFunc(old.AllDirs(), broker.HasDir), len(without(old.Dirs, broker.HasDir)) == 0
	}
	return s
}

// lost reports whether a replica's directory is gone, or for all that is known may be.
func (s restart) lost(replica metadata.Replica) bool {
	if replica.Dir == noDir {
		// A node with several directories commits nothing in one that it has not reported,
		// and puts no new replica in one that is offline.
		return !s.keptOnline || s.hadOffline && !s.keptAny
	}
	return !s.broker.HasDir(replica.Dir)
}

func (s restart) edit(p *draft) {
	node := s.broker.ID
	replica, ok := p.Replica(node)
	if !ok {
		return
	}
	p.newLeaderEpoch = p.Leader == node
	p.leaveISR(node)
	p.updateCandidate(unreported(node))
	switch {
	case s.lost(replica):
		// To take one of several directories out of log.dirs is to give up its partitions.
		p.lose(node, s.keptAny)
	case !s.clean, s.hadOffline && replica.Dir == noDir:
		// A clean stop syncs only the directories that are online.
		p.doubt(node)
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
// replica, and treat it as fenced, until they are moved. Its drain and its cordon go, so
// that the next node with its id is not kept from work.
func Unregister(image *metadata.Image, settings *config.Live, node ids.NodeID) ([]metadata.Record, error) {
	broker := image.Broker(node)
	if broker == nil {
		return nil, reject.With(kerr.BrokerIDNotRegistered, "broker %d is not registered", node)
	}
	d := newDecision(image, settings, metadata.RemoveBrokerRecord{Node: node})
	if settings := image.BrokerConfigs(node); len(config.BackInService(settings)) < len(settings) {
		d.records = append(d.records, metadata.BrokerConfigsRecord{Node: node, Configs: config.BackInService(settings)})
	}
	dirs := broker.AllDirs()
	d.reviseAll(func(p *draft) {
		// Should the node return, only the partitions will know which disk it had.
		if len(dirs) == 1 {
			p.setDir(node, dirs[0])
		}
	})
	return d.records, nil
}
