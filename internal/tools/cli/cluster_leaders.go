package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func electCommand() *cobra.Command {
	var (
		topics  []string
		indexes []int32
	)
	cmd := &cobra.Command{
		Use:   "elect",
		Short: "Give leadership back to the preferred replicas, or force a leader",
		Long: `Have each partition's first replica lead it, where that is in sync and not drained.

With --unclean, give each partition that has no leader any replica that is up. That
replica may lack committed records, which are then lost for good.`,
		Example: "  odradek cluster elect\n  odradek cluster elect --unclean --topic orders --partition 3",
		PreRunE: func(*cobra.Command, []string) error {
			if len(indexes) > 0 && len(topics) == 0 {
				return errors.New("--partition needs a --topic")
			}
			return nil
		},
	}
	cmd.Flags().VarP(commas(&topics, anyText), "topic", "t", "only in the topic `NAME` (repeatable)")
	partitionsFlag(cmd, &indexes)
	unclean := cmd.Flags().Bool("unclean", false, "accept the loss of records, where there is no leader")
	yesFlag(cmd)
	return remote(cmd, func(s *session, _ []string) error {
		partitions, err := s.Partitions(s.ctx, topics, indexes)
		if err != nil {
			return err
		}
		due, err := dueForElection(s, partitions, *unclean)
		if err != nil {
			return err
		}
		if *unclean && len(due) > 0 {
			if err := s.confirm("force a leader on %s, which may lose committed records", admin.Some(due)); err != nil {
				return err
			}
		}
		elections, err := s.Elect(s.ctx, due, *unclean)
		if err != nil {
			return err
		}
		return showElections(s, elections)
	}).cmd
}

func dueForElection(s *session, partitions []admin.Partition, unclean bool) (due []admin.PartitionID, err error) {
	var drained []int32
	if !unclean {
		drained, err = s.Drained(s.ctx)
	}
	for _, node := range drained {
		s.warn("node %d is drained, so the partitions that prefer it keep their leaders", node)
	}
	for _, p := range partitions {
		if p.Leader == admin.NoLeader || !unclean && p.Leader != p.Replicas[0] && !slices.Contains(drained, p.Replicas[0]) {
			due = append(due, p.PartitionID)
		}
	}
	return due, err
}

func showElections(s *session, elections []admin.Election) error {
	failed := slices.DeleteFunc(slices.Clone(elections), func(e admin.Election) bool { return e.Error == "" })
	err := s.show(elections, func() {
		if s.say("Elected %s.", count(len(elections)-len(failed), "leader")); len(failed) > 0 {
			s.say("")
			table(s.out, "TOPIC PARTITION ERROR", failed, func(e admin.Election) []any { return []any{e.Topic, e.Index, e.Error} })
		}
	})
	if len(failed) > 0 {
		return fmt.Errorf("%s failed", count(len(failed), "election"))
	}
	return err
}

// nodeOperand returns where a command's one argument goes.
func nodeOperand(cmd *cobra.Command) *int32 {
	node := new(int32)
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		*node, err = nodeID(args[0])
		return err
	}
	return node
}

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Keep leadership off a node, until that is undone",
		Long: `Hand a broker's partitions to other leaders, and keep it from leading, through restarts
too. It keeps its replicas, and still leads a partition that has no other in sync.`,
		Example: "  odradek cluster drain 2\n  odradek cluster drain 2 --undo",
	}
	node, undo := nodeOperand(cmd), cmd.Flags().Bool("undo", false, "let it lead again")
	type result struct {
		Node    int32               `json:"node"`
		Drained bool                `json:"drained"`
		Leads   []admin.PartitionID `json:"leads"`
	}
	return remote(cmd, func(s *session, _ []string) error {
		led, err := s.Drain(s.ctx, *node, *undo)
		if err != nil {
			return err
		}
		return s.show(result{*node, !*undo, led}, func() {
			switch {
			case *undo:
				s.say("Node %d may lead again, and leads %s.", *node, count(len(led), "partition"))
			case len(led) == 0:
				s.say("Node %d is drained, and leads nothing.", *node)
			default:
				s.say("Node %d is drained, and still leads what has no other replica to take over: %s.", *node, admin.Some(led))
			}
		})
	}).cmd
}
