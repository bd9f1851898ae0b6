package controller

import (
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// noDir is the directory of a replica whose node has not said where it is.
var noDir ids.DirID

// DisksReport is the state of all of the sender's directories. It is pending until
// the broker's DirsEpoch has reached Epoch.
//
// Only a failure that is recorded casts doubt on a directory's replicas, so a node
// must not use the directory again before the image has shown it offline.
type DisksReport struct {
	Epoch           int64
	Online, Offline []ids.DirID
	Cordoned        bool
}

// acceptDisks begins a decision with a broker's directories, if they are news.
func acceptDisks(image *metadata.Image, settings *config.Live, old *metadata.Broker, r *DisksReport) *decision {
	if r == nil || r.Epoch <= old.DirsEpoch {
		return newDecision(image, settings)
	}
	broker := *old
	broker.Dirs, broker.OfflineDirs, broker.DirsEpoch, broker.Cordoned = r.Online, r.Offline, r.Epoch, r.Cordoned
	d := newDecision(image, settings, metadata.BrokerRecord{Broker: broker})
	d.reviseAll(func(p *draft) {
		if replica, ok := p.Replica(broker.ID); ok {
			p.locate(&broker, replica.Dir, old.IsOffline(replica.Dir))
		}
	})
	return d
}

// acceptDir takes a broker's word for where its replica is. A late one may name a disk
// that has since been replaced.
func (p *draft) acceptDir(broker *metadata.Broker, dir ids.DirID) {
	if replica, ok := p.Replica(broker.ID); ok && broker.HasDir(dir) {
		p.locate(broker, dir, broker.IsOffline(replica.Dir))
	}
}

// locate puts a running broker's replica in dir, which may be gone. One that is lost,
// or back from a failure, may be shorter than it has told the leader or the controller.
// A new leader epoch voids all that.
func (p *draft) locate(broker *metadata.Broker, dir ids.DirID, wasOffline bool) {
	switch {
	case dir == noDir:
	case broker.HasDir(dir):
		p.setDir(broker.ID, dir)
		p.newLeaderEpoch = wasOffline && !broker.IsOffline(dir)
	default:
		p.lose(broker.ID, true)
		p.newLeaderEpoch = true
	}
}

// lose is for a replica whose directory is gone. If the operator has given up what
// was there, and there is no other replica to wait for, it starts again empty.
func (p *draft) lose(node ids.NodeID, givenUp bool) {
	p.setDir(node, noDir)
	p.doubt(node)
	if !givenUp || len(p.Replicas) > 1 {
		p.disqualify(node)
	}
}

// doubtOffline treats a directory that fails like a power cut: what was not synced
// may be gone.
func (p *draft) doubtOffline() {
	for _, replica := range p.Replicas {
		if broker := p.decision.image.Broker(replica.Node); broker != nil && broker.IsOffline(replica.Dir) {
			p.doubt(replica.Node)
		}
	}
}
