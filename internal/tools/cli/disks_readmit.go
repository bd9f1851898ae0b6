package cli

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func disksReadmitCommand(c *connection) *cobra.Command {
	var (
		readmission admin.Readmission
		nodeFlag    string
	)
	cmd := &cobra.Command{
		Use:   "readmit [--node ID] [--replaced] PATH",
		Short: "Have a broker use an offline log directory again",
		Long: `Have a running broker check an offline log directory and use it again. PATH is
absolute, as "odradek disks list" shows it.

The directory must hold what it held, unless --replaced says that its disk is a
new, empty one. That gives up the replicas on the old disk: each is copied again
from its leader, and the records of one that had no other replica are lost.`,
		Example: `  odradek disks readmit --node 2 /mnt/disk3
  odradek disks readmit --node 2 --replaced /mnt/disk3`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// The working directory here says nothing about the broker's machine.
			if !path.IsAbs(args[0]) {
				return fmt.Errorf(`%q is not an absolute path; give it as "odradek disks list" shows it`, args[0])
			}
			readmission.Path = path.Clean(args[0])
			if readmission.Timeout <= 0 {
				return fmt.Errorf("--timeout %v: want a time above zero, such as 30s", readmission.Timeout)
			}
			node, err := parseNode(nodeFlag)
			if err != nil {
				return err
			}
			client, err := c.client()
			if err != nil {
				return err
			}

			brokers, err := client.Brokers(cmd.Context())
			if err != nil {
				return failure{err}
			}
			b, err := chooseBroker(brokers, node)
			if err != nil {
				return err
			}
			disk, wasOnline, err := client.ReadmitDisk(cmd.Context(), b, readmission)
			if err != nil {
				return failure{brokerError(b, err)}
			}
			fmt.Fprintln(cmd.OutOrStdout(), describeReadmission(b.ID, disk, wasOnline))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(once{&nodeFlag}, "node", "the `ID` of the directory's broker; not needed if there is only one")
	flags.BoolVar(&readmission.Replaced, "replaced", false, "the disk is a new, empty one: give up the replicas that the old one had")
	flags.DurationVar(&readmission.Timeout, "timeout", 5*time.Minute, "how long the broker may take to recover the directory's logs")
	return cmd
}

// parseNode returns ids.NoNode if the flag was left out.
func parseNode(flag string) (ids.NodeID, error) {
	if flag == "" {
		return ids.NoNode, nil
	}
	id, err := strconv.ParseUint(flag, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("--node %q: want a broker's node.id", flag)
	}
	return ids.NodeID(id), nil
}

func chooseBroker(brokers []admin.Broker, node ids.NodeID) (admin.Broker, error) {
	var live []string
	for _, b := range brokers {
		if b.ID == node || node == ids.NoNode && len(brokers) == 1 {
			return b, nil
		}
		live = append(live, fmt.Sprint(b.ID))
	}
	if node == ids.NoNode {
		return admin.Broker{}, fmt.Errorf("the cluster has several brokers; choose one of %s with --node", strings.Join(live, ", "))
	}
	return admin.Broker{}, failure{fmt.Errorf("node %d is not among the live brokers: %s", node, strings.Join(live, ", "))}
}

func describeReadmission(node ids.NodeID, disk private.Disk, wasOnline bool) string {
	text := fmt.Sprintf("%s on node %d ", printable(disk.Path), node)
	switch {
	case wasOnline:
		text += "was online already; nothing has changed."
	case disk.Partitions == 1:
		text += "is online again, with 1 partition."
	default:
		text += fmt.Sprintf("is online again, with %d partitions.", disk.Partitions)
	}
	if disk.State == private.Full {
		text += " It is full, and refuses new records until it has room."
	}
	if disk.Cordoned {
		text += " It is cordoned, and gets no new partitions."
	}
	return text
}
