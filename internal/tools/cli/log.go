package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/offline"
)

const pathHelp = `PATH is a log directory, Odradek's or Kafka's, or a partition's directory in one. Nothing
is written. The node need not be stopped, but files that change meanwhile may look damaged.`

var errEnough = errors.New("enough has been printed")

func logCommand() *cobra.Command {
	return family("log", "Read and check a data directory, with no broker", logDumpCommand(), logVerifyCommand())
}

// dumping is the flags of log dump, and how far it has come.
type dumping struct {
	format      recordFormat
	batches     bool
	from, count int64

	printed int64
	flaws   []offline.Flaw
}

func logDumpCommand() *cobra.Command {
	var d dumping
	cmd := &cobra.Command{
		Use:   "dump PATH",
		Short: "Print the records or batches in a data directory",
		Long: `Print the records in a data directory, as "odradek consume" does. They include those that
were never committed, or were aborted. Damage is stepped over and reported, with status 5.

` + pathHelp,
		Example: `  odradek log dump odradek-data/orders-0 --from 1500 --count 10
  odradek log dump odradek-data/orders-0 --batches
  odradek log dump odradek-data/orders-0 --json | odradek produce rescued --json`,
	}
	cmd.Flags().Var(one(&d.from, number[int64](0)), "from", "begin at `OFFSET` in each partition")
	cmd.Flags().VarP(one(&d.count, number[int64](1)), "count", "n", "stop after `N` records or batches")
	cmd.Flags().BoolVar(&d.batches, "batches", false, "print each batch's header in place of its records")
	d.format.add(cmd)
	local(cmd, func(s *session, args []string) error { return d.run(s, args[0]) })
	cmd.Flag("json").Usage = "print JSON Lines"
	cmd.MarkFlagsMutuallyExclusive("key-separator", "json")
	cmd.MarkFlagsMutuallyExclusive("key-separator", "batches")
	return cmd
}

func (d *dumping) run(s *session, path string) error {
	dir, err := offline.Open(path)
	if err != nil {
		return err
	}
	d.flaws = dir.Flaws
	p := d.format.printer(s)
	dump := offline.Dump{From: ids.Offset(d.from), Flaw: func(f offline.Flaw) { d.flaws = append(d.flaws, f) }}
	if d.batches {
		dump.Batch = func(b offline.Batch) error { return d.counted(s, printBatch(p, b)) }
	} else {
		dump.Record = func(r *kgo.Record) error { return d.counted(s, p.print(r)) }
	}
	for _, id := range dir.Partitions {
		if err = dir.Dump(id, dump); err != nil {
			break
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	err = errors.Join(err, p.Flush())
	for _, flaw := range d.flaws {
		s.warn("%s", describeFlaw(flaw))
	}
	return cmp.Or(err, damageIn(d.flaws))
}

func (d *dumping) counted(s *session, err error) error {
	if d.printed++; err == nil && d.printed == d.count {
		return errEnough
	}
	return cmp.Or(err, context.Cause(s.ctx))
}

func printBatch(p *recordPrinter, b offline.Batch) error {
	if p.json {
		return writeJSONLine(p, b)
	}
	_, err := fmt.Fprintf(p, "%s-%d offsets=%d-%d kind=%s records=%d bytes=%d compression=%s time=%s leader_epoch=%d producer=%d producer_epoch=%d sequence=%d\n",
		printable(b.Topic), b.Partition, b.Offset, b.LastOffset, b.Kind, b.Records, b.Bytes, b.Compression, cell(time.UnixMilli(b.Timestamp)),
		b.LeaderEpoch, b.ProducerID, b.ProducerEpoch, b.Sequence)
	return err
}

func describeFlaw(f offline.Flaw) string {
	if f.Harmless {
		return fmt.Sprintf("%s: %s; they were never synced, and the next start cuts them off", f.Path, f.Reason)
	}
	return fmt.Sprintf("%s: %s", f.Path, f.Reason)
}

func damageIn(flaws []offline.Flaw) error {
	if slices.ContainsFunc(flaws, func(f offline.Flaw) bool { return !f.Harmless }) {
		return unsound{errors.New("there is damage; a running node mends its partitions from their other replicas as it finds that")}
	}
	return nil
}

func logVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify PATH",
		Short: "Check every record in a data directory",
		Long: `Check every batch and record in a data directory, that nothing which was synced is missing,
and its id, manifest, journal and metadata log. The exit status is 5 if there is damage.

` + pathHelp,
		Example: "  odradek log verify odradek-data",
	}
	return local(cmd, func(s *session, args []string) error {
		dir, err := offline.Open(args[0])
		if err != nil {
			return err
		}
		var read, shown int64
		total := dir.Size()
		progress := s.newBar(total, "checking")
		report, err := dir.Verify(func(bytes int64) error {
			if read += bytes; read-shown > 1<<20 {
				shown = read
				progress.set(read, total)
			}
			return context.Cause(s.ctx)
		})
		if progress.erase(); err != nil {
			return err
		}
		return cmp.Or(s.show(report, func() { writeReport(s, report) }), damageIn(report.Flaws))
	}).cmd
}

func writeReport(s *session, report offline.Report) {
	table(s.out, "TOPIC PARTITION START END RECORDS SIZE STATE", report.Partitions, func(p offline.Summary) []any {
		return []any{p.Topic, p.Partition, p.Start, p.End, p.Records, byteSize(p.Bytes), map[bool]string{true: "damaged", false: "sound"}[p.Damaged]}
	})
	if len(report.Flaws) > 0 {
		s.say("")
	}
	for _, flaw := range report.Flaws {
		s.say("%s", describeFlaw(flaw))
	}
}
