package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func voterCommand() *cobra.Command {
	type result struct {
		Node  int32 `json:"node"`
		Voter bool  `json:"voter"`
	}
	var address string
	add := &cobra.Command{
		Use:     "add NODE",
		Short:   "Give a running node with the controller role a vote",
		Example: "  odradek cluster voter add 4",
	}
	add.Flags().Var(one(&address, anyText), "address", "its controller listener, as `HOST:PORT`; only Apache Kafka needs that")
	added := nodeOperand(add)
	remote(add, func(s *session, _ []string) error {
		if err := s.AddVoter(s.ctx, *added, address); err != nil {
			return err
		}
		return s.show(result{*added, true}, func() { s.say("Node %d is a voter.", *added) })
	})

	remove := &cobra.Command{
		Use:     "remove NODE",
		Short:   "Take a node's vote, and leave it in the cluster",
		Long:    "Take a node's vote, and leave it in the cluster. If too few voters are left, another node gets one.",
		Example: "  odradek cluster voter remove 3",
	}
	removed := nodeOperand(remove)
	yesFlag(remove)
	remote(remove, func(s *session, _ []string) error {
		if err := s.confirm("take the vote of node %d", *removed); err != nil {
			return err
		}
		if err := s.RemoveVoter(s.ctx, *removed); err != nil {
			return err
		}
		return s.show(result{*removed, false}, func() { s.say("Node %d is no voter.", *removed) })
	})
	return family("voter", "Add and remove the voters, who elect the controller", add, remove)
}

func featuresCommand() *cobra.Command {
	var level int16
	cmd := &cobra.Command{
		Use:     "features [FEATURE] [LEVEL]",
		Short:   "Show the levels of the cluster's features, or change one",
		Example: "  odradek cluster features\n  odradek cluster features transaction.version 1",
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 2 {
				level, err = number[int16](0)(args[1])
			}
			return err
		},
	}
	yesFlag(cmd)
	return remote(cmd, func(s *session, args []string) error {
		features, err := s.Features(s.ctx)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			if features = slices.DeleteFunc(features, func(f admin.Feature) bool { return f.Name != args[0] }); len(features) == 0 {
				return fmt.Errorf(`there is no feature %q; "odradek cluster features" shows those that there are`, args[0])
			}
		}
		if len(args) == 2 && level != features[0].Level {
			if err := s.confirm("take %s from %d to %d, which may be for good", args[0], features[0].Level, level); err != nil {
				return err
			}
			if err := s.SetFeature(s.ctx, features[0], level); err != nil {
				return err
			}
			features[0].Level = level
		}
		return s.show(features, func() {
			table(s.out, "FEATURE LEVEL MIN MAX", features, func(f admin.Feature) []any { return []any{f.Name, f.Level, f.Min, f.Max} })
		})
	}).cmd
}
