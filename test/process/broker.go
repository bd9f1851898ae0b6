// Package process runs brokers as child processes, alone or as a cluster, for
// the tests and benchmarks that need the real thing. It owns each node's ports,
// its server.properties and its life cycle, which are the same whichever Program
// serves, so that two brokers can be compared from identical settings.
//
// It touches loopback and the directory that it is given. A Broker is used by
// one goroutine at a time, and a Cluster's methods use all of its nodes.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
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
	// ID is the node's node.id.
	ID int32
	// Addr is the host and port of the listener for clients. A separate controller has none.
	Addr string
	// ControllerAddr is that of the controller listener. A separate broker has none.
	ControllerAddr string
	// DataDir is the node's log directory.
	DataDir string
	// Config is the path of the node's server.properties.
	Config string

	program Program
	log     string

	child  *os.Process   // nil before the first Launch
	exited chan struct{} // closed once child has been reaped
	status error         // of child; read only after exited is closed
}

// New lays out a cluster of one node under dir without starting it. Settings add
// to those of a single node on free loopback ports, or replace them.
func New(program Program, dir string, settings map[string]string) (*Broker, error) {
	cluster, err := NewCluster(program, dir, 1, settings)
	if err != nil {
		return nil, err
	}
	return cluster.Nodes[0], nil
}

// Start launches the node, new or stopped, and waits until it serves clients,
// which takes a quorum. ctx bounds only the wait. After an error no process is left.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.Launch(ctx); err != nil {
		return err
	}
	if err := b.awaitServing(ctx, b); err != nil {
		b.Kill()
		return err
	}
	return nil
}

// Launch starts the process and does not wait for it to be ready.
func (b *Broker) Launch(ctx context.Context) error {
	if b.Running() {
		return fmt.Errorf("node %d is already running; stop or kill it first", b.ID)
	}
	cmd, err := b.program(ctx, b.Config, b.DataDir)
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

// awaitServing waits until the node's metadata lists the given brokers, which are
// then registered and unfenced. A separate controller need only answer.
func (b *Broker) awaitServing(ctx context.Context, brokers ...*Broker) error {
	return b.Await(ctx, func(ctx context.Context) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(cmp.Or(b.Addr, b.ControllerAddr)))
		if err != nil {
			return err
		}
		defer client.Close()
		if b.Addr == "" {
			_, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client.SeedBrokers()[0])
			return err
		}
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{}
		resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		for _, want := range brokers {
			if !slices.ContainsFunc(resp.Brokers, func(got kmsg.MetadataResponseBroker) bool { return got.NodeID == want.ID }) {
				return fmt.Errorf("its metadata does not list broker %d", want.ID)
			}
		}
		return nil
	})
}

// PID returns the id of the process that was launched last.
func (b *Broker) PID() int { return b.child.Pid }

// Kill ends the process as kill -9 does, and waits until it is gone.
func (b *Broker) Kill() {
	if b.Running() {
		_ = b.child.Kill() // fails only if the process has just exited
		<-b.exited
	}
}

// Pause freezes a running node, whose ports stay open and silent, until Resume.
func (b *Broker) Pause() error { return b.signal(syscall.SIGSTOP) }

// Resume lets a paused node go on.
func (b *Broker) Resume() error { return b.signal(syscall.SIGCONT) }

func (b *Broker) signal(signal syscall.Signal) error {
	if !b.Running() {
		return b.explain(errors.New("is not running"))
	}
	return b.child.Signal(signal)
}

// Wipe kills the node and deletes its data, as if its disk had been replaced.
func (b *Broker) Wipe() error {
	b.Kill()
	return os.RemoveAll(b.DataDir)
}

// Stop asks a running broker for a clean shutdown and waits for it. It reports
// one that exits with a failure, and kills one that takes too long.
func (b *Broker) Stop() error {
	if !b.Running() {
		return nil
	}
	// These fail only if the process has just exited.
	_ = b.signal(syscall.SIGTERM)
	_ = b.Resume()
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

// Running reports whether the node has a process, even a paused one.
func (b *Broker) Running() bool {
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
	return fmt.Errorf("node %d at %s: %w\nits output ends:\n%s", b.ID, cmp.Or(b.Addr, b.ControllerAddr), err, b.Output())
}
