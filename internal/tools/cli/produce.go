package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/records"
)

// producing is the flags of produce.
type producing struct {
	key, separator string
	headers        []kgo.RecordHeader
	partition      int32
	compression    string

	json, tombstones, repartition bool
}

func produceCommand() *cobra.Command {
	p := producing{partition: records.AnyPartition, compression: "snappy"}
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write a record for each line of the input",
		Long: `Write a record for each line of the standard input, at acks=all. A key picks the same
partition as in Kafka's Java client.

With --json each line is a record as "odradek consume --json" prints it, which can
hold any bytes. Only the value is required, and its topic and offset are not used:

  {"key":"k","value":"v","headers":[{"key":"h","value":null}],"timestamp":0,"partition":3}
  {"key_base64":"/wA=","value":null}`,
		Example: `  echo hello | odradek produce greetings
  echo 'alice:{"age":30}' | odradek produce users --key-separator : --header source=shell
  echo | odradek produce users --key alice --tombstones
  odradek consume orders --json | odradek produce copy --json`,
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if p.json, _ = cmd.Flags().GetBool("json"); p.repartition && !p.json {
			return errors.New("--repartition goes only with --json")
		}
		return nil
	}
	flags := cmd.Flags()
	flags.VarP(one(&p.key, anyText), "key", "k", "give every record the key `TEXT`")
	flags.VarP(one(&p.separator, separator), "key-separator", "K", "take what is before `TEXT` on a line for its key; \\t is a tab")
	flags.VarP(many(&p.headers, header), "header", "H", "give every record the header `NAME=VALUE` (repeatable)")
	flags.BoolVar(&p.tombstones, "tombstones", false, "take an empty value for none, which deletes its key from a compacted topic")
	flags.VarP(one(&p.partition, number[int32](0)), "partition", "p", "write every record to partition `N`")
	flags.BoolVar(&p.repartition, "repartition", false, "with --json, choose each record's partition anew")
	choiceFlag(cmd, &p.compression, "compression", "compress with `CODEC`: none, gzip, snappy (default), lz4 or zstd", "none", "gzip", "snappy", "lz4", "zstd")
	s := remote(cmd, func(s *session, args []string) error { return p.run(s, args[0]) })
	cmd.Flag("json").Usage = "read JSON Lines"
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator", "json")
	cmd.MarkFlagsMutuallyExclusive("tombstones", "json")
	cmd.MarkFlagsMutuallyExclusive("partition", "repartition")
	return s.completeTopics()
}

func separator(s string) (string, error) { return strings.ReplaceAll(s, `\t`, "\t"), nil }

func header(s string) (kgo.RecordHeader, error) {
	name, value, ok := strings.Cut(s, "=")
	if !ok {
		return kgo.RecordHeader{}, errors.New("want NAME=VALUE")
	}
	return kgo.RecordHeader{Key: name, Value: []byte(value)}, nil
}

func (p *producing) run(s *session, topic string) error {
	codec := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[p.compression]
	w, err := records.NewWriter(s.ctx, s.Client, topic, codec)
	if err != nil {
		return err
	}
	if s.interactive() {
		s.warn("type a record on each line, and end with Ctrl-D")
	}
	inputErr := p.feed(s, w)
	if err = w.Close(); errors.Is(err, kerr.MessageTooLarge) {
		err = fmt.Errorf("%w\nraise the topic's max.message.bytes to write it", err)
	} else if errors.Is(err, records.ErrNoPartition) && p.partition == records.AnyPartition {
		err = fmt.Errorf("%w\n--repartition chooses each record's partition anew", err)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s acknowledged; others may have been written too", err, count(w.Count(), "record"))
	} else if inputErr != nil {
		return fmt.Errorf("%w\n%s written before that", inputErr, count(w.Count(), "record"))
	}
	if isTerminal(s.err) {
		fmt.Fprintf(s.err, "Wrote %s to %s.\n", count(w.Count(), "record"), topic)
	}
	return nil
}

// feed writes the input's records until one fails.
func (p *producing) feed(s *session, w *records.Writer) error {
	var size, read int64
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	progress := s.newBar(size, "writing")
	defer progress.erase()
	lines, failure := readLines(os.Stdin)
	for n := lineNumber(1); ; n++ {
		line, ok := nextLine(s.ctx, lines, w.Failed())
		if !ok {
			return errors.Join(context.Cause(s.ctx), failure(n))
		}
		if read += int64(len(line)) + 1; size > 0 && n%64 == 0 {
			progress.set(read, size)
		}
		record, err := p.record(line)
		if err != nil {
			return fmt.Errorf("%v: %w", n, err)
		} else if record != nil {
			w.Write(record, n)
		}
	}
}

// record returns nil for a blank line where that cannot be one.
func (p *producing) record(line []byte) (r *kgo.Record, err error) {
	r = &kgo.Record{Value: line, Partition: records.AnyPartition}
	switch {
	case len(line) == 0 && p.separator != "", p.json && len(bytes.TrimSpace(line)) == 0:
		return nil, nil
	case p.json:
		if r, err = records.FromJSON(line); err != nil {
			return nil, err
		}
	case p.separator != "":
		var ok bool
		if r.Key, r.Value, ok = bytes.Cut(line, []byte(p.separator)); !ok {
			return nil, fmt.Errorf("it has no %q between a key and a value", p.separator)
		}
	case p.key != "":
		r.Key = []byte(p.key)
	}
	if p.tombstones && len(r.Value) == 0 {
		r.Value = nil
	}
	if p.repartition || p.partition != records.AnyPartition {
		r.Partition = p.partition
	}
	r.Headers = slices.Concat(r.Headers, p.headers)
	return r, nil
}
