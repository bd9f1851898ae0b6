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

// A dialogue is a running program that answers each line of its input with a line.
type dialogue struct {
	cmd       *exec.Cmd
	questions io.WriteCloser
	answers   *bufio.Reader
	stderr    bytes.Buffer // read only once the process has been reaped
}

// startDialogue runs a command whose context ends with the test.
func startDialogue(t *testing.T, cmd *exec.Cmd) *dialogue {
	t.Helper()
	d := &dialogue{cmd: cmd}
	cmd.Stderr = &d.stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		d.answers = bufio.NewReader(stdout)
		d.questions, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The end of the test has killed a process that was still running.
		_ = cmd.Wait()
		if log := d.stderr.Bytes(); t.Failed() {
			t.Logf("a program's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return d
}

func (d *dialogue) ask(t *testing.T, question string) string {
	t.Helper()
	if _, err := fmt.Fprintln(d.questions, question); err != nil {
		t.Fatalf("ask %.200q: %v", question, err)
	}
	answer, err := d.answers.ReadString('\n')
	if err != nil {
		t.Fatalf("%.200q has no answer: %v", question, err)
	}
	return strings.TrimSpace(answer)
}

// finish ends the program's input, and returns once it has exited.
func (d *dialogue) finish(t *testing.T) {
	t.Helper()
	if err := errors.Join(d.questions.Close(), d.cmd.Wait()); err != nil {
		t.Fatalf("the program ended with %v", err)
	}
}
