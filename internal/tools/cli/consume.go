package cli

import (
	"bufio"
	"io"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/admin"
	"github.com/odradek-mq/odradek/internal/tools/records"
)

func consumeCommand() *cobra.Command {
	var (
		q       records.Query
		indexes []int32
		format  recordFormat
	)
	cmd := &cobra.Command{
		Use:   "consume TOPIC...",
		Short: "Print records",
		Long: `Print the value of each record on a line, from the start of the topics to where they
end now. At a terminal, bytes that it would obey are spelled out. --json prints all of
each record, in the form that "odradek produce --json" reads.

--from takes ` + admin.PositionForms + `.`,
		Example: `  odradek consume orders
  odradek consume orders --from -10 --follow
  odradek consume orders --from 2h --count 100 --json
  odradek consume orders --group billing --key-separator '\t'`,
	}
	flags := cmd.Flags()
	flags.Var(one(&q.From, position), "from", "begin at `POSITION` in each partition, unless the group has an offset there")
	flags.VarP(one(&q.Count, number[int64](1)), "count", "n", "stop after `N` records")
	flags.BoolVarP(&q.Follow, "follow", "f", false, "wait for new records")
	flags.VarP(one(&q.Group, anyText), "group", "g", "read as a member of the group `NAME`, and commit what is printed")
	partitionsFlag(cmd, &indexes)
	flags.BoolVar(&q.Uncommitted, "uncommitted", false, "also print the records of open and aborted transactions")
	format.add(cmd)
	s := remote(cmd, func(s *session, topics []string) (err error) {
		if q.Partitions, err = s.Partitions(s.ctx, topics, indexes); err != nil {
			return err
		}
		signal.Ignore(syscall.SIGPIPE) // which would leave a dead member in the group
		p := format.printer(s)
		err = records.Read(s.ctx, s.Client, q, func(batch []*kgo.Record) error {
			for _, record := range batch {
				if err := p.print(record); err != nil {
					return err
				}
			}
			return p.Flush()
		})
		if _, only := err.(interruption); only && q.Follow { //nolint:errorlint // with anything else it is a failure
			return nil
		}
		return err
	})
	cmd.Flag("json").Usage = "print JSON Lines"
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cmd.MarkFlagsMutuallyExclusive("key-separator", "json")
	return s.completeTopics()
}

// recordFormat is the flags that say how to print a record, but for --json.
type recordFormat struct{ separator string }

func (f *recordFormat) add(cmd *cobra.Command) {
	cmd.Flags().VarP(one(&f.separator, separator), "key-separator", "K", "print the key and `TEXT` before each value; \\t is a tab")
}

func (f *recordFormat) printer(s *session) *recordPrinter {
	return &recordPrinter{Writer: bufio.NewWriterSize(s.out, 64<<10), recordFormat: *f, json: s.json, terminal: isTerminal(s.out)}
}

type recordPrinter struct {
	*bufio.Writer
	recordFormat
	json, terminal bool
}

// print leaves it to the last write to report a failure, which the Writer keeps.
func (p *recordPrinter) print(r *kgo.Record) error {
	if p.json {
		return writeJSONLine(p, records.ToJSON(r))
	}
	if p.separator != "" {
		p.part(r.Key)
		_, _ = p.WriteString(p.separator)
	}
	p.part(r.Value)
	return p.WriteByte('\n')
}

func (p *recordPrinter) part(data []byte) {
	if !p.terminal {
		_, _ = p.Write(data)
		return
	}
	// A tab cannot hide anything.
	columns := strings.Split(string(data), "\t")
	for i, column := range columns {
		columns[i] = printable(column)
	}
	_, _ = io.WriteString(p, strings.Join(columns, "\t"))
}
