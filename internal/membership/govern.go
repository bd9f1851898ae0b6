package membership

import (
	"time"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/membership/mesh"
	"github.com/odradek-mq/odradek/internal/metadata"
)

const (
	// maxLag is how many entries a member may lack and still count as caught up.
	maxLag = 64
	// forgetAfter is how long a member that neither votes nor is a broker may be
	// silent before it is removed.
	forgetAfter = time.Hour
)

// govern makes the next decision that nobody asks for, if one is due. It follows
// from who is alive.
func (o *office) govern() (proposed bool, err error) {
	if o.busy() {
		return false, nil
	}
	records := o.standings()
	if records == nil {
		records = o.seats()
	}
	return records != nil, o.propose(records)
}

// standings fences or unfences one broker.
//
// When a whole cluster has crashed, the replicas that stay in an ISR longest are the
// ones that its partition then waits for. So the dead go first, and those that are
// starting again only once it is known who is dead.
func (o *office) standings() []metadata.Record {
	var restarted *metadata.Broker
	for broker := range o.image.Brokers() {
		switch p := o.peerOf(broker); {
		case broker.Fenced:
			if p.Alive && !p.Stalled && p.Incarnation == broker.Incarnation && !broker.Stopping {
				o.member.opts.Logger.Info("unfencing a broker that is heard from again", "node", broker.ID)
				return controller.Unfence(o.image, o.settings, broker.ID)
			}
		case p.Gone:
			return o.fence(broker, "nothing listens at its address")
		case p.Dead:
			return o.fence(broker, "it has been silent for "+p.Silence.String())
		case p.Stalled:
			return o.fence(broker, "a disk that it cannot do without has stopped answering")
		case p.Alive && p.Incarnation != broker.Incarnation && (broker.ID != o.node || !o.settings.Roles.Broker):
			restarted = broker
		}
	}
	if restarted == nil || !o.rollCalled() {
		return nil
	}
	return o.fence(restarted, "it is starting again")
}

func (o *office) fence(broker *metadata.Broker, reason string) []metadata.Record {
	o.member.opts.Logger.Warn("fencing a broker", "node", broker.ID, "reason", reason)
	return controller.Fence(o.image, o.settings, broker.ID)
}

// rollCalled reports whether every broker is either fenced or known to be running.
func (o *office) rollCalled() bool {
	for broker := range o.image.Brokers() {
		if !broker.Fenced && !o.peerOf(broker).Alive {
			return false
		}
	}
	return true
}

// peerOf relies on a member staying for as long as it is registered as a broker.
func (o *office) peerOf(broker *metadata.Broker) mesh.Peer {
	return o.member.mesh.Peer(o.image.Member(broker.ID).RaftID)
}

// seats changes one member.
func (o *office) seats() []metadata.Record {
	if member, due := controller.Reseat(o.image, o.ready); due {
		return []metadata.Record{metadata.MemberRecord{Member: member}}
	}
	for member := range o.image.Members() {
		if !member.Voter && o.image.Broker(member.Node) == nil && o.member.mesh.Peer(member.RaftID).Silence >= forgetAfter {
			return []metadata.Record{metadata.RemoveMemberRecord{Node: member.Node}}
		}
	}
	return nil
}

// ready reports whether a member could do its part as a voter now.
func (o *office) ready(member *metadata.Member) bool {
	p, matched := o.member.mesh.Peer(member.RaftID), o.member.quorum.Matched()[member.RaftID]
	return p.Alive && !p.Stalled && matched > 0 && matched+maxLag >= o.applied
}

func (o *office) dead(member *metadata.Member) bool { return o.member.mesh.Peer(member.RaftID).Dead }

// keepUp makes the decisions that follow from time, of which d has passed.
func (o *office) keepUp(d time.Duration) error {
	if o.busy() {
		return nil
	}
	if err := o.propose(controller.GrowInternalTopics(o.image, o.settings)); err != nil {
		return err
	}
	replication := &o.settings.Replication
	if o.sinceRebalance += d; !replication.AutoLeaderRebalance || o.sinceRebalance < replication.RebalanceInterval {
		return nil
	}
	records := controller.PreferLeaders(o.image, o.settings)
	if len(records) < controller.MaxPreferredElections {
		o.sinceRebalance = 0
	}
	return o.propose(records)
}
