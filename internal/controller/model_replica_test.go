package controller_test

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// entry is a record in a model log. No two appends make the same one.
type entry struct {
	epoch  ids.LeaderEpoch
	serial int
}

// replica is a node of the model. It keeps to the rules that the controller relies
// on, and acts on its own view of the partition, which may be old.
type replica struct {
	controller.Sender
	up         bool
	cleanEpoch ids.BrokerEpoch
	dir        ids.DirID
	offline    bool // its directory has failed
	dirsEpoch  int64
	log        []entry
	synced     int
	view       metadata.Partition

	// These hold for one leader epoch.
	epochStart, watermark int
	followers             map[ids.NodeID]position
	proposal              []ids.NodeID // nil unless one is pending
}

// position is what a leader knows of a follower.
type position struct {
	controller.Sender
	stored, synced int
}

func (r *replica) serves() bool { return r.up && !r.offline }

func (r *replica) leads() bool { return r.serves() && r.view.Leader == r.Node }

func (r *replica) syncs() bool { return r.view.MinISR == 1 || r.view.Lowering }

func (r *replica) sync() { r.synced = len(r.log) }

func (r *replica) truncate(length int) { r.log, r.synced = r.log[:length], min(r.synced, length) }

func (r *replica) learn(p metadata.Partition) {
	if p.LeaderEpoch != r.view.LeaderEpoch || r.followers == nil {
		r.epochStart, r.watermark, r.followers = len(r.log), 0, map[ids.NodeID]position{}
	}
	if p.PartitionEpoch != r.view.PartitionEpoch {
		r.proposal = nil
	}
	if _, ok := p.Replica(r.Node); !ok {
		r.truncate(0)
	}
	if r.view = p; r.syncs() {
		r.sync()
	}
}

func (r *replica) append(serial int) {
	r.log = append(r.log, entry{r.view.LeaderEpoch, serial})
	if r.syncs() {
		r.sync()
	}
}

// follow copies up to count records from a leader, if both are at the same epoch.
func (r *replica) follow(leader *replica, count int) {
	_, assigned := r.view.Replica(r.Node)
	if !r.serves() || !assigned || r == leader || !leader.leads() || leader.view.LeaderEpoch != r.view.LeaderEpoch {
		return
	}
	r.truncate(sharedPrefix(r.log, leader.log))
	r.log = append(r.log, leader.log[len(r.log):min(len(r.log)+count, len(leader.log))]...)
	if leader.syncs() {
		r.sync()
	}
	leader.followers[r.Node] = position{r.Sender, len(r.log), r.synced}
}

// advance moves the watermark: it waits for the larger set and counts by the smaller.
func (r *replica) advance() {
	if len(r.view.ISR) < int(r.view.MinISR) || r.proposal != nil && len(r.proposal) < int(r.view.MinISR) {
		return
	}
	lowest := len(r.log)
	for _, node := range slices.Concat(r.view.ISR, r.proposal) {
		if node != r.Node {
			lowest = min(lowest, r.stored(node))
		}
	}
	r.watermark = max(r.watermark, lowest)
}

// stored returns what counts of a follower's log, under the rule in force.
func (r *replica) stored(node ids.NodeID) int {
	if r.syncs() {
		return r.followers[node].synced
	}
	return r.followers[node].stored
}

// propose asks to drop a follower that is in sync, or to add one that has caught up. For the
// leader itself, it asks only for the minimum ISR to be lowered.
func (r *replica) propose(id controller.PartitionID, node ids.NodeID) (controller.Report, bool) {
	_, heard := r.followers[node]
	lacks := func(member ids.NodeID) bool {
		return member != r.Node && r.stored(member) < max(r.watermark, r.epochStart)
	}
	switch {
	case !r.leads() || r.proposal != nil || node == r.Node && !r.view.Lowering:
		return controller.Report{}, false
	case node == r.Node:
		r.proposal = r.view.ISR
	case slices.Contains(r.view.ISR, node):
		r.proposal = slices.DeleteFunc(slices.Clone(r.view.ISR), func(other ids.NodeID) bool { return other == node })
	case heard && !lacks(node):
		r.proposal = append(slices.Clone(r.view.ISR), node)
	default:
		return controller.Report{}, false
	}
	change := controller.ISRChange{PartitionID: id, PartitionEpoch: r.view.PartitionEpoch}
	change.Synced = r.view.Lowering && !slices.ContainsFunc(r.proposal, lacks)
	for _, member := range r.proposal {
		change.ISR = append(change.ISR, controller.Sender{Node: member, Epoch: r.followers[member].Epoch})
	}
	return controller.Report{Sender: r.Sender, ISRs: []controller.ISRChange{change}}, true
}

// report tells where the log is and, if there is no leader, how long.
func (r *replica) report(id controller.PartitionID) controller.Report {
	report := controller.Report{Sender: r.Sender, Disks: r.disks(), Dirs: []controller.DirReport{{PartitionID: id, Dir: r.dir}}}
	if r.view.Leader == ids.NoNode && !r.offline {
		end := controller.EndReport{PartitionID: id, LeaderEpoch: r.view.LeaderEpoch, Epoch: ids.NoLeaderEpoch, End: ids.Offset(len(r.log))}
		if len(r.log) > 0 {
			end.Epoch = r.log[len(r.log)-1].epoch
		}
		report.Ends = append(report.Ends, end)
	}
	return report
}

func (r *replica) disks() *controller.DisksReport {
	if r.offline {
		return &controller.DisksReport{Epoch: r.dirsEpoch, Offline: []ids.DirID{r.dir}}
	}
	return &controller.DisksReport{Epoch: r.dirsEpoch, Online: []ids.DirID{r.dir}}
}

func sharedPrefix(a, b []entry) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
