//go:build packages && linux

// Package packages tests what is in packaging: the archives, the Debian package, the image's
// scripts and the files that use them. The build tag keeps it out of a plain go test.
//
// The tests run in network and mount namespaces of their own, where they may have port 9092
// and every interface. They take turns, since they share that network.
package packages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/test/process"
)

const (
	// binaryVariable is set only for the run inside the namespaces.
	binaryVariable = "ODRADEK_PACKAGES_BINARY"
	checkout       = "../.."
	patience       = time.Minute
)

var binary = os.Getenv(binaryVariable)

func TestMain(m *testing.M) {
	if binary != "" {
		m.Run()
	} else if err := rerunInNamespaces(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func rerunInNamespaces() (err error) {
	dir, err := os.MkdirTemp("", "odradek-packages-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	built, err := process.BuildOdradek(context.Background(), dir, "CGO_ENABLED=0")
	if err != nil {
		return err
	}
	const network = `mount -t tmpfs tmpfs /run && ip link set lo up &&
		ip link add hub type bridge && ip address add ` + subnet + `1/24 dev hub && ip link set hub up && exec "$@"`
	args := append([]string{"--net", "--mount", "sh", "-c", network, "sh"}, os.Args...)
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	tests := exec.Command("unshare", args...)
	tests.Env = append(os.Environ(), binaryVariable+"="+built, "TMPDIR="+dir, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	return tests.Run()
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
