package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// recheck is the time between two looks at a cluster that is waited for.
const recheck = 250 * time.Millisecond

func healthCommand() *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Say what is wrong, and which nodes are safe to restart",
		Long: `Say what is wrong with the cluster, and which nodes are safe to restart.

The exit status is 5 if there is a problem: no controller, a node or disk that is down, a
full disk, or a replica that is out of sync. A warning, such as for topics that have a
single copy, does not count. With --node or --restart, it answers only that question.`,
		Example: `  odradek cluster health
  odradek cluster health --restart 2 --wait 10m && ssh kafka-2 sudo systemctl restart odradek
  odradek cluster health --node 2 --wait 10m`,
	}
	node := nodeFlag(cmd, "node", "succeed if the node `ID` is up and in sync")
	restart := nodeFlag(cmd, "restart", "succeed if the node `ID` can stop without holding anything up")
	cmd.Flags().Var(one(&wait, duration), "wait", "go on looking for up to `TIME`, until it would succeed")
	cmd.MarkFlagsMutuallyExclusive("node", "restart")
	var deadline time.Time
	s := remote(cmd, func(s *session, _ []string) error {
		for {
			var health admin.Health
			cluster, err := s.Survey(s.ctx)
			if err == nil {
				health = cluster.Health()
				err = verdict(health, *node, *restart)
			}
			if err != nil && !admin.IsDenied(err) && time.Now().Before(deadline) && s.ctx.Err() == nil {
				time.Sleep(recheck)
				continue
			}
			if health.Nodes == nil {
				return err
			}
			return errors.Join(err, s.show(health, func() { writeHealth(s, health) }))
		}
	})
	cmd.PreRun = func(*cobra.Command, []string) { s.wait, deadline = wait, time.Now().Add(wait) }
	return cmd
}

func verdict(h admin.Health, node, restart int32) error {
	asked := max(node, restart)
	at := slices.IndexFunc(h.Nodes, func(n admin.NodeHealth) bool { return n.Node == asked })
	switch {
	case asked == admin.AnyNode && !h.Healthy:
		return unsound{fmt.Errorf("the cluster has %s", count(len(h.Problems), "problem"))}
	case asked == admin.AnyNode:
	case at < 0:
		return unsound{fmt.Errorf("the cluster has no node %d", asked)}
	case asked == node && !h.Nodes[at].InSync:
		return unsound{fmt.Errorf("node %d is not up and in sync", node)}
	case asked == restart && !h.Nodes[at].SafeToRestart:
		return unsound{fmt.Errorf("node %d is not safe to restart: %s", restart, strings.Join(h.Nodes[at].Risks, "; "))}
	}
	return nil
}

func writeHealth(s *session, h admin.Health) {
	s.say("Cluster %s is %s.", h.Cluster, map[bool]string{true: "healthy", false: "not healthy"}[h.Healthy])
	for _, problem := range h.Problems {
		s.say("Problem: %s", problem)
	}
	for _, warning := range h.Warnings {
		s.say("Warning: %s", warning)
	}
	s.say("")
	table(s.out, "NODE UP IN-SYNC SAFE-TO-RESTART", h.Nodes, func(n admin.NodeHealth) []any {
		if n.SafeToRestart {
			return []any{n.Node, n.Up, n.InSync, true}
		}
		return []any{n.Node, n.Up, n.InSync, "no: " + strings.Join(n.Risks, "; ")}
	})
}
