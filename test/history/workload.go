package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	producers       = 2
	defaultInterval = 5 * time.Millisecond

	// retryPause is short, so that the time to recover is the cluster's and not the clients'.
	retryPause = 50 * time.Millisecond
	// requestPatience is how long a client waits on a node that has gone silent.
	requestPatience = 2 * time.Second
	// settlePatience bounds each wait for a healthy cluster, in Start and Finish.
	settlePatience = time.Minute
)

// Options describe a workload. Only Seeds is required.
type Options struct {
	Seeds  []string
	Client []kgo.Opt // for every client

	Topic        string // "history" if empty; the group has the same name
	Partitions   int32  // 1 if zero
	Replicas     int16  // the cluster's default if zero
	TopicConfigs map[string]string
	// Assignment gives each partition's replicas, in place of Partitions and Replicas.
	Assignment [][]int32

	// Interval is the time between a producer's records to each partition: 5 ms if zero.
	Interval time.Duration

	// KeptFor, if set, says that TopicConfigs let retention take records that are older.
	KeptFor time.Duration

	// Bank, if set, adds transactions, on two topics of their own.
	Bank *BankOptions
	// Group, if set, adds a group whose members come and go.
	Group *GroupOptions
	// Recreate adds a topic that is written, deleted and created again, over and over.
	Recreate bool
	// Decide adds a stream of changes to the metadata.
	Decide bool
}

// Workload is a set of clients that keep one topic busy and remember everything:
// idempotent producers at acks=all, a consumer at the end of the log, and a group
// that commits and fetches offsets. Options can add further parts.
type Workload struct {
	opts    Options
	topics  []topic // the first is Options.Topic
	parts   []part
	admin   *kgo.Client
	clients []*kgo.Client // all but the bank's producers, which come and go

	senders, consumers, clock crew

	mu        sync.Mutex // guards what follows
	history   History
	changed   chan struct{} // closed and replaced when the history grows
	progress  []progress    // by partition
	confirmed int64         // the group's latest confirmed offset
	committed int64         // its latest attempt
}

// A part is clients with a job of their own.
type part interface {
	// watch returns what lists those that have made no progress since. Both need the lock.
	watch() (stuck func() []string)
	// audit records the final state, once the clients have stopped.
	audit(context.Context) error
}

// topic is a run of the history's partitions.
type topic struct {
	name  string
	id    [16]byte
	first int // the index of its partition 0
}

// Start creates the topic, and returns once every client has made progress.
// ctx bounds only the start.
func Start(ctx context.Context, opts Options) (*Workload, error) {
	opts.Topic = cmp.Or(opts.Topic, "history")
	opts.Partitions = cmp.Or(int32(len(opts.Assignment)), opts.Partitions, 1)
	opts.Interval = cmp.Or(opts.Interval, defaultInterval)

	w := &Workload{opts: opts, changed: make(chan struct{})}
	w.history.Offsets = []Offset{{Name: "group " + opts.Topic}}
	if err := w.start(ctx); err != nil {
		w.Close()
		return nil, fmt.Errorf("start the workload on topic %q: %w", opts.Topic, err)
	}
	return w, nil
}

