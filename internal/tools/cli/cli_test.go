package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/tools/cli"
)

// patience bounds every wait, so that a broken broker fails a script and does not hang it.
const patience = time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"odradek": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "await": await, "signal": sendSignal,
			"topics": topics, "produce": produce, "tree": tree, "impostor": impostor,
		},
	})
}

// status N ARGS runs odradek ARGS, which has to exit with status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec("odradek", args[1:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if fmt.Sprint(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// await FILE PATTERN [VARIABLE] waits until a log matches, and keeps the first group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		text, _ := os.ReadFile(ts.MkAbs(args[0])) // It may not exist yet.
		if match := pattern.FindSubmatch(text); match != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], string(match[1]))
			}
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match in:\n%s", text)
		}
	}
}

// signal TERM|INT signals the oldest background command.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT}
	ts.Check(ts.BackgroundCmds()[0].Process.Signal(signals[args[0]]))
}

func connect(ts *testscript.TestScript, addr string) (context.Context, *kgo.Client) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	ts.Check(err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	ts.Defer(client.Close)
	ts.Defer(cancel)
	return ctx, client
}

// topics ADDR prints each topic's name, partition count and durability.
func topics(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := connect(ts, args[0])
	admin := kadm.NewClient(client)
	listed, err := admin.ListTopics(ctx)
	ts.Check(err)
	for _, topic := range listed.Sorted() {
		described, err := admin.DescribeTopicConfigs(ctx, topic.Topic)
		ts.Check(err)
		for _, config := range described[0].Configs {
			if config.Key == "durability" {
				fmt.Fprintln(ts.Stdout(), topic.Topic, len(topic.Partitions), config.MaybeValue())
			}
		}
	}
}

// produce ADDR TOPIC writes a record to partition 0 and prints its offset.
func produce(ts *testscript.TestScript, wantFailure bool, args []string) {
	ctx, client := connect(ts, args[0])
	record, err := client.ProduceSync(ctx, &kgo.Record{Topic: args[1], Value: []byte("hello")}).First()
	if (err != nil) != wantFailure {
		ts.Fatalf("produce: got error %v", err)
	}
	fmt.Fprintln(ts.Stdout(), "offset", record.Offset)
}

// impostor VARIABLE [GREETING] listens, and is no broker: it greets each caller and says no more.
func impostor(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprint(conn, strings.Join(args[1:], " "))
			// Closing with the request unread would reset the connection, greeting and all.
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
}

// tree DIR prints all that a write below a directory would change.
func tree(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(ts.Stdout(), strings.TrimPrefix(path, ts.MkAbs(".")), info.Size(), info.ModTime().UnixNano())
		}
		return err
	}))
}
