package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/test/history"
)

const (
	topic = "history"

	// progressTime is the promise: this long after the last fault has healed, every
	// partition and group is serving again. It covers a Raft election, a session
	// that has to run out, and the clients' own time-outs.
	progressTime = 15 * time.Second

	// interval is long beside a round trip, since every record costs real time.
	interval = 100 * time.Millisecond

	// dialTime is the clients', who leave the time-out to a dialer that is not their own. A client
	// tries a seed that has lost power twice in a row, which must not use up a transaction's time.
	dialTime = 250 * time.Millisecond

	acksLeader, acksAll = 1, -1
)

// load is a cluster with a workload on it.
type load struct {
	*cluster
	workload *history.Workload
	probes   []history.Record

	rotted bool      // bytes have been flipped at some time
	whole  time.Time // every replica had all that was written before it, at the last recovery
}

// startLoad starts the nodes that are down and then a workload, which the caller must close.
func (c *cluster) startLoad(opts history.Options) *load {
	c.t.Helper()
	c.heal()
	c.awaitHealth()
	for id := int32(1); id <= c.brokers; id++ {
		opts.Seeds = append(opts.Seeds, address(id, clientPort))
	}
	opts.Topic, opts.Interval = topic, cmp.Or(opts.Interval, interval)
	process := c.network.Boot(host(clients))
	opts.Client = append(opts.Client, kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTime)
		defer cancel()
		return process.Dial(ctx, network, address)
	}))
	w, err := history.Start(c.t.Context(), opts)
	c.must(err)
	c.note("the workload runs, with topic settings %v", opts.TopicConfigs)
	return &load{cluster: c, workload: w}
}

// probe sends one record to the first partition, once, at a broker that a client
// library might no longer try. The answer comes on the channel.
func (l *load) probe(asked int32, acks int16) <-chan error {
	record := history.Record{Producer: history.Outsider, Value: fmt.Sprint("probe ", len(l.probes))}
	l.probes = append(l.probes, record)
	l.note("send %q to %d at acks=%d", record.Value, asked, acks)
	records := batch.Build(batch.Anonymous(batch.None), batch.Record{Timestamp: time.Now().UnixMilli(), Value: []byte(record.Value)})
	answer := make(chan error, 1)
	l.running.Go(func() {
		resp, err := ask[*kmsg.ProduceResponse](l.cluster, asked, 11, &kmsg.ProduceRequest{
			Acks: acks, TimeoutMillis: int32(requestTime.Milliseconds()),
			Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}},
		})
		if err == nil {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
		answer <- err
	})
	return answer
}

func (l *load) awaitProgress() {
	l.t.Helper()
	if stuck := l.workload.AwaitProgress(l.t.Context(), progressTime); stuck != nil {
		l.noteFailure()
		// A client is often stuck because a record has been lost, which only the replicas can show.
		h, err := l.finish()
		l.keepHistory(h)
		l.t.Fatal(errors.Join(history.Check(h), err, errors.Join(h.ClientErrors...)))
	}
	l.note("ok: the clients make progress")
}

// awaitRecovery heals the cluster, and demands that it serves and becomes whole unaided.
func (l *load) awaitRecovery() {
	l.t.Helper()
	l.heal()
	began := time.Now()
	l.awaitProgress()
	l.awaitHealth()
	if l.rotted {
		l.await("all damage is repaired", repairTime, l.checkSegments)
	}
	l.whole = began
}

func (l *load) finish() (history.History, error) {
	h, err := l.workload.Finish(l.t.Context())
	h.Partitions[0].Sent = append(h.Partitions[0].Sent, l.probes...)
	return h, err
}

// judge ends the run, and returns a history that has passed the checker.
func (l *load) judge() history.History {
	l.t.Helper()
	l.awaitRecovery()
	l.awaitMoves()
	h, err := l.finish()
	if l.rotted {
		h.ClientErrors = slices.DeleteFunc(h.ClientErrors, isBadChecksum)
		err = errors.Join(err, l.checkSegments(), l.checkCopies(h))
	}
	if err := errors.Join(history.Check(h), err, errors.Join(h.ClientErrors...), l.trace.alarm()); err != nil {
		l.keepHistory(h)
		l.fatalf("%v", err)
	}
	return h
}

// keepHistory writes all that the checker was given, which is too much to print.
func (l *load) keepHistory(h history.History) {
	text, err := json.MarshalIndent(h, "", " ")
	l.must(err)
	path := filepath.Join(l.t.ArtifactDir(), "history.json")
	l.must(os.WriteFile(path, text, 0o600))
	l.note("the clients' history is in %s, which -artifacts keeps", path)
}
