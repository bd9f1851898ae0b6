package controller

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// The lost nodes may have decided more than the survivor heard of, and clients and logs
// may remember that. Counters leap over all that can have been given out.
const (
	epochLeap      = 10_000
	producerIDLeap = 1 << 32
)

// Recovery says what is left of a cluster that has lost its quorum.
type Recovery struct {
	// Survivor has the metadata, and becomes the only voter.
	Survivor ids.NodeID
	// Intact are the other nodes whose partitions are still on their disks.
	Intact []ids.NodeID
	// Founder is new and random, so that no node with the old log is let in.
	Founder ids.RaftID
}

// Losses is what a Recovery gives up, as far as the survivor's metadata knows.
type Losses struct {
	Nodes []ids.NodeID
	// Whole counts the partitions of which a replica is left that had all committed records.
	Whole int
	// Behind are those of which only other replicas are left, and Gone those with none.
	Behind, Gone []NamedPartition
}

// Recover returns the image with which a survivor goes on alone. Unlike a decision, it is
// for a new log.
//
// Each partition keeps only the replicas that are left, and is being moved back to all that
// it had. So it is served at once, and regains its copies as empty nodes take the lost ids.
func Recover(image *metadata.Image, settings *config.Live, r Recovery) (*metadata.Image, Losses) {
	var losses Losses
	isLost := func(node ids.NodeID) bool { return node != r.Survivor && !slices.Contains(r.Intact, node) }
	records := slices.Collect(image.Records())
	for i, record := range records {
		switch record := record.(type) {
		case metadata.ClusterRecord:
			records[i] = metadata.ClusterRecord{ID: record.ID, Founder: r.Founder}
		case metadata.ProducerIDsRecord:
			records[i] = metadata.ProducerIDsRecord{Next: record.Next + producerIDLeap}
		case metadata.BrokerEpochsRecord:
			records[i] = metadata.BrokerEpochsRecord{Last: record.Last + epochLeap}
		case metadata.MemberRecord:
			if isLost(record.Member.Node) {
				losses.Nodes = append(losses.Nodes, record.Member.Node)
			}
			record.Member.Voter = record.Member.Node == r.Survivor
			records[i] = record
		case metadata.BrokerRecord:
			record.Broker.Fenced = true
			records[i] = record
		case metadata.PartitionRecord:
			record.Partition.LeaderEpoch += epochLeap
			record.Partition.PartitionEpoch += epochLeap
			records[i] = record
		}
	}

	d := newDecision(new(metadata.Image), settings, records...)
	d.reviseAll(func(p *draft) {
		name, kept := NamedPartition{p.topic.Name, p.index}, without(nodesOf(p.Replicas), isLost)
		switch {
		case len(kept) == 0:
			losses.Gone = append(losses.Gone, name)
			return
		case slices.ContainsFunc(kept, p.mayHoldCommitted):
			losses.Whole++
		default:
			losses.Behind = append(losses.Behind, name)
			p.RunnersUp = nil
			for _, node := range kept {
				p.LastELR = with(p.LastELR, unreported(node))
			}
		}
		p.shed(isLost)
	})
	return mustApply(new(metadata.Image), d.records...).After, losses
}

// shed drops the replicas that are lost, and starts a move that adds them anew.
func (p *draft) shed(isLost func(ids.NodeID) bool) {
	target := nodesOf(p.Replicas[:targetSize(p.Partition)])
	kept := without(p.Replicas, func(r metadata.Replica) bool { return isLost(r.Node) })
	if len(kept) == len(p.Replicas) {
		return
	}
	for _, node := range nodesOf(p.Replicas) {
		if isLost(node) {
			p.leaveISR(node)
			p.disqualify(node)
		}
	}
	p.Replicas, p.Move, p.synced = kept, nil, true // a node syncs its logs as it starts
	p.moveTo(target)
}
