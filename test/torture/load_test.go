//go:build torture && linux

package torture

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/history"
)

const (
	plainTopic = "history"

	// progressTime is the promise: this long after the last fault has healed, every client has got
	// new work done. It covers an election, a session, a transaction's time-out, the clients' own
	// time-outs, and TCP's wait before it sends again what a cut has dropped. It is below the
	// default replica.lag.time.max.ms, so waiting that out is no way to recover.
	progressTime = 20 * time.Second

	// interval is the time between a producer's records to each partition.
	interval = 50 * time.Millisecond
)

// load is a cluster with both libraries' clients at work on it.
type load struct {
	*cluster
	franz *history.Workload
	java  *javaLoad

	slowest time.Duration // of the waits for progress
}

func startLoad(c *cluster) *load {
	l := &load{cluster: c, java: startJava(c)}
	l.java.awaitProgress(0, patience)
	var err error
	l.franz, err = history.Start(c.t.Context(), history.Options{
		Seeds: c.seeds, Client: []kgo.Opt{kgo.RecheckPreferredReplicaInterval(time.Second)},
		Topic: plainTopic, Partitions: partitions, Replicas: replicas, TopicConfigs: c.topicSettings(), Interval: interval,
		Bank: &history.BankOptions{
			Seed: c.seed, Timeout: c.transactionTimeout, Racks: []string{"", c.rack},
			TransfersConfigs: c.topicSettings(), BalancesConfigs: c.topicSettings(),
		},
		Group:    &history.GroupOptions{Seed: c.seed, Protocols: c.protocols, Session: memberSession},
		Recreate: c.busyQuorum, Decide: c.busyQuorum,
	})
	c.must(err)
	c.t.Cleanup(l.franz.Close)
	c.awaitHealth()
	return l
}

// awaitProgress gives both libraries the same progressTime, from now.
func (l *load) awaitProgress() {
	l.t.Helper()
	began, since := time.Now(), l.java.mark()
	l.must(l.franz.AwaitProgress(l.t.Context(), progressTime))
	l.note("ok: franz-go makes progress")
	l.java.awaitProgress(since, progressTime-time.Since(began))
	l.slowest = max(l.slowest, time.Since(began))
}

// judge ends the load on a whole cluster and checks its history. No fault is an excuse for an
// error to reach a consumer or an idempotent producer: they retry through them all.
func (l *load) judge() {
	l.t.Helper()
	// First, because the workload demands that no transaction at all is left open.
	java := l.java.finish()
	h, err := l.franz.Finish(l.t.Context())
	l.t.Logf("%v\nfranz-go: %s\nJava: %s\nthe longest wait for progress: %v", l.plan, summary(h), summary(java), l.slowest.Round(time.Millisecond))

	h.Partitions = append(h.Partitions, java.Partitions...)
	h.Transactions = append(h.Transactions, java.Transactions...)
	maps.Copy(java.Consumed, h.Consumed) // The latter is nil after some errors.
	h.Consumed = java.Consumed
	if errs := h.ClientErrors; len(errs) > 0 {
		err = errors.Join(err, fmt.Errorf("%d errors reached the applications, and first: %w", len(errs), errs[0]))
	}
	if err = errors.Join(history.Check(h), err); err != nil {
		text, failure := json.MarshalIndent(h, "", " ")
		l.t.Fatal(errors.Join(err, failure, os.WriteFile(filepath.Join(l.dir, "history.json"), text, 0o644)))
	}
}

func summary(h history.History) string {
	acknowledged, outcomes := 0, map[history.Outcome]int{}
	for _, p := range h.Partitions {
		acknowledged += len(p.Acknowledged)
	}
	for _, t := range h.Transactions {
		outcomes[t.Outcome]++
	}
	return fmt.Sprintf("%d records acknowledged, transactions %v", acknowledged, outcomes)
}
