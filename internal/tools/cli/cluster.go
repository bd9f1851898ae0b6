package cli

import (
	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func clusterCommand() *cobra.Command {
	return family("cluster", "Check, balance, shrink and recover the cluster",
		healthCommand(), nodesCommand(), disksCommand(), settingsCommand(), logLevelCommand(), electCommand(), drainCommand(),
		balanceCommand(), decommissionCommand(), movesCommand(), voterCommand(), featuresCommand(), recoverCommand())
}

func nodesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List the brokers and voters, with what each holds", Example: "  odradek cluster nodes"}
	return remote(cmd, func(s *session, _ []string) error {
		cluster, err := s.Survey(s.ctx)
		if err != nil {
			return err
		}
		return s.show(cluster, func() {
			table(s.out, "NODE ADDRESS RACK STATE ROLES REPLICAS LEADERS SIZE", cluster.Nodes, func(n admin.Node) []any {
				state := words(n.Up, "up").and(!n.Up, "down").and(n.Drained, "drained").and(n.Cordoned, "cordoned")
				roles := words(n.IsBroker, "broker").and(n.Voter, "voter").and(n.ID == cluster.Controller, "controller")
				return []any{n.ID, n.Address, n.Rack, []string(state), []string(roles), n.Replicas, n.Leaders, byteSize(n.Bytes)}
			})
		})
	}).cmd
}

// wordList gathers the words that apply.
type wordList []string

func words(applies bool, word string) wordList { return wordList(nil).and(applies, word) }

func (w wordList) and(applies bool, word string) wordList {
	if applies {
		return append(w, word)
	}
	return w
}
