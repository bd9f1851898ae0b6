package membership

import (
	"log/slog"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// narrate logs what an operator should know of a decision that was made on image:
// who joins and votes, and whether partitions lose their last leader.
func narrate(logger *slog.Logger, image *metadata.Image, records []metadata.Record) {
	var offline int
	var example string
	for _, record := range records {
		switch r := record.(type) {
		case metadata.MemberRecord:
			narrateMember(logger, image.Member(r.Member.Node), &r.Member)
		case metadata.RemoveMemberRecord:
			logger.Info("forgetting a node that has long been silent", "node", r.Node)
		case metadata.PartitionRecord:
			if topic := image.TopicByID(r.Topic); topic != nil && r.Partition.Leader == ids.NoNode {
				offline++
				example = ids.Partition{Topic: topic.Name, Index: r.Index}.String()
			}
		}
	}
	if offline > 0 {
		logger.Warn("partitions have no leader until a replica with all of their records is back, or an unclean election is asked for",
			"partitions", offline, "such_as", example)
	}
}

func narrateMember(logger *slog.Logger, old, member *metadata.Member) {
	logger = logger.With("node", member.Node, "address", member.Endpoint.Address())
	switch {
	case old == nil:
		logger.Info("a node joins the cluster")
	case old.RaftID != member.RaftID:
		logger.Warn("a node with an empty metadata directory takes the place of its former self")
	case member.Voter && !old.Voter:
		logger.Info("a node becomes a voter")
	case old.Voter && !member.Voter:
		logger.Info("a node stops being a voter")
	}
}