func (w *Workload) start(ctx context.Context) (err error) {
	if w.admin, err = w.newClient(); err != nil {
		return err
	}
	if _, err := w.createTopic(ctx, w.opts.Topic, w.opts.TopicConfigs, Partition{Expiring: w.opts.KeptFor > 0}, 1); err != nil {
		return err
	}
	jobs := []func(context.Context){w.commitOffsets}
	for id := range producers {
		client, err := w.newClient(producerOptions()...)
		if err != nil {
			return err
		}
		// The client fetches its id under a mutex, and a second goroutine that waited
		// for it would stop a bubble's clock.
		if err := persist(ctx, func(ctx context.Context) error {
			_, _, err := client.ProducerID(ctx)
			return err
		}); err != nil {
			return err
		}
		jobs = append(jobs, func(ctx context.Context) { w.produce(ctx, id, client) })
	}
	if err := w.openParts(ctx); err != nil {
		return err
	}
	reading := w.consumerOptions(w.opts.Topic)
	if w.opts.KeptFor > 0 {
		reading = append(reading, kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
		w.clock.start(w.age)
	}
	consumer, err := w.newClient(reading...)
	if err != nil {
		return err
	}
	w.senders.start(jobs...)
	w.consumers.start(func(ctx context.Context) { w.consume(ctx, 0, consumer) })
	return w.AwaitProgress(ctx, settlePatience)
}

// openParts begins with the bank, which adds to the topics that the others read.
func (w *Workload) openParts(ctx context.Context) error {
	for _, kind := range []struct {
		wanted bool
		open   func(*Workload) (part, error)
	}{
		{w.opts.Bank != nil, func(w *Workload) (part, error) { return openBank(ctx, w) }},
		{w.opts.Group != nil, openGroup},
		{w.opts.Recreate, openPhoenix},
		{w.opts.Decide, openDecider},
	} {
		if !kind.wanted {
			continue
		}
		p, err := kind.open(w)
		if err != nil {
			return err
		}
		w.parts = append(w.parts, p)
	}
	return nil
}

// newClient returns a client that lasts until Close.
func (w *Workload) newClient(own ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(w.clientOptions(own...)...)
	if err == nil {
		w.clients = append(w.clients, client)
	}
	return client, err
}

func (w *Workload) clientOptions(own ...kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(w.opts.Seeds...),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
		kgo.MetadataMinAge(retryPause),
		kgo.MetadataMaxAge(requestPatience),
		kgo.RequestTimeoutOverhead(requestPatience),
		kgo.DialTimeout(requestPatience),
		kgo.DisableClientMetrics(),
		// Or else a node that dies under a new connection is reported as a lack of TLS.
		kgo.AlwaysRetryEOF(),
	}, w.opts.Client, own)
}

// Close stops the clients, for a test that ends before Finish. It may be repeated.
func (w *Workload) Close() {
	w.senders.stop()
	w.consumers.stop()
	w.clock.stop()
	for _, client := range w.clients {
		client.Close()
	}
	w.clients = nil
}

func (w *Workload) record(change func(*History)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.history)
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *Workload) recordError(err error) {
	w.record(func(h *History) { h.ClientErrors = append(h.ClientErrors, err) })
}

// DeleteRecords deletes the older half of what the clients are done with, in each partition
// of Options.Topic. That spares each producer's last acknowledged record: as in Kafka, a new
// replica knows of a producer only from the log, and could not tell its retries otherwise.
func (w *Workload) DeleteRecords(ctx context.Context) error {
	var before kadm.Offsets
	w.record(func(h *History) {
		for i := range w.opts.Partitions {
			p := &h.Partitions[i]
			done := min(end(p.Shown[0]), slices.Min(w.progress[i].lastOffset[:]))
			p.MaxStart = (p.MaxStart + done) / 2
			before.AddOffset(w.opts.Topic, i, p.MaxStart, -1)
		}
	})
	// MinStart stays: a deletion waits for live replicas only, and another may lead next.
	deleted, err := kadm.NewClient(w.admin).DeleteRecords(ctx, before)
	return cmp.Or(err, deleted.Error())
}

// MaxStart returns the offset before which DeleteRecords has asked for a partition's records to go.
func (w *Workload) MaxStart(partition int32) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.history.Partitions[partition].MaxStart
}

// Finish stops sending, and reads the offset and every replica on a live node once
// they have caught up. The cluster must be healthy. After an error the history is
// what there is, and Check may tell the cause.
func (w *Workload) Finish(ctx context.Context) (History, error) {
	w.senders.stop()
	var errs []error
	for _, p := range w.parts {
		errs = append(errs, p.audit(ctx))
	}
	if left := w.await(ctx, settlePatience, w.unfinished); len(left) > 0 {
		errs = append(errs, fmt.Errorf("still waiting after %v for %s", settlePatience, strings.Join(left, ", ")))
	}
	w.consumers.stop()
	readReplicas := func(ctx context.Context) error {
		if w.opts.KeptFor > 0 {
			if err := w.readStarts(ctx); err != nil {
				return err
			}
		}
		return w.readReplicas(ctx, w.topics[0])
	}
	errs = append(errs, persist(ctx, readReplicas), persist(ctx, w.readOffset))

	// Closing a producer fails what it still holds, which is no error of the cluster.
	w.mu.Lock()
	h := w.history
	h.Partitions = slices.Clone(h.Partitions)
	w.mu.Unlock()
	w.Close()
	return h, errors.Join(errs...)
}
