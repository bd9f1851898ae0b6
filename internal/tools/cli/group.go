package cli

import (
	"errors"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func groupCommand() *cobra.Command {
	return family("group", "List, describe, seek and delete consumer groups",
		groupListCommand(), groupDescribeCommand(), groupSeekCommand(), groupSettingsCommand(), groupDeleteCommand())
}

func groupListCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "list", Short: "List the groups", Example: "  odradek group list"}, func(s *session, _ []string) error {
		groups, err := s.Groups(s.ctx)
		if err != nil && len(groups) == 0 {
			return err
		}
		return errors.Join(err, s.show(groups, func() {
			table(s.out, "GROUP TYPE STATE COORDINATOR", groups, func(g admin.GroupSummary) []any { return []any{g.Name, g.Type, g.State, g.Coordinator} })
		}))
	}).cmd
}

func groupDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's lag, its members, and why it last rebalanced",
		Long: `Show a group's lag, its members, and why it last rebalanced. The rebalances are the
last ten that its present coordinator has seen; Apache Kafka does not tell them.`,
		Example: "  odradek group describe billing\n  odradek group describe billing --json | jq .lag",
	}
	return remote(cmd, func(s *session, args []string) error {
		g, err := s.DescribeGroup(s.ctx, args[0])
		if err != nil {
			return err
		}
		return s.show(g, func() { writeGroup(s, g) })
	}).completeGroups()
}

func writeGroup(s *session, g admin.Group) {
	s.say("Group %s is %s, with %s and a lag of %d. Node %d coordinates it.", g.Name, g.State, count(len(g.Members), "member"), g.Lag, g.Coordinator)
	if len(g.Partitions) > 0 {
		s.say("")
		table(s.out, "TOPIC PARTITION COMMITTED END LAG MEMBER", g.Partitions, func(p admin.GroupPartition) []any {
			return []any{p.Topic, p.Index, p.Committed, p.End, p.Lag, p.Member}
		})
	}
	if len(g.Members) > 0 {
		s.say("")
		table(s.out, "MEMBER INSTANCE CLIENT-ID HOST PARTITIONS", g.Members, func(m admin.Member) []any {
			return []any{m.ID, m.InstanceID, m.ClientID, m.Host, m.Partitions}
		})
	}
	if len(g.Rebalances) > 0 {
		s.say("")
		table(s.out, "REBALANCED EPOCH MEMBERS MEMBER HOST CAUSE", g.Rebalances, func(r admin.Rebalance) []any {
			if r.Reason != "" {
				r.Cause += ", saying: " + r.Reason
			}
			return []any{r.At, r.Epoch, r.Members, r.Member, r.Host, r.Cause}
		})
	}
}

func groupSeekCommand() *cobra.Command {
	var seek admin.Seek
	cmd := &cobra.Command{
		Use:   "seek GROUP",
		Short: "Set a group's offsets",
		Long: `Set the offsets of a group that has no members. An offset before the start of a
partition counts as its start, and --by stops at either end.

--to takes ` + admin.PositionForms + `.`,
		Example: `  odradek group seek billing --to 2h --dry-run
  odradek group seek billing --to start --topic orders
  odradek group seek billing --by 1 --topic orders --partition 3`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("by").Changed && seek.By == 0 {
				return errors.New("--by 0 would change nothing")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.Var(one(&seek.To, position), "to", "to `POSITION` in each partition")
	flags.Var(one(&seek.By, number[int64](math.MinInt32)), "by", "by `N` offsets, or back with -N")
	flags.VarP(commas(&seek.Topics, anyText), "topic", "t", "in the topic `NAME` (repeatable; default: those that it has offsets in)")
	partitionsFlag(cmd, &seek.Partitions)
	dryRun := dryRunFlag(cmd)
	yesFlag(cmd)
	cmd.MarkFlagsOneRequired("to", "by")
	cmd.MarkFlagsMutuallyExclusive("to", "by")
	return remote(cmd, func(s *session, args []string) error {
		seek.Group = args[0]
		shifts, err := s.PlanSeek(s.ctx, seek)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(shifts, func(s admin.Shift) bool { return s.From != nil }) {
			s.warn("group %s has no offsets there; if it is not meant to be new, check its name", seek.Group)
		}
		if err := s.show(shifts, func() { shiftsTable(s.out, shifts) }); err != nil || *dryRun {
			return err
		}
		if shifts = slices.DeleteFunc(shifts, func(s admin.Shift) bool { return s.From != nil && *s.From == s.To }); len(shifts) == 0 {
			s.say("There is nothing to change.")
			return nil
		}
		if err := s.confirm("set %s of group %s", count(len(shifts), "offset"), seek.Group); err != nil {
			return err
		}
		return s.done(s.Commit(s.ctx, seek.Group, shifts), "Set %s of group %s.", count(len(shifts), "offset"), seek.Group)
	}).completeGroups()
}

func groupSettingsCommand() *cobra.Command {
	var (
		edit  editFlags
		edits admin.Edits
	)
	cmd := &cobra.Command{
		Use:     "settings GROUP",
		Short:   "Show or change the settings of one group",
		Example: "  odradek group settings billing --set consumer.session.timeout.ms=60000",
		PreRunE: func(*cobra.Command, []string) (err error) {
			edits, err = edit.edits()
			return err
		},
	}
	edit.add(cmd.Flags())
	return remote(cmd, func(s *session, args []string) error {
		if len(edits) > 0 {
			return alterSettings(s, admin.OfGroup(args[0]), edits)
		}
		settings, err := s.Settings(s.ctx, admin.OfGroup(args[0]))
		if err != nil {
			return err
		}
		return s.show(settings, func() { settingsTable(s.out, settings) })
	}).completeGroups()
}

func groupDeleteCommand() *cobra.Command {
	var topics []string
	cmd := &cobra.Command{
		Use:     "delete GROUP...",
		Short:   "Delete groups that have no members, or only some of their offsets",
		Example: "  odradek group delete billing\n  odradek group delete billing --topic orders",
	}
	cmd.Flags().VarP(commas(&topics, anyText), "topic", "t", "only the offsets in the topic `NAME`, which no member may subscribe to (repeatable)")
	yesFlag(cmd)
	return remote(cmd, func(s *session, names []string) error {
		what, remove := "", func(name string) error { return s.DeleteGroup(s.ctx, name) }
		if len(topics) > 0 {
			partitions, err := s.Partitions(s.ctx, topics, nil)
			if err != nil {
				return err
			}
			what, remove = "the offsets in "+admin.Some(topics)+" of ", func(name string) error { return s.DeleteOffsets(s.ctx, name, partitions) }
		}
		if err := s.confirm("delete %s%s (%s) for good", what, count(len(names), "group"), admin.Some(names)); err != nil {
			return err
		}
		return each(s, names, func(name string) (string, error) { return name, remove(name) },
			func(name string) string { return "Deleted " + what + "group " + name + "." })
	}).completeGroups()
}
