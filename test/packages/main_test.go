//go:build packages && linux

// Package packages tests what is in packaging: the archives, the Debian package, the image's
// scripts and the files that use them. The build tag keeps it out of a plain go test.
//
// The tests run in network and mount namespaces of their own, where they may have port 9092
// and every interface. They take turns, since they share that network.
package packages

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/sandbox"
)

const (
	checkout = "../.."
	patience = time.Minute
)

var binary = sandbox.Binary()

func TestMain(m *testing.M) {
	sandbox.Main(m, sandbox.Options{Network: true, BuildEnv: []string{"CGO_ENABLED=0"}})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command that has to succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", cmd.Args, err, out, &complaints)
	}
	return string(out)
}

// shell runs a script that finds the binary under test as odradek.
func shell(t *testing.T, script string) string {
	t.Helper()
	return output(t, exec.CommandContext(t.Context(), "bash", "-ec", `PATH=${0%/*}:$PATH; `+script, binary))
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
