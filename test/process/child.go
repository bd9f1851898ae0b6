package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const (
	stopTimeout = time.Minute
	// logTailBytes is how much of a child's output an error quotes.
	logTailBytes = 4 << 10
)

// Child is a program that has one process at a time. All of them print to one file.
type Child struct {
	name string
	log  string

	process *os.Process   // nil before the first Spawn
	exited  chan struct{} // closed once process has been reaped
	status  error         // of process; read only after exited is closed
}

// NewChild returns a child with no process yet. Errors call it by name, and log is the path of its output.
func NewChild(name, log string) *Child { return &Child{name: name, log: log} }

// Spawn starts cmd as the child's process, and does not wait for it to be ready.
func (c *Child) Spawn(cmd *exec.Cmd) error {
	if c.Running() {
		return fmt.Errorf("%s is already running; stop or kill it first", c.name)
	}
	log, err := os.OpenFile(c.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent that the child dies with is this thread, so keep it alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			c.status = cmd.Wait()
			close(exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", c.name, err)
	}
	c.process, c.exited = cmd.Process, exited
	return nil
}

// PID returns the id of the process that was started last.
func (c *Child) PID() int { return c.process.Pid }

// Running reports whether the child has a process, even a paused one.
func (c *Child) Running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return c.process != nil
	}
}

// Kill ends the process as kill -9 does, and waits until it is gone.
func (c *Child) Kill() {
	if c.Running() {
		_ = c.process.Kill() // fails only if the process has just exited
		<-c.exited
	}
}

// Pause freezes the process, whose ports stay open and silent, until Resume.
func (c *Child) Pause() error { return c.signal(syscall.SIGSTOP) }

// Resume lets a paused process go on.
func (c *Child) Resume() error { return c.signal(syscall.SIGCONT) }

// Terminate asks the process for a clean shutdown, and leaves the wait to AwaitExit.
func (c *Child) Terminate() error { return c.signal(syscall.SIGTERM) }

func (c *Child) signal(signal syscall.Signal) error {
	if !c.Running() {
		return c.explain(errors.New("is not running"))
	}
	return c.process.Signal(signal)
}

// Stop asks a running process for a clean shutdown and waits for it. It reports
// one that exits with a failure, and kills one that takes too long.
func (c *Child) Stop() error {
	if !c.Running() {
		return nil
	}
	// These fail only if the process has just exited.
	_ = c.Terminate()
	_ = c.Resume()
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		c.Kill()
		return c.explain(fmt.Errorf("was killed, %v after SIGTERM", stopTimeout))
	}
	// A JVM that stops cleanly on a signal exits with 128 plus its number.
	if exit, ok := errors.AsType[*exec.ExitError](c.status); ok && exit.ExitCode() != 128+int(syscall.SIGTERM) {
		return c.explain(c.status)
	}
	return nil
}

// AwaitExit waits for a process that is to end by itself, and returns its exit code.
func (c *Child) AwaitExit(ctx context.Context) (int, error) {
	select {
	case <-c.exited:
	case <-ctx.Done():
		return 0, c.explain(fmt.Errorf("has not exited: %w", ctx.Err()))
	}
	if exit, ok := errors.AsType[*exec.ExitError](c.status); ok {
		return exit.ExitCode(), nil
	}
	return 0, c.status
}

// Log returns all that the child's processes have printed.
func (c *Child) Log() string {
	out, err := os.ReadFile(c.log)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// Output returns the end of Log.
func (c *Child) Output() string {
	out := c.Log()
	return out[max(0, len(out)-logTailBytes):]
}

func (c *Child) explain(err error) error {
	return fmt.Errorf("%s: %w\nits output ends:\n%s", c.name, err, c.Output())
}
