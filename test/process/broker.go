// Package process runs a single-node broker as a child process, for the tests
// and benchmarks that need the real thing. It owns the node's ports, its
// server.properties and its life cycle, which are the same whichever Program
// serves, so that two brokers can be compared from identical settings.
//
// It touches loopback and the directory that it is given. A Broker is used by
// one goroutine at a time.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// startTimeout allows for a JVM that recovers many partitions on a busy machine.
	startTimeout = 10 * time.Minute
	stopTimeout  = time.Minute
	// logTailBytes is how much of a broker's output an error quotes.
	logTailBytes = 4 << 10
)

// Program returns the command that serves a node, having done whatever must
// come before it. config is the path of the node's server.properties, and data
// the directory that its log.dirs names.
type Program func(ctx context.Context, config, data string) (*exec.Cmd, error)

// Broker is a node that keeps its ports and directory across restarts.
type Broker struct {
	// Addr is the host and port of the listener for clients.
	Addr string
	// DataDir is the node's log directory.
	DataDir string

	program Program
	config  string
	log     string

	child  *os.Process   // nil before the first Launch
	exited chan struct{} // closed once child has been reaped
	status error         // of child; read only after exited is closed
}

// New lays out a node under dir without starting it. Settings add to those of
// a single node on free loopback ports, or replace them.
func New(program Program, dir string, settings map[string]string) (*Broker, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	addrs, err := FreeAddrs(2)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		Addr:    addrs[0],
		DataDir: filepath.Join(dir, "data"),
		program: program,
		config:  filepath.Join(dir, "server.properties"),
		log:     filepath.Join(dir, "broker.log"),
	}
	return b, os.WriteFile(b.config, properties(b.Addr, addrs[1], b.DataDir, settings), 0o644)
}

// Start launches the node, new or stopped, and waits until it serves clients.
// ctx bounds only the wait. After an error no process is left.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.Launch(ctx); err != nil {
		return err
	}
	if err := b.Await(ctx, b.listsItself); err != nil {
		b.Kill()
		return err
	}
	return nil
}

// Launch starts the process and does not wait for it to be ready.
func (b *Broker) Launch(ctx context.Context) error {
	if b.running() {
		return fmt.Errorf("the broker at %s is already running; stop or kill it first", b.Addr)
	}
	cmd, err := b.program(ctx, b.config, b.DataDir)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(b.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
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
			b.status = cmd.Wait()
			close(exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start the broker: %w", err)
	}
	b.child, b.exited = cmd.Process, exited
	return nil
}

// Await calls try until it succeeds, and gives up if the process exits. Each
// pause is a hundredth of the wait so far, so it times a start of milliseconds
// and one of minutes equally well, and takes little CPU from either.
func (b *Broker) Await(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for began := time.Now(); ; {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(time.Since(began) / 100):
		case <-b.exited:
			return b.explain(errors.Join(errors.New("exited while awaited"), b.status))
		case <-ctx.Done():
			return b.explain(fmt.Errorf("%w; the last attempt gave: %w", ctx.Err(), err))
		}
	}
}

// listsItself succeeds once the node is registered and unfenced.
func (b *Broker) listsItself(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr))
	if err != nil {
		return err
	}
	defer client.Close()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err == nil && len(resp.Brokers) == 0 {
		return errors.New("its metadata lists no broker")
	}
	return err
}

// PID returns the id of the process that was launched last.
func (b *Broker) PID() int { return b.child.Pid }

// Kill ends the process as kill -9 does, and waits until it is gone.
func (b *Broker) Kill() {
	if b.running() {
		_ = b.child.Kill() // fails only if the process has just exited
		<-b.exited
	}
}

// Stop asks a running broker for a clean shutdown and waits for it. It reports
// one that exits with a failure, and kills one that takes too long.
func (b *Broker) Stop() error {
	if !b.running() {
		return nil
	}
	_ = b.child.Signal(syscall.SIGTERM) // fails only if the process has just exited
	select {
	case <-b.exited:
	case <-time.After(stopTimeout):
		b.Kill()
		return b.explain(fmt.Errorf("was killed, %v after SIGTERM", stopTimeout))
	}
	// A JVM that stops cleanly on a signal exits with 128 plus its number.
	if exit, ok := errors.AsType[*exec.ExitError](b.status); ok && exit.ExitCode() != 128+int(syscall.SIGTERM) {
		return b.explain(b.status)
	}
	return nil
}

func (b *Broker) running() bool {
	select {
	case <-b.exited:
		return false
	default:
		return b.child != nil
	}
}

// Output returns the end of what the node's processes have printed.
func (b *Broker) Output() string {
	out, err := os.ReadFile(b.log)
	if err != nil {
		return err.Error()
	}
	return string(out[max(0, len(out)-logTailBytes):])
}

func (b *Broker) explain(err error) error {
	return fmt.Errorf("broker at %s: %w\nits output ends:\n%s", b.Addr, err, b.Output())
}
