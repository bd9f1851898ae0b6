package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

var errDeclined = errors.New("nothing was changed")

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// interactive reports whether there is somebody to ask.
func (s *session) interactive() bool { return isTerminal(os.Stdin) && s.err != io.Discard }

// yesFlag is for a command that calls confirm.
func yesFlag(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask first") }

// confirm returns nil if the user agrees to an action, which is given as an imperative.
func (s *session) confirm(format string, args ...any) error {
	action := printable(fmt.Sprintf(format, args...))
	if yes, _ := s.cmd.Flags().GetBool("yes"); yes {
		return nil
	} else if !s.interactive() {
		return mistakef("there is no terminal to ask at; add --yes to %s", action)
	}
	fmt.Fprintf(s.err, "%s%s? [y/N] ", strings.ToUpper(action[:1]), action[1:])
	answer, err := await(s.ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(s.err)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	return errors.Join(errDeclined, context.Cause(s.ctx))
}

// confirmAll asks one question about some actions, or none if there are none.
func (s *session) confirmAll(actions []string) error {
	if len(actions) == 0 {
		return nil
	}
	return s.confirm("%s", strings.Join(actions, ", and "))
}

// askSecret needs a terminal.
func (s *session) askSecret(prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(s.err, printable(prompt))
	secret, err := await(s.ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	fmt.Fprintln(s.err)
	return string(secret), errors.Join(err, term.Restore(fd, state)) // an interruption leaves the echo off
}

// await leaves a read behind if ctx ends first. The process is about to.
func await[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	failed := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		failed <- err
	}()
	select {
	case err := <-failed:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// bar shows how far some work has come, if there is a terminal to show it at.
type bar struct {
	*progressbar.ProgressBar
}

// newBar counts bytes. The caller erases it.
func (s *session) newBar(total int64, what string) bar {
	return bar{progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(s.err), progressbar.OptionSetVisibility(isTerminal(s.err)), progressbar.OptionSetDescription(what),
		progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond))}
}

// set keeps short of the total, which may yet grow: a bar that has reached it is not drawn again.
func (b bar) set(done, total int64) {
	if total = max(total, done) + 1; total != b.GetMax64() {
		b.ChangeMax64(total)
	}
	_ = b.Set64(done) // nothing depends on a bar
}

func (b bar) erase() { _ = b.Clear() }
