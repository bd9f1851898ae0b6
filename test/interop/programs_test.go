//go:build interop

package interop

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/kafka"
)

// A program is a small driver for one client. All take the same commands:
//
//	produce SERVER TOPIC CODEC...
//	consume SERVER ISOLATION TOPIC-PARTITION...
//	member SERVER TOPIC GROUP PROTOCOL
//	copy SERVER INPUT OUTPUT PARTITIONS
//	visit
//
// produce writes the records on standard input, in the form of record.String,
// to partition i with the i-th codec. consume prints each partition from its
// start to its end, in the form of partition.line. The end must not be a marker.
//
// member consumes in a group, with the classic or the consumer protocol, from
// the start of a partition that has no commit. It prints "PARTITION OFFSET
// VALUE" for each record before the client may commit it. On SIGTERM it leaves
// the group and exits with 0. In the classic protocol its session times out
// after sessionTimeout.
//
// copy is only for clients with transactions. Its group and its transactional id
// have the name of OUTPUT. It takes a step for each line of standard input:
//
//	begin   begins a transaction. By then it has fenced any earlier copier.
//	copy    writes the value of the first record of INPUT that it has not committed
//	        to each partition of OUTPUT, and adds that record's offset. The
//	        first such step joins the group.
//	commit  ends the transaction, as does abort.
//
// It answers each with "ok" or, as its last word, "fenced". At the end of its
// input it leaves the group and exits with 0.
//
// visit takes a login for each line of standard input, in the form of login.String.
// With it, it writes the values 0, 1, 2 and so on to the topic, pausing for visitPause
// after each. It reads them in the group that has the topic's name, and commits. It
// answers "read" and the values, or "failed" and the client's error.
type program func(ctx context.Context, args ...string) *exec.Cmd

// bin is where install puts Python's packages and the compiled programs.
const bin = "../../bin"

// install fetches and builds whatever the programs lack.
func install(ctx context.Context) error {
	out, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(ctx, "./install"),
		exec.CommandContext(ctx, "go", "build", "-C", "go", "-o", filepath.Join(out, "go-clients"), "."),
		exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(out, "franz"), "./franz"),
		kafka.Tool(ctx, "com.sun.tools.javac.Main", "-proc:none", "-d", filepath.Join(out, "java-client"),
			"java/JavaClient.java", "java/Copier.java", "java/Visit.java", "java/Tools.java"),
	} {
		if text, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("install the clients: %v: %w\n%s", cmd, err, text)
		}
	}
	return nil
}

func command(name string, first ...string) program {
	return func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, name, first...)
		cmd.Args = append(cmd.Args, args...)
		return cmd
	}
}

func python(script string) program { return command(bin+"/python/bin/python", "-B", "python/"+script) }

func java(ctx context.Context, args ...string) *exec.Cmd {
	return kafka.Class(ctx, bin+"/java-client", "JavaClient", args...)
}

func (run program) produce(t *testing.T, want []partition) {
	args := []string{"produce", shared.seed(), want[0].topic}
	for _, p := range want {
		args = append(args, codecs[p.index].name)
	}
	var input strings.Builder
	for _, r := range want[0].records {
		fmt.Fprintln(&input, r)
	}
	cmd := run(bounded(t), args...)
	cmd.Stdin = strings.NewReader(input.String())
	output(t, cmd)
}

func (run program) read(t *testing.T, level isolation, want []partition) {
	args := []string{"consume", shared.seed(), string(level)}
	for _, p := range want {
		args = append(args, p.String())
	}
	requireSame(t, output(t, run(bounded(t), args...)), lines(want))
}

func (run program) member(ctx context.Context, topic, group, protocol string) *exec.Cmd {
	return run(ctx, "member", shared.seed(), topic, group, protocol)
}

func (run program) copy(ctx context.Context, input, output string) *exec.Cmd {
	return run(ctx, "copy", shared.seed(), input, output, fmt.Sprint(copyPartitions))
}
