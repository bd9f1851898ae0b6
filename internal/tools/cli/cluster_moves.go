package cli

import (
	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/plan"
)

func movesCommand() *cobra.Command {
	var throttle int64
	cmd := &cobra.Command{
		Use:   "moves",
		Short: "Show, throttle, await or cancel the moves under way",
		Long: `Show the partitions that are being moved, and what holds each up. Both --wait and
--cancel end by removing the throttle. --cancel also stops a command that started them.`,
		Example: "  odradek cluster moves\n  odradek cluster moves --throttle 200MiB\n  odradek cluster moves --cancel",
	}
	cmd.Flags().Var(one(&throttle, byteRate), "throttle", "copy at most `BYTES` a second to each node from now on, or none")
	wait := cmd.Flags().Bool("wait", false, "show their progress until they have ended")
	cancel := cmd.Flags().Bool("cancel", false, "take each back to the replicas that it had")
	yesFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("cancel", "wait")
	cmd.MarkFlagsMutuallyExclusive("cancel", "throttle")
	return remote(cmd, func(s *session, _ []string) error {
		var replaced *admin.Setting
		moves, err := showMoves(s)
		switch {
		case err != nil:
		case *cancel && len(moves) > 0:
			if err = s.confirm("cancel %s", count(len(moves), "move")); err == nil {
				err = s.done(s.Cancel(s.ctx, moves), "Cancelled %s.", count(len(moves), "move"))
			}
		case *cancel:
			err = s.Unthrottle(s.ctx, nil)
		case cmd.Flag("throttle").Changed && len(moves) > 0:
			if replaced, err = s.Throttle(s.ctx, moves, throttle); replaced != nil {
				s.warn("this replaces the cluster's own %s=%s; set that again afterwards, unless this command has --wait or the one that began the moves still runs", replaced.Name, *replaced.Value)
			}
			err = s.done(err, "Changed the throttle.")
		}
		if err != nil || !*wait {
			return err
		}
		if err := s.withProgress(func(report func(admin.Progress)) error { return s.AwaitMoves(s.ctx, report) }); err != nil {
			return err
		}
		return s.done(s.Unthrottle(s.ctx, replaced), "No move or throttle is left.")
	}).cmd
}

func showMoves(s *session) (moves []plan.Move, _ error) {
	states, err := s.Moves(s.ctx)
	if err != nil {
		return nil, err
	}
	for _, state := range states {
		moves = append(moves, state.Move)
	}
	return moves, s.show(states, func() {
		if len(states) == 0 {
			s.say("No partition is being moved.")
			return
		}
		table(s.out, "TOPIC PARTITION FROM TO COPIED OF HELD-UP-BECAUSE", states, func(m admin.MoveState) []any {
			return []any{m.Topic, m.Partition, m.From, m.To, byteSize(m.Copied), byteSize(m.Bytes), m.Blocker}
		})
	})
}
