package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func settingsCommand() *cobra.Command {
	var (
		edit  editFlags
		edits admin.Edits
	)
	cmd := &cobra.Command{
		Use:   "settings [KEY...]",
		Short: "Show the brokers' settings, or change them while they run",
		Long: `Show the settings that are in force on a broker and are not at their defaults, or those
that are named. SOURCE says whether one was altered for that node or for the cluster,
or is static: from its file, variables or flags.

--set and --unset change settings for all brokers, or with --node for one.`,
		Example: `  odradek cluster settings
  odradek cluster settings --node 2 log.retention.ms
  odradek cluster settings --set log.retention.ms=86400000`,
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if edits, err = edit.edits(); len(edits) > 0 && len(args) > 0 {
				return errors.New("name settings to show, or change some, but not both")
			}
			return err
		},
	}
	node := nodeFlag(cmd, "node", "of the broker `ID` (default: show the first one's, and change all)")
	all := cmd.Flags().Bool("all", false, "also show those that are at their defaults")
	edit.add(cmd.Flags())
	yesFlag(cmd)
	return remote(cmd, func(s *session, names []string) error {
		brokers, err := s.LiveBrokers(s.ctx, *node)
		if err != nil {
			return err
		}
		if len(edits) > 0 {
			return alterBrokers(s, brokers[0].ID, *node, edits)
		}
		settings, err := s.Settings(s.ctx, admin.OfNode(brokers[0].ID), names...)
		if err != nil {
			return err
		}
		for _, name := range names {
			if !slices.ContainsFunc(settings, func(s admin.Setting) bool { return s.Name == name }) {
				return fmt.Errorf("node %d has no setting %q, or shows it only once it is set; --all lists the others", brokers[0].ID, name)
			}
		}
		if !*all && len(names) == 0 {
			settings = settings.NotDefault()
		}
		return s.show(settings, func() { settingsTable(s.out, settings) })
	}).cmd
}

// alterBrokers is careful of misspelt names, since brokers store any. It asks one broker which it knows.
func alterBrokers(s *session, asked, node int32, edits admin.Edits) error {
	known, err := s.Settings(s.ctx, admin.OfNode(asked))
	if err != nil {
		return err
	}
	risks := risksOf(edits)
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		notice, noted := config.BrokerNotice(name, "")
		described := slices.ContainsFunc(known, func(s admin.Setting) bool { return s.Name == name })
		if edits[name] != nil && noted && !described {
			risks = append(risks, fmt.Sprintf("set %s all the same (%s)", name, notice.Message))
		}
	}
	if err := s.confirmAll(risks); err != nil {
		return err
	}
	return alterSettings(s, admin.OfNode(node), edits)
}

func logLevelCommand() *cobra.Command {
	var level string
	cmd := &cobra.Command{
		Use:     "log-level [LEVEL]",
		Short:   "Show how much the brokers log, or change it until they stop",
		Example: "  odradek cluster log-level\n  odradek cluster log-level debug --node 2",
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				level, err = oneOf(config.LogLevels()...)(args[0])
			}
			return err
		},
	}
	node := nodeFlag(cmd, "node", "only of the broker `ID`")
	type row struct {
		Node  int32  `json:"node"`
		Level string `json:"level"`
	}
	remote(cmd, func(s *session, _ []string) error {
		answers, err := s.LogLevels(s.ctx, *node, level)
		if err != nil {
			return err
		}
		rows := []row{}
		for _, answer := range answers {
			if answer.Err == nil {
				rows = append(rows, row{answer.ID, answer.Value})
			}
		}
		return errors.Join(admin.Failures(answers), s.show(rows, func() {
			table(s.out, "NODE LEVEL", rows, func(r row) []any { return []any{r.Node, r.Level} })
		}))
	})
	cmd.ValidArgsFunction = cobra.FixedCompletions(config.LogLevels(), cobra.ShellCompDirectiveNoFileComp)
	return cmd
}
