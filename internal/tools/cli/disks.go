package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func disksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disks",
		Short: "List the brokers' log directories, and readmit one that failed",
		// With nothing to run, cobra would answer a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	var c connection
	cmd.PersistentFlags().StringSliceVar(&c.bootstrap, "bootstrap-server", []string{"localhost:9092"},
		"reach the cluster through the broker at `HOST:PORT` (repeatable, or a list with commas)")
	cmd.AddCommand(disksListCommand(&c), disksReadmitCommand(&c))
	return cmd
}

// connection holds the flags that say how to reach a cluster.
type connection struct {
	bootstrap []string
}

func (c *connection) client() (*admin.Client, error) {
	client, err := admin.New(c.bootstrap)
	if err != nil {
		return nil, fmt.Errorf("--bootstrap-server: %w", err)
	}
	return client, nil
}
