//go:build ecosystem

package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/process"
)

// The applications have these names built in.
const (
	inputTopic  = "input"
	outputTopic = "output"
	group       = "application"
)

const (
	nodes = 3

	// patience bounds each wait. It allows for a JVM that starts on a crowded machine.
	patience     = 5 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// rig is a cluster, an application, and what goes in and comes out. Its methods fail the test on any error.
type rig struct {
	t       *testing.T
	dir     string
	cluster *process.Cluster
	admin   *kadm.Client

	app *process.Child
	// command returns what starts the application, the first time or again.
	command func() *exec.Cmd

	input  *feeder
	output *reader
}

// newRig starts a cluster that has the output topic.
func newRig(t *testing.T, outputPartitions int32) *rig {
	t.Helper()
	r := &rig{t: t, dir: t.ArtifactDir()}
	r.app = process.NewChild("the application", filepath.Join(r.dir, "application.log"))
	var err error
	r.cluster, err = process.NewCluster(server, r.dir, nodes, map[string]string{
		"default.replication.factor": fmt.Sprint(nodes),
		"min.insync.replicas":        "2",
	})
	r.must(err)
	t.Cleanup(r.close)
	r.must(r.cluster.Start(r.ctx()))
	r.admin = kadm.NewClient(r.client())
	r.createTopic(outputTopic, outputPartitions)
	r.output = r.read()
	return r
}

func (r *rig) close() {
	r.app.Kill()
	r.cluster.Kill()
	if r.t.Failed() {
		r.t.Logf("the output of the application ends:\n%s\n%s", r.app.Output(), r.cluster.Output())
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) ctx() context.Context { return process.Step(r.t, patience) }

func (r *rig) servers() string { return strings.Join(r.cluster.Addrs(), ",") }

// client returns a client that is quick to find a new leader.
func (r *rig) client(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(r.cluster.Addrs()...),
		kgo.MetadataMinAge(2*pollInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return 2 * pollInterval }))...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) createTopic(name string, partitions int32) {
	r.t.Helper()
	_, err := r.admin.CreateTopic(r.ctx(), partitions, nodes, nil, name)
	r.must(err)
}

func (r *rig) startApplication() {
	r.t.Helper()
	r.must(r.app.Spawn(r.command()))
}

// await polls until check returns nil. No fault here is a reason for the application
// to exit, nor for the output to be wrong even for a moment.
func (r *rig) await(what string, check func(context.Context) error) {
	r.t.Helper()
	ctx := r.ctx()
	for deadline := time.Now().Add(patience - time.Second); ; time.Sleep(pollInterval) {
		err := check(ctx)
		broken := errors.Join(r.input.err(), r.output.err())
		switch {
		case broken != nil:
			r.t.Fatalf("waiting for %s: %v", what, broken)
		case err == nil:
			return
		case !r.app.Running():
			r.t.Fatalf("waiting for %s: the application has exited", what)
		case time.Now().After(deadline):
			r.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// awaitProgress waits for the output of a record that went in after an event.
func (r *rig) awaitProgress(event string) {
	r.t.Helper()
	// One record may have gone in that is not counted yet.
	began, want := time.Now(), r.input.count()+2
	r.await("progress after "+event, func(context.Context) error { return r.output.has(want) })
	r.t.Logf("%d records out, %v after %s", want, time.Since(began).Round(time.Millisecond), event)
}

// awaitWhole waits until every node says that all replicas are in sync, so that any one may die.
func (r *rig) awaitWhole() {
	r.t.Helper()
	r.await("a whole cluster", func(ctx context.Context) error {
		for _, node := range r.cluster.Nodes {
			resp, err := node.Metadata(ctx)
			if err != nil {
				return err
			}
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					if p.Leader < 0 || len(p.ISR) != nodes {
						return fmt.Errorf("at node %d, %s[%d] has leader %d and in sync %v", node.ID, *t.Topic, p.Partition, p.Leader, p.ISR)
					}
				}
			}
		}
		return nil
	})
}

// judge ends the input. Then the reader that lived through the faults, and one that starts
// after them, must each find all of its output and no more, and no transaction left open.
func (r *rig) judge() {
	r.t.Helper()
	r.await("the end of the input", func(context.Context) error { return r.input.stop() })
	total := r.input.count()
	r.await("the last output", func(context.Context) error { return r.output.has(total) })

	var ends kadm.ListedOffsets
	r.await("the ends of the output", func(ctx context.Context) (err error) {
		ends, err = r.admin.ListEndOffsets(ctx, outputTopic)
		return errors.Join(err, ends.Error())
	})
	for name, output := range map[string]*reader{"the first reader": r.output, "a new reader": r.read()} {
		r.await(name+" to reach the ends", func(context.Context) error { return output.reached(ends[outputTopic]) })
		if err := errors.Join(output.err(), output.compare(r.input.implied())); err != nil {
			r.t.Errorf("%s: %v", name, err)
		}
	}
}
