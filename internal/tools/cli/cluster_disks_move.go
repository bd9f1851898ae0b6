package cli

import (
	"fmt"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func diskMoveCommand() *cobra.Command {
	var (
		topics  []string
		indexes []int32
	)
	cmd := &cobra.Command{
		Use:   "move FROM TO",
		Short: "Move replicas from one of a broker's directories to another",
		Long: `Move the replicas in one of a broker's directories to another, while it serves them.
The broker's replica.alter.log.dirs.io.max.bytes.per.second sets the pace. Ctrl-C calls
off those that have not arrived.`,
		Example: `  odradek cluster disks move --node 1 /mnt/disk2 /mnt/disk3 --dry-run
  odradek cluster disks move --node 1 /mnt/disk2 /mnt/disk3 --topic orders`,
		PreRunE: func(_ *cobra.Command, args []string) error { return cleanPaths(args) },
	}
	node := nodeFlag(cmd, "node", "the `ID` of the broker; not needed if there is only one")
	cmd.Flags().VarP(commas(&topics, anyText), "topic", "t", "only those of the topic `NAME` (repeatable)")
	partitionsFlag(cmd, &indexes)
	dryRun := dryRunFlag(cmd)
	return remote(cmd, func(s *session, paths []string) error {
		b, err := oneBroker(s, *node)
		if err != nil {
			return err
		}
		replicas, err := s.Stored(s.ctx, b.ID)
		if err != nil {
			return err
		}
		replicas = slices.DeleteFunc(replicas, func(r admin.Stored) bool {
			return r.Path != paths[0] || r.Incoming || !among(topics, r.Topic) || !among(indexes, r.Index)
		})
		if len(replicas) == 0 {
			return fmt.Errorf(`node %d has no such replica in %s; "odradek cluster disks" shows its directories`, b.ID, paths[0])
		}
		err = s.show(replicas, func() {
			table(s.out, "TOPIC PARTITION SIZE", replicas, func(r admin.Stored) []any { return []any{r.Topic, r.Index, byteSize(r.Bytes)} })
		})
		if err != nil || *dryRun {
			return err
		}
		err = s.withProgress(func(report func(admin.Progress)) error { return s.Relocate(s.ctx, b.ID, replicas, paths[1], report) })
		return s.done(err, "Moved %s to %s.", count(len(replicas), "replica"), paths[1])
	}).cmd
}

// cleanPaths takes only absolute ones: the working directory here says nothing about the broker's machine.
func cleanPaths(args []string) error {
	for i, arg := range args {
		if args[i] = path.Clean(arg); !path.IsAbs(arg) {
			return fmt.Errorf(`%q is not an absolute path; give it as "odradek cluster disks" shows it`, arg)
		}
	}
	return nil
}

func oneBroker(s *session, node int32) (admin.Broker, error) {
	brokers, err := s.LiveBrokers(s.ctx, node)
	if err != nil {
		return admin.Broker{}, err
	} else if len(brokers) > 1 {
		return admin.Broker{}, mistakef("the cluster has several brokers; choose one with --node")
	}
	return brokers[0], nil
}
