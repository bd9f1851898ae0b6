package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func topicCommand() *cobra.Command {
	return family("topic", "Create, list, describe, alter, move, trim and delete topics",
		topicCreateCommand(), topicListCommand(), topicDescribeCommand(), topicAlterCommand(), topicMoveCommand(), topicTrimCommand(), topicDeleteCommand())
}

func topicCreateCommand() *cobra.Command {
	var (
		partitions  int32
		replicas    int16
		edit        editFlags
		settings    admin.Edits
		ifNotExists bool
	)
	cmd := &cobra.Command{
		Use:   "create TOPIC...",
		Short: "Create topics",
		Example: `  odradek topic create orders --partitions 12
  odradek topic create users --replicas 3 --set cleanup.policy=compact`,
		PreRunE: func(*cobra.Command, []string) (err error) {
			settings, err = edit.edits()
			return err
		},
	}
	flags := cmd.Flags()
	flags.VarP(one(&partitions, number[int32](1)), "partitions", "p", "with `N` partitions (default: the cluster's num.partitions)")
	flags.VarP(one(&replicas, number[int16](1)), "replicas", "r", "with `N` replicas of each (default: the cluster's)")
	flags.StringArrayVar(&edit.set, "set", nil, "with a setting, as `KEY=VALUE` (repeatable)")
	flags.BoolVar(&ifNotExists, "if-not-exists", false, "leave a topic that exists as it is, and succeed")

	type result struct {
		admin.TopicSummary
		Created bool `json:"created"`
	}
	return remote(cmd, func(s *session, names []string) error {
		return each(s, names, func(name string) (result, error) {
			created, err := s.CreateTopic(s.ctx, name, partitions, replicas, settings)
			if !ifNotExists || !errors.Is(err, kerr.TopicAlreadyExists) {
				return result{created, true}, err
			}
			found, err := s.Topics(s.ctx, name)
			if err != nil {
				return result{}, err
			}
			return result{TopicSummary: found[0].Summary()}, nil
		}, func(r result) string {
			what := map[bool]string{true: "Created topic %s", false: "Topic %s exists"}[r.Created]
			return fmt.Sprintf(what+", with %s and %s of each.", r.Name, count(r.Partitions, "partition"), count(r.Replicas, "replica"))
		})
	}).cmd
}

func topicListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the topics", Example: "  odradek topic list --json | jq -r '.[].name'"}
	internal := cmd.Flags().Bool("internal", false, "also list the cluster's own topics")
	return remote(cmd, func(s *session, _ []string) error {
		topics, err := s.Topics(s.ctx)
		if err != nil {
			return err
		}
		listed := []admin.TopicSummary{}
		for _, topic := range topics {
			if *internal || !topic.Internal {
				listed = append(listed, topic.Summary())
			}
		}
		return s.show(listed, func() {
			table(s.out, "TOPIC PARTITIONS REPLICAS", listed, func(t admin.TopicSummary) []any { return []any{t.Name, t.Partitions, t.Replicas} })
		})
	}).cmd
}

func topicDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "describe TOPIC", Short: "Show a topic's partitions and settings", Example: "  odradek topic describe orders"}
	all := cmd.Flags().Bool("all", false, "also show the settings that are at their defaults")
	return remote(cmd, func(s *session, args []string) error {
		topic, err := s.DescribeTopic(s.ctx, args[0])
		if err != nil {
			return err
		}
		if !*all {
			topic.Settings = topic.Settings.NotDefault()
		}
		return s.show(topic, func() {
			s.say("Topic %s has the id %s.", topic.Name, topic.ID)
			s.say("")
			table(s.out, "PARTITION LEADER REPLICAS IN-SYNC START END SIZE", topic.Partitions, func(p admin.PartitionDetail) []any {
				return []any{p.Index, leaderCell(p.Leader), p.Replicas, p.ISR, p.Start, p.End, sizeCell(p.Bytes)}
			})
			if len(topic.Settings) > 0 {
				s.say("")
				settingsTable(s.out, topic.Settings)
			}
		})
	}).completeTopics()
}

func topicTrimCommand() *cobra.Command {
	var (
		before  admin.Position
		indexes []int32
	)
	cmd := &cobra.Command{
		Use:   "trim TOPIC",
		Short: "Delete a topic's records up to an offset or a time",
		Long:  "Delete a topic's records before a position, which is one of:\n" + admin.PositionForms + ".",
		Example: `  odradek topic trim orders --before 7d
  odradek topic trim orders --before 1500 --partition 3
  odradek topic trim orders --before end --yes`,
	}
	cmd.Flags().Var(one(&before, position), "before", "keep only what is at `POSITION` or later")
	_ = cmd.MarkFlagRequired("before") // the flag is there
	partitionsFlag(cmd, &indexes)
	dryRun := dryRunFlag(cmd)
	yesFlag(cmd)
	return remote(cmd, func(s *session, args []string) error {
		partitions, err := s.Partitions(s.ctx, args, indexes)
		if err != nil {
			return err
		}
		shifts, err := s.PlanTrim(s.ctx, partitions, before)
		if err != nil {
			return err
		}
		if err := s.show(shifts, func() { shiftsTable(s.out, shifts) }); err != nil || *dryRun {
			return err
		}
		var offsets int64
		for _, shift := range shifts {
			offsets += shift.To - *shift.From
		}
		if offsets == 0 {
			s.say("There is nothing to delete.")
			return nil
		}
		if err := s.confirm("delete up to %s of %s for good", count(offsets, "record"), args[0]); err != nil {
			return err
		}
		return s.done(s.Trim(s.ctx, shifts), "Trimmed topic %s.", args[0])
	}).completeTopics()
}

func topicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete TOPIC...", Short: "Delete topics with their records", Example: "  odradek topic delete orders users"}
	ifExists := cmd.Flags().Bool("if-exists", false, "pass over a topic that does not exist")
	yesFlag(cmd)
	return remote(cmd, func(s *session, names []string) error {
		found, err := s.Topics(s.ctx, names...)
		if err != nil && (!*ifExists || admin.IsDenied(err) || !errors.Is(err, kerr.UnknownTopicOrPartition)) {
			return err
		}
		names = nil
		for _, topic := range found {
			if names = append(names, topic.Name); topic.Internal {
				s.warn("%s is the cluster's own: the offsets of all groups, or the state of all transactions, go with it", topic.Name)
			}
		}
		if names = slices.Compact(names); len(names) > 0 {
			if err := s.confirm("delete %s (%s) with all records", count(len(names), "topic"), admin.Some(names)); err != nil {
				return err
			}
		}
		return each(s, names, func(name string) (string, error) { return name, s.DeleteTopic(s.ctx, name) },
			func(name string) string { return "Deleted topic " + name + "." })
	}).completeTopics()
}
