//go:build overload && linux

package overload

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/test/history"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	// patience bounds every wait. Only a broker that is stuck comes near it.
	patience = 2 * time.Minute
	// heapShare is the part of a container that odradek serve gives to Go.
	heapShare = 0.8
	// witnessPrefix begins the topics of the ordinary client, which keep all their records.
	witnessPrefix = "witness-"
	tlsListener   = "SSL"
)

// baseSettings leave every bound on memory at its default.
func baseSettings() map[string]string {
	return map[string]string{
		"http.pprof": "true",
		// Left to itself, the kernel would hold gigabytes for thousands of stalled readers.
		"socket.send.buffer.bytes": "32768",

		// The internal topics soon shed what has expired, and their empty files hide no leak.
		"offsets.topic.num.partitions":         "2",
		"transaction.state.log.num.partitions": "2",
		"log.initial.task.delay.ms":            "0",
		"log.retention.check.interval.ms":      "1000",
		"log.cleaner.backoff.ms":               "500",
		"log.cleaner.max.compaction.lag.ms":    "1000",
		"log.cleaner.delete.retention.ms":      "1000",
	}
}

// rig is a cluster under the cap. Its methods are for the test's goroutine, unless they return an error.
type rig struct {
	*testing.T
	nodes   []*node
	trust   *tls.Config
	client  *kgo.Client
	admin   *kadm.Client
	serial  int // for names that no earlier wave has used
	lasting map[lasting]string

	witness      *history.Workload
	witnessTopic string
}

type node struct {
	*process.Broker
	http string
}

func newRig(t *testing.T, size int, own map[string]string) *rig {
	r, dir, authority := &rig{T: t, lasting: map[lasting]string{}}, t.TempDir(), mint.New("overload")
	r.trust = authority.ClientConfig(nil)
	keys := filepath.Join(dir, "broker.pem")
	r.must(authority.Issue("broker", "127.0.0.1").WriteFile(keys))
	settings := baseSettings()
	settings["ssl.keystore.type"], settings["ssl.keystore.location"] = "PEM", keys
	maps.Copy(settings, own)

	https, err := process.FreeAddrs(size)
	r.must(err)
	options := []process.Option{process.WithListener(tlsListener, "SSL")}
	for i, addr := range https {
		options = append(options, process.WithNodeSettings(int32(i+1), map[string]string{"http.listen": addr}))
	}
	cluster, err := process.NewCluster(capped, dir, size, settings, options...)
	r.must(err)
	for i, broker := range cluster.Nodes {
		r.nodes = append(r.nodes, &node{broker, https[i]})
	}
	r.must(cluster.Start(t.Context()))
	t.Cleanup(func() { r.stop(cluster) })

	r.client, err = kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.DisableClientMetrics(), kgo.MetadataMinAge(pollInterval),
		kgo.RequestTimeoutOverhead(patience), kgo.RetryTimeout(patience), kgo.AlwaysRetryEOF())
	r.must(err)
	t.Cleanup(r.client.Close)
	r.admin = kadm.NewClient(r.client)
	return r
}

func capped(ctx context.Context, config, data string) (*exec.Cmd, error) {
	cmd, err := process.Odradek(binary)(ctx, config, data)
	if err == nil {
		cmd.Env = append(os.Environ(), fmt.Sprintf("GOMEMLIMIT=%d", int64(heapShare*float64(*capMiB<<20))))
	}
	return cmd, err
}

func (r *rig) stop(cluster *process.Cluster) {
	for _, n := range r.nodes {
		if !n.Running() {
			r.Errorf("node %d did not stay up; its output ends:\n%s", n.ID, n.Output())
		}
	}
	if err := cluster.Stop(); err != nil {
		r.Error(err)
	}
	for _, n := range r.nodes {
		r.keep(fmt.Sprintf("node-%d.log", n.ID), []byte(n.Log()))
	}
}

func (r *rig) keep(name string, content []byte) {
	if err := os.WriteFile(filepath.Join(r.ArtifactDir(), name), content, 0o644); err != nil {
		r.Error(err)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// pollInterval is the pause between two looks at a condition.
const pollInterval = 250 * time.Millisecond

// eventually repeats try until it succeeds, and else returns its last error.
func eventually(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// name returns one that has not been used.
func (r *rig) name(prefix string) string {
	r.serial++
	return fmt.Sprint(prefix, r.serial)
}

// startWitness starts the ordinary client, which has to be served throughout and lose nothing.
func (r *rig) startWitness() {
	r.witnessTopic = r.name(witnessPrefix)
	witness, err := history.Start(r.Context(), history.Options{
		Seeds: []string{r.nodes[0].Addr}, Topic: r.witnessTopic, Interval: 100 * time.Millisecond,
		Partitions: int32(len(r.nodes)), Replicas: int16(len(r.nodes)),
	})
	r.must(err)
	r.Cleanup(witness.Close)
	r.witness = witness
}

// stillServes waits until the ordinary client has written, read and committed something new.
func (r *rig) stillServes() {
	r.Helper()
	r.must(r.witness.AwaitProgress(r.Context(), patience))
}

func (r *rig) finishWitness() {
	h, err := r.witness.Finish(r.Context())
	r.must(err)
	r.must(history.Check(h))
	for _, err := range h.ClientErrors {
		r.Errorf("the ordinary client was given an error: %v", err)
	}
	r.deleteTopics(r.witnessTopic)
}

func (r *rig) deleteTopics(names ...string) {
	r.Helper()
	deleted, err := r.admin.DeleteTopics(r.Context(), names...)
	r.must(err)
	r.must(deleted.Error())
}
