package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func disksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disks",
		Short: "Show the log directories, readmit one that failed, or move replicas",
		Long: `Show the log directories of every live broker. Each is online, full (it refuses
new records) or offline, with the first reason why. INCOMING counts the replicas
that are moving in from the broker's other directories.

If a broker does not answer, the others are still shown, and the command fails.`,
		Example: "  odradek cluster disks\n  odradek cluster disks --node 2 --json",
	}
	node := nodeFlag(cmd, "node", "only those of the broker `ID`")
	cmd.AddCommand(readmitCommand(), diskMoveCommand())
	type brokerDisks struct {
		Node    int32        `json:"node"`
		Address string       `json:"address"`
		Error   string       `json:"error,omitempty"`
		Disks   []admin.Disk `json:"disks"`
	}
	return remote(cmd, func(s *session, _ []string) error {
		answers, err := s.Disks(s.ctx, *node)
		if err != nil {
			return err
		}
		shown := make([]brokerDisks, len(answers))
		for i, a := range answers {
			if shown[i] = (brokerDisks{Node: a.ID, Address: a.Address, Disks: append([]admin.Disk{}, a.Value...)}); a.Err != nil {
				shown[i].Error = a.Err.Error()
			}
		}
		return errors.Join(admin.Failures(answers), s.show(shown, func() { writeDisks(s, answers) }))
	}).cmd
}

// writeDisks puts the reasons below the table, since they are long.
func writeDisks(s *session, answers []admin.Answer[[]admin.Disk]) {
	var rows [][]any
	var reasons []string
	for _, a := range answers {
		for _, d := range a.Value {
			var incoming any = len(d.Moves)
			if d.Partitions == nil {
				incoming, reasons = nil, append(reasons, fmt.Sprintf("%s on node %d is offline: %s", d.Path, a.ID, d.Reason))
			}
			state := []string(words(true, d.State).and(d.Cordoned, "cordoned"))
			rows = append(rows, []any{a.ID, d.Path, state, d.Partitions, incoming, sizeCell(d.UsableBytes), sizeCell(d.TotalBytes), d.ID})
		}
	}
	table(s.out, "NODE PATH STATE PARTITIONS INCOMING USABLE TOTAL ID", rows, func(row []any) []any { return row })
	if len(reasons) > 0 {
		s.say("")
	}
	for _, reason := range reasons {
		s.say("%s", reason)
	}
}

func readmitCommand() *cobra.Command {
	r := admin.Readmission{Wait: 5 * time.Minute}
	cmd := &cobra.Command{
		Use:   "readmit PATH",
		Short: "Have a broker use an offline log directory again",
		Long: `Have a running broker check an offline log directory and use it again. PATH is
absolute, as "odradek cluster disks" shows it.

The directory must hold what it held, unless --replaced says that its disk is a
new, empty one. That gives up the replicas on the old disk: each is copied again
from its leader, and the records of one that had no other replica are lost.`,
		Example: `  odradek cluster disks readmit --node 2 /mnt/disk3
  odradek cluster disks readmit --node 2 --replaced /mnt/disk3`,
		PreRunE: func(_ *cobra.Command, args []string) error { return cleanPaths(args) },
	}
	node := nodeFlag(cmd, "node", "the `ID` of the directory's broker; not needed if there is only one")
	cmd.Flags().BoolVar(&r.Replaced, "replaced", false, "the disk is a new, empty one: give up the replicas that the old one had")
	cmd.Flags().Var(one(&r.Wait, duration), "wait", "give the broker `TIME` to recover the directory's logs (default 5m)")
	yesFlag(cmd)
	return remote(cmd, func(s *session, args []string) error {
		b, err := oneBroker(s, *node)
		if r.Path = args[0]; err == nil && r.Replaced {
			err = s.confirm("give up the replicas that node %d had in %s", b.ID, r.Path)
		}
		if err != nil {
			return err
		}
		disk, err := s.ReadmitDisk(s.ctx, b, r)
		if err != nil {
			return err
		}
		return s.show(disk, func() { s.say("%s", describeReadmission(disk)) })
	}).cmd
}

func describeReadmission(disk admin.Readmitted) string {
	text := fmt.Sprintf("%s on node %d was online already; nothing has changed.", disk.Path, disk.Node)
	if !disk.WasOnline {
		text = fmt.Sprintf("%s on node %d is online again, with %s.", disk.Path, disk.Node, count(*disk.Partitions, "partition"))
	}
	if disk.State == "full" {
		text += " It is full, and refuses new records until it has room."
	}
	if disk.Cordoned {
		text += " It is cordoned, and gets no new partitions."
	}
	return text
}
