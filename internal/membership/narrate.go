package membership

import (
	"context"
	"log/slog"
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// narrate logs what an operator should know of a decision that was made on image.
func narrate(logger *slog.Logger, image *metadata.Image, records []metadata.Record) {
	counts, examples := make(map[turn]int), make(map[turn]string)
	for _, record := range records {
		switch r := record.(type) {
		case metadata.MemberRecord:
			narrateMember(logger, image, &r.Member)
		case metadata.RemoveMemberRecord:
			logger.Info("forgetting a node that has long been silent", "node", r.Node)
		case metadata.RemoveBrokerRecord:
			logger.Warn("unregistering a broker; any replica that is still assigned to it stays offline until it is moved", "node", r.Node)
		case metadata.PartitionRecord:
			if topic := image.TopicByID(r.Topic); topic != nil && r.Index < topic.NumPartitions() {
				old, _ := topic.Partition(r.Index)
				if t := turnOf(old, r.Partition); t.message != "" {
					counts[t], examples[t] = counts[t]+1, ids.Partition{Topic: topic.Name, Index: r.Index}.String()
				}
			}
		}
	}
	for t, count := range counts {
		logger.Log(context.Background(), t.level, t.message, "partitions", count, "such_as", examples[t])
	}
}

// turn is something that can happen to a partition.
type turn struct {
	level   slog.Level
	message string
}

// turnOf returns the zero turn for a change that is routine.
func turnOf(old, p metadata.Partition) turn {
	hasStandby := func(p metadata.Partition) bool { return len(p.ISR)+len(p.ELR)+len(p.LastELR) > 0 }
	wasStandby := slices.Contains(old.ISR, p.Leader) || slices.Contains(old.ELR, p.Leader) || slices.Contains(old.RunnersUp, p.Leader) ||
		slices.ContainsFunc(old.LastELR, func(c metadata.Candidate) bool { return c.Node == p.Leader })
	switch {
	case !hasStandby(p) && hasStandby(old):
		return turn{slog.LevelWarn, "no replica is known to have all records of some partitions; they have no leader until an unclean election is asked for"}
	case p.Leader == ids.NoNode && old.Leader != ids.NoNode:
		return turn{slog.LevelWarn, "partitions have no leader until an eligible replica is back"}
	// One that has company in the ISR has just caught up, at the end of a move.
	case p.Leader != ids.NoNode && !wasStandby && len(p.ISR) == 1:
		return turn{slog.LevelWarn, "electing leaders that may lack committed records"}
	case p.Leader != ids.NoNode && old.Leader == ids.NoNode:
		return turn{slog.LevelInfo, "partitions have a leader again"}
	case p.Move != nil && old.Move == nil:
		return turn{slog.LevelInfo, "partitions begin to move"}
	case p.Move == nil && old.Move != nil:
		return turn{slog.LevelInfo, "moves of partitions end"}
	}
	return turn{}
}

func narrateMember(logger *slog.Logger, image *metadata.Image, member *metadata.Member) {
	old := image.Member(member.Node)
	logger = logger.With("node", member.Node, "address", member.Endpoint.Address())
	switch {
	case old == nil:
		logger.Info("a node joins the cluster")
	case old.RaftID != member.RaftID:
		logger.Warn("a node with another metadata directory takes the id of one that is down; replicas in directories that it lacks count as lost")
	case member.Endpoint != old.Endpoint && member.Voter == old.Voter && image.NumMembers() > 1:
		logger.Info("a node has a new address")
	case member.Voter && !old.Voter:
		logger.Info("a node becomes a voter")
	case old.Voter && !member.Voter:
		logger.Info("a node stops being a voter")
	}
}
