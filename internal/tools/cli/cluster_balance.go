package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/plan"
)

func balanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "balance",
		Short: "Even out replicas and leaders over the nodes",
		Long: `Even out the number of replicas and of leaders over the nodes, with as few copies as
that takes. Each partition ends up on as many racks as it can have. One with a replica
on a cordoned node stays as it is.

` + movingHelp,
		Example: "  odradek cluster balance --dry-run\n  odradek cluster balance --throttle 50MiB",
	}
	f := addMoveFlags(cmd)
	return remote(cmd, func(s *session, _ []string) error {
		cluster, err := f.survey(s)
		if err != nil {
			return err
		}
		for _, node := range cluster.Nodes {
			if node.IsBroker && !node.Up {
				return fmt.Errorf(`node %d is down, and would get no share; start it, or run "odradek cluster decommission %[1]d"`, node.ID)
			}
		}
		moves := plan.Balance(cluster.Layout())
		if err := f.carryOut(s, cluster, moves); err != nil {
			return err
		}
		if len(moves) == 0 || !*f.dryRun {
			s.say("The cluster is balanced.")
		}
		return s.show(moves, func() {})
	}).cmd
}
