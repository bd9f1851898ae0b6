package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

func topicMoveCommand() *cobra.Command {
	var indexes, to []int32
	cmd := &cobra.Command{
		Use:     "move TOPIC",
		Short:   "Put partitions on the nodes of your choice",
		Long:    "Put a topic's partitions on the nodes of your choice, whatever their racks.\n\n" + movingHelp,
		Example: "  odradek topic move orders --partition 3 --to 4,2,1",
		PreRunE: func(*cobra.Command, []string) error {
			if len(slices.Compact(slices.Sorted(slices.Values(to)))) < len(to) {
				return errors.New("--to names a node twice")
			}
			return nil
		},
	}
	cmd.Flags().Var(commas(&to, nodeID), "to", "the `NODES` with commas between them, the preferred leader first")
	_ = cmd.MarkFlagRequired("to") // the flag is there
	partitionsFlag(cmd, &indexes)
	f := addMoveFlags(cmd)
	return remote(cmd, func(s *session, topic []string) error {
		if _, err := s.Partitions(s.ctx, topic, indexes); err != nil {
			return err
		}
		cluster, err := f.survey(s)
		if err != nil {
			return err
		}
		moves := []plan.Move{}
		for _, p := range cluster.Partitions {
			if p.Topic == topic[0] && among(indexes, p.Index) && !slices.Equal(p.Target(), to) {
				m := plan.Move{Topic: p.Topic, Partition: p.Index, From: p.Target(), To: to}
				m.Bytes = cluster.Size(p) * int64(len(m.Added()))
				moves = append(moves, m)
			}
		}
		if err := f.carryOut(s, cluster, moves); err != nil {
			return err
		}
		if !*f.dryRun {
			s.say("Moved %s.", count(len(moves), "partition"))
		}
		return s.show(moves, func() {})
	}).completeTopics()
}
