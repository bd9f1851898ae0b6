//go:build interop

package interop

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
)

// copyPartitions is the size of a copier's output. Each node of three leads one partition.
const copyPartitions = 3

// A copier is a program that is running its copy command.
type copier struct {
	cmd     *exec.Cmd
	steps   io.WriteCloser
	answers *bufio.Reader
	stderr  bytes.Buffer // read only once the process has been reaped
}

func startCopier(t *testing.T, c client, input, output string) *copier {
	t.Helper()
	p := &copier{cmd: c.copy(bounded(t), input, output)}
	p.cmd.Stderr = &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	if err == nil {
		p.answers = bufio.NewReader(stdout)
		p.steps, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The end of the test has killed a process that was still running.
		_ = p.cmd.Wait()
		if log := p.stderr.Bytes(); t.Failed() {
			t.Logf("a copier's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return p
}

// take has the copier take steps that must succeed.
func (p *copier) take(t *testing.T, steps ...string) {
	t.Helper()
	for _, step := range steps {
		p.expect(t, step, "ok")
	}
}

func (p *copier) expect(t *testing.T, step, want string) {
	t.Helper()
	if _, err := fmt.Fprintln(p.steps, step); err != nil {
		t.Fatalf("ask for the step %s: %v", step, err)
	}
	if got, err := p.answers.ReadString('\n'); strings.TrimSpace(got) != want {
		t.Fatalf("the step %s gave %q, %v; want %s", step, got, err, want)
	}
}

// finish returns once the copier has left its group and exited.
func (p *copier) finish(t *testing.T) {
	t.Helper()
	if err := errors.Join(p.steps.Close(), p.cmd.Wait()); err != nil {
		t.Fatalf("the copier ended with %v", err)
	}
}
