package membership

import (
	"context"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

var joinOp = op[metadata.Member, Place]{"join", func(o *office, applicant metadata.Member) ([]metadata.Record, Place, error) {
	records, node, err := controller.Join(o.image, applicant, o.dead)
	return records, Place{Cluster: o.image.ClusterID, Node: node}, err
}}

// seatedOp is answered once a node has caught up, and all who are to vote do. So when
// a third node has started, the cluster can lose any one.
var seatedOp = command("seated", func(o *office, node ids.NodeID) ([]metadata.Record, error) {
	if member := o.image.Member(node); member == nil || !o.ready(member) || o.seats() != nil {
		return nil, errNotYet
	}
	return nil, nil
})

var registerOp = op[controller.Registration, ids.BrokerEpoch]{
	"register",
	func(o *office, r controller.Registration) ([]metadata.Record, ids.BrokerEpoch, error) {
		member, old := o.image.Member(r.Node), o.image.Broker(r.Node)
		// The call may be a late one, from a start that is over. See standings
		// for why the dead have to be known first.
		if member == nil || o.member.mesh.Peer(member.RaftID).Incarnation != r.Incarnation ||
			old != nil && old.Epoch != r.CleanEpoch && !o.rollCalled() {
			return nil, 0, errNotYet
		}
		records, epoch := controller.Register(o.image, o.settings, r)
		return records, epoch, nil
	},
}

var shutDownOp = command("shut-down", func(o *office, sender controller.Sender) ([]metadata.Record, error) {
	return controller.ShutDown(o.image, o.settings, sender), nil
})

var reportOp = command("report", func(o *office, report controller.Report) ([]metadata.Record, error) {
	return controller.Accept(o.image, o.settings, report), nil
})

// Report tells the controller of this broker's replicas.
func (m *Member) Report(ctx context.Context, report controller.Report) error {
	return errorOf(reportOp.call(ctx, m, report))
}

var catchUpOp = command("catch-up", func(*office, nothing) ([]metadata.Record, error) { return nil, nil })

// CatchUp returns once Image has all that was committed when it was called.
func (m *Member) CatchUp(ctx context.Context) error {
	return errorOf(catchUpOp.call(ctx, m, nothing{}))
}

var unregisterBrokerOp = command("unregister-broker", func(o *office, node ids.NodeID) ([]metadata.Record, error) {
	return controller.Unregister(o.image, o.settings, node)
})

// UnregisterBroker removes a broker's registration.
func (m *Member) UnregisterBroker(ctx context.Context, node ids.NodeID) error {
	return errorOf(unregisterBrokerOp.call(ctx, m, node))
}

var unregisterControllerOp = command("unregister-controller", func(o *office, node ids.NodeID) ([]metadata.Record, error) {
	return controller.UnregisterController(o.image, node)
})

// UnregisterController takes the controller role from a node, until it starts again.
func (m *Member) UnregisterController(ctx context.Context, node ids.NodeID) error {
	return errorOf(unregisterControllerOp.call(ctx, m, node))
}

type voter struct {
	Node ids.NodeID
	Dir  ids.DirID
}

var addVoterOp = command("add-voter", func(o *office, v voter) ([]metadata.Record, error) {
	return controller.AddVoter(o.image, v.Node, v.Dir, o.ready)
})

// AddVoter gives a vote to the node with that metadata directory.
func (m *Member) AddVoter(ctx context.Context, node ids.NodeID, dir ids.DirID) error {
	return errorOf(addVoterOp.call(ctx, m, voter{node, dir}))
}

var removeVoterOp = command("remove-voter", func(o *office, v voter) ([]metadata.Record, error) {
	return controller.RemoveVoter(o.image, v.Node, v.Dir, o.ready)
})

// RemoveVoter takes the vote from the node with that metadata directory.
func (m *Member) RemoveVoter(ctx context.Context, node ids.NodeID, dir ids.DirID) error {
	return errorOf(removeVoterOp.call(ctx, m, voter{node, dir}))
}

// Quorum is the metadata log as its leader sees it. Positions count entries from 0,
// and are each the first that is not yet committed, or had.
type Quorum struct {
	Leader          ids.NodeID
	Term, Committed int64
	Members         []MemberProgress
}

// MemberProgress says how far one member has come. What is unknown is -1.
type MemberProgress struct {
	metadata.Member
	End                     int64
	LastHeardMs, CaughtUpMs int64
}

var describeQuorumOp = op[nothing, Quorum]{"describe-quorum", func(o *office, _ nothing) ([]metadata.Record, Quorum, error) {
	q := Quorum{Leader: o.node, Term: int64(o.term), Committed: int64(o.applied)}
	matched, now := o.member.quorum.Matched(), o.member.opts.Now()
	for member := range o.image.Members() {
		p := MemberProgress{Member: *member, End: -1, LastHeardMs: -1, CaughtUpMs: -1}
		if end := matched[member.RaftID]; end > 0 {
			p.End, p.LastHeardMs = int64(end), now.Add(-o.member.mesh.Peer(member.RaftID).Silence).UnixMilli()
		}
		if p.End >= q.Committed {
			p.CaughtUpMs = p.LastHeardMs
		}
		q.Members = append(q.Members, p)
	}
	return nil, q, nil
}}

// DescribeQuorum asks the leader.
func (m *Member) DescribeQuorum(ctx context.Context) (Quorum, error) {
	return describeQuorumOp.call(ctx, m, nothing{})
}

var updateFeaturesOp = validatable("update-features", func(o *office, updates []controller.FeatureUpdate) ([]metadata.Record, nothing, error) {
	records, err := controller.UpdateFeatures(o.image, updates)
	return records, nothing{}, err
})

// UpdateFeatures changes the levels of features, all or none, or with validateOnly
// says what would happen.
func (m *Member) UpdateFeatures(ctx context.Context, updates []controller.FeatureUpdate, validateOnly bool) error {
	return errorOf(updateFeaturesOp.call(ctx, m, list[controller.FeatureUpdate]{updates, validateOnly}))
}

var producerIDsOp = op[nothing, controller.ProducerIDBlock]{
	"producer-ids",
	func(o *office, _ nothing) ([]metadata.Record, controller.ProducerIDBlock, error) {
		records, block := controller.AllocateProducerIDs(o.image)
		return records, block, nil
	},
}

// NextProducerID returns an id that no producer of this cluster has ever had.
func (m *Member) NextProducerID(ctx context.Context) (ids.ProducerID, error) {
	var block controller.ProducerIDBlock
	select {
	case block = <-m.producerIDs:
	case <-ctx.Done():
		return ids.NoProducerID, ctx.Err()
	}
	defer func() { m.producerIDs <- block }()

	if block.First == block.End {
		var err error
		if block, err = producerIDsOp.call(ctx, m, nothing{}); err != nil {
			return ids.NoProducerID, err
		}
	}
	id := block.First
	block.First++
	return id, nil
}
