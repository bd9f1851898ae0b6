// Package process runs brokers as child processes, alone or as a cluster, for
// the tests and benchmarks that need the real thing. It owns each node's ports,
// its server.properties and its life cycle, which are the same whichever Program
// serves, so that two brokers can be compared from identical settings. A Child
// gives any other program, such as an application, the same life cycle.
//
// It touches loopback and the directory that it is given. A Child or Broker is used
// by one goroutine at a time, and a Cluster's methods use all of its nodes.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// startTimeout allows for a JVM that recovers many partitions on a busy machine.
const startTimeout = 10 * time.Minute

// Program returns the command that serves a node, having done whatever must
// come before it. config is the path of the node's server.properties, and data
// the directory that its log.dirs names.
type Program func(ctx context.Context, config, data string) (*exec.Cmd, error)

// Broker is a node that keeps its ports and directory across restarts.
type Broker struct {
	*Child
	// ID is the node's node.id.
	ID int32
	// Addr is the host and port of the listener for clients. A separate controller has none.
	Addr string
	// ControllerAddr is that of the controller listener. A separate broker has none.
	ControllerAddr string
	// Listeners has the addresses of those that WithListener added, by name.
	Listeners map[string]string
	// DataDir is the node's log directory.
	DataDir string
	// Config is the path of the node's server.properties.
	Config string

	program     Program
	credentials []kgo.Opt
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
	return b.Spawn(cmd)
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
		if b.Addr == "" {
			_, err := b.Ask(ctx, kmsg.NewPtrApiVersionsRequest())
			return err
		}
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{}
		resp, err := b.Ask(ctx, req)
		if err != nil {
			return err
		}
		listed := resp.(*kmsg.MetadataResponse).Brokers
		for _, want := range brokers {
			if !slices.ContainsFunc(listed, func(got kmsg.MetadataResponseBroker) bool { return got.NodeID == want.ID }) {
				return fmt.Errorf("its metadata does not list broker %d", want.ID)
			}
		}
		return nil
	})
}

// Ask sends a request to this node and no other, on a connection of its own.
func (b *Broker) Ask(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	client, err := kgo.NewClient(append(slices.Clip(b.credentials), kgo.SeedBrokers(cmp.Or(b.Addr, b.ControllerAddr)))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SeedBrokers()[0].Request(ctx, req)
}

// Wipe kills the node and deletes its data, as if its disk had been replaced.
func (b *Broker) Wipe() error {
	b.Kill()
	return os.RemoveAll(b.DataDir)
}
