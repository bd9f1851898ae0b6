package cli_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/odradek-mq/odradek/internal/tools/cli"
)

// patience bounds every wait, so that a broken broker fails a script and does not hang it.
const patience = time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"odradek": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// These use only what Kafka's protocol has, unless a line says [!kafka].
func TestScriptsForAnyBroker(t *testing.T) { runScripts(t, "testdata/any") }

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// No script may fall back on the default, where somebody's broker may be.
			env.Setenv("ODRADEK_BOOTSTRAP_SERVER", "not-started")
			env.Setenv("KAFKA_HTTP_LISTEN", "off")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("TZ", "UTC")
			env.Values[worldKey{}] = new(world)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name == "root" {
				return os.Geteuid() == 0, nil
			} else if name != "kafka" {
				return false, fmt.Errorf("there is no condition %q", name)
			}
			return *onKafka, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "await": await, "eventually": eventually, "signal": sendSignal, "exits": exits, "tree": tree,
			"cluster": startCluster, "node": changeNode, "impostor": impostor, "certificates": certificates,
			"topics": topics, "produce": produce, "transaction": transaction, "hang": hang,
		},
	})
}

// status N ARGS runs odradek ARGS, which has to exit with status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	if got := statusOf(ts, ts.Exec("odradek", args[1:]...)); got != args[0] {
		ts.Fatalf("exit status %s, want %s", got, args[0])
	}
}

func statusOf(ts *testscript.TestScript, err error) string {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Sprint(exit.ExitCode())
	}
	ts.Check(err)
	return "0"
}

// eventually PATTERN ARGS runs odradek ARGS until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if statusOf(ts, ts.Exec("odradek", args[1:]...)); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("no match")
		}
	}
}

// exits N checks the status of the background command that was signalled last, after a wait for it.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if got := fmt.Sprint(worldOf(ts).signalled.ProcessState.ExitCode()); got != args[0] {
		ts.Fatalf("exit status %s, want %s", got, args[0])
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

// signal TERM|INT|KILL signals the oldest background command.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "KILL": syscall.SIGKILL}
	worldOf(ts).signalled = ts.BackgroundCmds()[0]
	ts.Check(ts.BackgroundCmds()[0].Process.Signal(signals[args[0]]))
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
