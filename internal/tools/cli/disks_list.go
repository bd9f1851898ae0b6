package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func disksListCommand(c *connection) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the log directories of every live broker",
		Long: `Show the log directories of every live broker. Each is online, full (it refuses
new records) or offline, with the first reason why. INCOMING counts the replicas
that are moving in from the broker's other directories.

If a broker does not answer, the others are still shown, and the exit status is 1.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := c.client()
			if err != nil {
				return err
			}
			brokers, err := client.ListDisks(cmd.Context())
			if err != nil {
				return failure{err}
			}
			write := writeDisksTable
			if asJSON {
				write = writeDisksJSON
			}
			failures := []error{write(cmd.OutOrStdout(), brokers)}
			for _, b := range brokers {
				if b.Err != nil {
					failures = append(failures, brokerError(b.Broker, b.Err))
				}
			}
			if err := errors.Join(failures...); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with exact sizes and each move")
	return cmd
}

// brokerError is one line, whatever the broker said.
func brokerError(b admin.Broker, err error) error {
	return errors.New(printable(fmt.Sprintf("%v: %v", b, err)))
}

// writeDisksTable puts the reasons below the table, since they are long.
func writeDisksTable(w io.Writer, brokers []admin.BrokerDisks) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tPATH\tSTATE\tPARTITIONS\tINCOMING\tUSABLE\tTOTAL\tID")
	var reasons strings.Builder
	for _, b := range brokers {
		for _, d := range b.Disks {
			path, state, id := printable(d.Path), printable(string(d.State)), "-"
			if d.Cordoned {
				state += ",cordoned"
			}
			if d.ID != (ids.DirID{}) {
				id = d.ID.String()
			}
			contents := "-\t-\t-\t-"
			if d.State == private.Offline {
				fmt.Fprintf(&reasons, "%s on node %d is offline: %s\n", path, b.ID, printable(d.Reason))
			} else {
				contents = fmt.Sprintf("%d\t%d\t%s\t%s", d.Partitions, len(d.Moves), byteSize(d.UsableBytes), byteSize(d.TotalBytes))
			}
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", b.ID, path, state, contents, id)
		}
	}
	if reasons.Len() > 0 {
		fmt.Fprint(table, "\n", reasons.String())
	}
	return table.Flush()
}

// The shapes of --json. What is not known is null.
type (
	brokerJSON struct {
		Node    ids.NodeID `json:"node"`
		Address string     `json:"address"`
		Error   string     `json:"error,omitempty"`
		Disks   []diskJSON `json:"disks"`
	}
	diskJSON struct {
		Path        string            `json:"path"`
		ID          *string           `json:"id"`
		State       private.DiskState `json:"state"`
		Reason      string            `json:"reason,omitempty"`
		Cordoned    bool              `json:"cordoned"`
		TotalBytes  *int64            `json:"total_bytes"`
		UsableBytes *int64            `json:"usable_bytes"`
		Partitions  *int32            `json:"partitions"`
		Moves       []moveJSON        `json:"moves"`
	}
	moveJSON struct {
		Topic       string `json:"topic"`
		Partition   int32  `json:"partition"`
		CopiedBytes int64  `json:"copied_bytes"`
		OffsetLag   int64  `json:"offset_lag"`
	}
)

func writeDisksJSON(w io.Writer, brokers []admin.BrokerDisks) error {
	shown := make([]brokerJSON, len(brokers))
	for i, b := range brokers {
		shown[i] = brokerJSON{Node: b.ID, Address: b.Address, Disks: []diskJSON{}}
		if b.Err != nil {
			shown[i].Error = b.Err.Error()
		}
		for _, d := range b.Disks {
			shown[i].Disks = append(shown[i].Disks, diskAsJSON(d))
		}
	}
	return writeJSON(w, shown)
}

func diskAsJSON(d private.Disk) diskJSON {
	shown := diskJSON{Path: d.Path, State: d.State, Reason: d.Reason, Cordoned: d.Cordoned, Moves: []moveJSON{}}
	if d.ID != (ids.DirID{}) {
		shown.ID = new(d.ID.String())
	}
	if d.State != private.Offline {
		shown.TotalBytes, shown.UsableBytes, shown.Partitions = &d.TotalBytes, &d.UsableBytes, &d.Partitions
	}
	for _, move := range d.Moves {
		shown.Moves = append(shown.Moves, moveJSON(move))
	}
	return shown
}
