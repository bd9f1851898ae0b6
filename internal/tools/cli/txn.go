package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func txnCommand() *cobra.Command {
	return family("txn", "List, describe and abort transactions", txnListCommand(), txnDescribeCommand(), txnAbortCommand())
}

func txnListCommand() *cobra.Command {
	var topics []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the transactional ids, or what is open in a topic",
		Long: `List the transactional ids. With --topic, list the open transactions that hold back
that topic's read_committed consumers. One with no id is known to no coordinator.`,
		Example: "  odradek txn list --open\n  odradek txn list --topic orders",
	}
	open := cmd.Flags().Bool("open", false, "only those with a transaction that has not ended")
	cmd.Flags().VarP(commas(&topics, anyText), "topic", "t", "as the partitions of the topic `NAME` see them (repeatable)")
	return remote(cmd, func(s *session, _ []string) error {
		if len(topics) > 0 {
			return listOpenWrites(s, topics)
		}
		all, err := s.Transactions(s.ctx)
		if err != nil && len(all) == 0 {
			return err
		}
		all = slices.DeleteFunc(all, func(t admin.Transaction) bool { return *open && t.Began == nil })
		return errors.Join(err, s.show(all, func() { transactionsTable(s, all) }))
	}).cmd
}

func transactionsTable(s *session, all []admin.Transaction) {
	table(s.out, "ID STATE OPEN-FOR TIMEOUT PARTITIONS PRODUCER EPOCH COORDINATOR", all, func(t admin.Transaction) []any {
		var open any
		if t.Began != nil {
			open = age(*t.Began)
		}
		return []any{t.ID, t.State, open, time.Duration(t.TimeoutMillis) * time.Millisecond, len(t.Partitions), t.ProducerID, t.ProducerEpoch, t.Coordinator}
	})
}

func openWrites(s *session, topics []string, indexes []int32) ([]admin.OpenWrite, error) {
	partitions, err := s.Partitions(s.ctx, topics, indexes)
	if err != nil {
		return nil, err
	}
	return s.OpenWrites(s.ctx, partitions)
}

func listOpenWrites(s *session, topics []string) error {
	writes, err := openWrites(s, topics, nil)
	if err != nil {
		return err
	}
	return s.show(writes, func() {
		table(s.out, "TOPIC PARTITION START-OFFSET PRODUCER EPOCH ID", writes, func(w admin.OpenWrite) []any {
			return []any{w.Topic, w.Index, w.StartOffset, w.ProducerID, w.ProducerEpoch, w.ID}
		})
	})
}

func transaction(s *session, id string) (admin.Transaction, error) {
	found, err := s.Transactions(s.ctx, id)
	if err != nil || len(found) == 0 {
		return admin.Transaction{}, err
	}
	return found[0], nil
}

func txnDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "describe ID", Short: "Show a transactional id, and the partitions of its transaction", Example: "  odradek txn describe billing-1"}
	return remote(cmd, func(s *session, args []string) error {
		t, err := transaction(s, args[0])
		if err != nil {
			return err
		}
		return s.show(t, func() {
			if transactionsTable(s, []admin.Transaction{t}); len(t.Partitions) > 0 {
				s.say("")
				table(s.out, "TOPIC PARTITION", t.Partitions, func(p admin.PartitionID) []any { return []any{p.Topic, p.Index} })
			}
		})
	}).cmd
}

func txnAbortCommand() *cobra.Command {
	var (
		where admin.PartitionID
		start int64
	)
	cmd := &cobra.Command{
		Use:   "abort [ID]",
		Short: "Abort an open transaction",
		Long: `Abort the open transaction of a transactional id, and fence its producer.

A transaction that hangs in a partition, with no coordinator that knows of it, has no id.
Name it by where it starts, as "odradek txn list --topic" shows that.`,
		Example: "  odradek txn abort billing-1\n  odradek txn abort --topic orders --partition 3 --start-offset 1500",
		PreRunE: func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) == (where.Topic == "") {
				return errors.New("give either an ID, or --topic, --partition and --start-offset")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.VarP(one(&where.Topic, anyText), "topic", "t", "the one that hangs in the topic `NAME`")
	flags.VarP(one(&where.Index, number[int32](0)), "partition", "p", "in its partition `N`")
	flags.Var(one(&start, number[int64](0)), "start-offset", "from `OFFSET` on")
	cmd.MarkFlagsRequiredTogether("topic", "partition", "start-offset")
	yesFlag(cmd)
	return remote(cmd, func(s *session, args []string) error {
		if len(args) == 0 {
			return abortHanging(s, where, start)
		}
		t, err := transaction(s, args[0])
		if err != nil {
			return err
		} else if t.State != admin.Ongoing {
			return fmt.Errorf("%q has no transaction to abort: its state is %s", t.ID, t.State)
		}
		if err := s.confirm("abort the transaction of %s in %s, and fence its producer", t.ID, admin.Some(t.Partitions)); err != nil {
			return err
		}
		if err := s.Abort(s.ctx, t); err != nil {
			return err
		}
		return s.show(t, func() { s.say("Fenced the producer of %s, and aborted what it had open.", t.ID) })
	}).cmd
}

func abortHanging(s *session, where admin.PartitionID, start int64) error {
	writes, err := openWrites(s, []string{where.Topic}, []int32{where.Index})
	if err != nil {
		return err
	}
	at := slices.IndexFunc(writes, func(w admin.OpenWrite) bool { return w.StartOffset == start })
	if at < 0 {
		return fmt.Errorf(`no open transaction starts at offset %d of %v; "odradek txn list --topic %s" shows those that there are`, start, where, where.Topic)
	}
	w := writes[at]
	if w.ID != nil {
		return fmt.Errorf("that is the transaction of %q, which could still commit elsewhere; abort it by that id", *w.ID)
	}
	if err := s.confirm("abort the records of producer %d in %v from offset %d on", w.ProducerID, where, start); err != nil {
		return err
	}
	if err := s.AbortWrite(s.ctx, w); err != nil {
		return err
	}
	return s.show(w, func() { s.say("Aborted the transaction at offset %d of %v.", start, where) })
}
