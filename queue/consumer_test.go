package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/queue"
)

var protocols = map[string]queue.Protocol{"classic": queue.ClassicProtocol, "consumer": queue.ConsumerProtocol}

func TestWireARecordComesWithAllThatItWasWrittenWith(t *testing.T) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			r, seen := onAnyBroker(t, 2), new(tally)
			written := time.UnixMilli(time.Now().UnixMilli() - 5000)
			r.fill(1, 1)
			r.send(&kgo.Record{
				Topic: r.full("in"), Partition: 1, Timestamp: written, Key: []byte("key"), Value: []byte("value"),
				Headers: []queue.Header{{Key: "tenant", Value: []byte("first")}, {Key: "tenant", Value: []byte("last")}},
			})
			var tenant []byte
			c := r.start(queue.ConsumerConfig{Protocol: protocol, Handler: seen.unless(func(ctx context.Context, _ queue.Record) error {
				tenant, _ = queue.HeaderFrom(ctx, "tenant")
				return nil
			})})
			r.awaitCommit(1, 2)
			r.must(c.Healthy(t.Context()))
			c.stop()
			got := seen.all()[1]
			if text := fmt.Sprintf("%s %d %d %s %s %s %s", got.Topic, got.Partition, got.Offset, got.Key, got.Value, got.Headers, tenant); text !=
				"in 1 1 key value [{tenant first} {tenant last}] last" || !got.Timestamp.Equal(written) {
				t.Errorf("got %s at %v", text, got.Timestamp)
			}
		})
	}
}

func TestWireANamespaceWithADotMatchesOnlyItself(t *testing.T) {
	for name, protocol := range protocols {
		for _, pattern := range []string{".*", "^in$|^more"} {
			t.Run(name, func(t *testing.T) {
				r, seen := onAnyBroker(t, 1), new(tally)
				others := []string{strings.Replace(r.full("in"), ".", "x", 1), "x" + r.full("in"), r.full("dead")}
				if pattern != ".*" {
					others = append(others, r.full("inner"))
				}
				for _, topic := range append(others, r.full("more")) {
					r.createNamed(topic, 1)
					r.send(&kgo.Record{Topic: topic})
				}
				r.fill(0, 1)
				c := r.start(queue.ConsumerConfig{
					Pattern: pattern, Protocol: protocol, Handler: seen.handle, OnFailure: queue.DeadLetter, DeadLetterTopic: "dead",
				})
				r.eventually("both topics are read", func() bool { return seen.len() >= 2 })
				c.stop()
				offsets, err := r.admin.FetchOffsets(t.Context(), r.group)
				r.must(err)
				var topics []string
				for _, record := range seen.all() {
					topics = append(topics, record.Topic)
				}
				if slices.Sort(topics); !slices.Equal(topics, []string{"in", "more"}) || len(offsets) != 2 {
					t.Errorf("%q gave records of %q, and offsets %v", pattern, topics, offsets)
				}
			})
		}
	}
}

func TestWireAbortedRecordsAreNeverDelivered(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			r, seen := onAnyBroker(t, 1), new(tally)
			writer := r.dial(kgo.TransactionalID(r.group))
			for i, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
				r.must(writer.BeginTransaction())
				r.must(writer.ProduceSync(t.Context(), &kgo.Record{Topic: r.full("in"), Value: fmt.Append(nil, i)}).FirstErr())
				r.must(writer.EndTransaction(t.Context(), commit))
			}
			r.must(writer.BeginTransaction())
			r.must(writer.ProduceSync(t.Context(), &kgo.Record{Topic: r.full("in"), Value: []byte("open")}).FirstErr())
			c := r.start(shape(seen, failAt(-1, nil)))
			r.awaitCommit(0, 6) // past the last marker
			c.stop()
			r.wantHandled(seen, "1")

			r.group, seen = r.group+"2", new(tally)
			r.start(queue.ConsumerConfig{ReadUncommitted: true, Handler: seen.handle})
			r.awaitCommit(0, 7)
			r.wantHandled(seen, "0 1 2 open")
		})
	}
}

func TestWireKeysRunAtOnceEachInOrderAndOnlyTheFinishedPrefixIsCommitted(t *testing.T) {
	const keys, records = 8, 400
	r, seen := onAnyBroker(t, 1), new(tally)
	r.send(r.numbered(0, records, keys)...)
	g := r.newGate()
	var first sync.WaitGroup
	first.Add(keys)
	var busy [keys]atomic.Bool
	c := r.start(queue.ConsumerConfig{KeysAtOnce: keys, Handler: seen.unless(func(ctx context.Context, record queue.Record) error {
		if record.Offset < keys {
			first.Done()
			first.Wait()
		}
		key := &busy[number(record.Key)]
		if key.Swap(true) {
			t.Errorf("key %s is handled twice at once", record.Key)
		}
		defer key.Store(false)
		return g.at(0, 13)(ctx, record)
	})})
	r.eventually("all other keys are done", func() bool { return seen.len() == records-records/keys+1 })
	r.awaitCommit(0, 13)
	g.open()
	r.awaitCommit(0, records)
	c.stop()
	last := map[string]int64{}
	for _, record := range seen.all() {
		if record.Offset < last[string(record.Key)] {
			t.Fatalf("offset %d came after %d", record.Offset, last[string(record.Key)])
		}
		last[string(record.Key)] = record.Offset
	}
}

func TestWireAStuckHandlerHoldsUpNoOtherPartitionAndNoClose(t *testing.T) {
	r, seen := onAnyBroker(t, 2), new(tally)
	g := r.newGate()
	r.fill(0, 5000)
	c := r.start(queue.ConsumerConfig{
		Handler: seen.unless(deaf(g.at(0, 2))), Fetch: queue.Fetch{MaxBufferedBytes: 50_000, MaxRecords: 50},
		StallTimeout: 50 * time.Millisecond, ShutdownGrace: 50 * time.Millisecond,
	})
	<-g.reached
	r.fill(1, 5000)
	r.awaitCommit(1, 5000)
	r.eventually("Healthy names the partition", func() bool {
		return strings.Contains(fmt.Sprint(c.Healthy(t.Context())), `partition 0 of topic "in" has had a record unresolved`)
	})
	for range 2 {
		r.wantErr(c.Close(t.Context()), queue.ErrTimeout)
	}
	r.must(c.wait())
	r.wantCommitted(2)
}

func TestWireAPausedPartitionGoesOnThoughTheOthersAreIdle(t *testing.T) {
	r, seen := onAnyBroker(t, 2), new(tally)
	g := r.newGate()
	r.fill(0, 300)
	r.fill(1, 1)
	c := r.start(queue.ConsumerConfig{
		Handler: seen.unless(g.at(0, 0)), Fetch: queue.Fetch{MaxBufferedBytes: 40_000, MaxRecords: 100, MaxWait: 10 * patience},
		Config: queue.Config{Options: []kgo.Opt{kgo.MetadataMaxAge(time.Hour)}},
	})
	r.awaitCommit(1, 1)
	g.open()
	r.awaitCommit(0, 300)
	c.stop()
	if seen.len() != 301 {
		t.Errorf("%d records were handled", seen.len())
	}
}

func TestWireAStartIsCommittedSoThatNothingAfterItIsLost(t *testing.T) {
	now := time.Now()
	for want, start := range map[string]queue.Position{
		"0": queue.Latest, "new 0": queue.Since(now.Add(-time.Minute)), " 0": queue.Since(now.Add(time.Minute)),
	} {
		t.Run("", func(t *testing.T) {
			r, seen := onAnyBroker(t, 1), new(tally)
			r.send(&kgo.Record{Topic: r.full("in"), Value: []byte("old"), Timestamp: now.Add(-time.Hour)})
			r.send(&kgo.Record{Topic: r.full("in"), Value: []byte("new"), Timestamp: now})
			config := queue.ConsumerConfig{Start: start, Handler: seen.handle}
			c := r.start(config)
			r.awaitCommit(0, 2)
			c.stop()
			r.fill(0, 1)
			r.start(config)
			r.awaitCommit(0, 3)
			r.wantHandled(seen, strings.TrimSpace(want))
		})
	}
}

func TestWireLostRecordsStopTheConsumerUnlessItIsToGoOn(t *testing.T) {
	for name, c := range map[string]struct {
		committed kadm.Offset
		want      queue.LossError
		then      string
	}{
		"deleted":             {kadm.Offset{At: 2, LeaderEpoch: -1}, queue.LossError{From: 2, To: 4, Reason: queue.ErrDeleted}, "4 5 0"},
		"beyond the end":      {kadm.Offset{At: 9, LeaderEpoch: -1}, queue.LossError{From: 6, To: 9, Reason: queue.ErrTruncated}, "0"},
		"beyond an epoch end": {kadm.Offset{At: 9, LeaderEpoch: 0}, queue.LossError{From: 6, To: 9, Reason: queue.ErrTruncated}, "0"},
	} {
		for _, keys := range []int{1, 2} {
			t.Run(name, func(t *testing.T) {
				r, seen := onAnyBroker(t, 1), new(tally)
				r.fill(0, 6)
				offsets := func(o kadm.Offset) kadm.Offsets {
					o.Topic = r.full("in")
					return kadm.Offsets{o.Topic: {0: o}}
				}
				deleted, err := r.admin.DeleteRecords(t.Context(), offsets(kadm.Offset{At: 4}))
				r.must(errors.Join(err, deleted.Error(), r.admin.CommitAllOffsets(t.Context(), r.group, offsets(c.committed))))
				want := c.want
				want.Topic = "in"

				config := queue.ConsumerConfig{Handler: seen.handle, KeysAtOnce: keys}
				err = r.start(config).wait()
				if loss, ok := errors.AsType[*queue.LossError](err); !ok || *loss != want {
					t.Fatalf("Run gave %v", err)
				}
				r.wantCommitted(c.committed.At)

				config.ContinueAfterLoss = true
				consumer := r.start(config)
				r.awaitCommit(0, 6)
				r.fill(0, 1)
				r.awaitCommit(0, 7)
				consumer.stop()
				if r.wantHandled(seen, c.then); !slices.Equal(consumer.losses(), []queue.LossError{want}) {
					t.Errorf("the reports are %v", consumer.reported.all())
				}
			})
		}
	}
}

func TestWireRecordsThatAreDeletedWhileTheirPartitionIsPausedAreALoss(t *testing.T) {
	r, seen := onAnyBroker(t, 1), new(tally)
	g := r.newGate()
	r.fill(0, 10)
	c := r.start(queue.ConsumerConfig{Handler: seen.unless(g.at(0, 0)), Fetch: queue.Fetch{MaxBufferedBytes: 1, MaxRecords: 3}})
	<-g.reached
	deleted, err := r.admin.DeleteRecords(t.Context(), kadm.Offsets{r.full("in"): {0: {Topic: r.full("in"), At: 8}}})
	r.must(errors.Join(err, deleted.Error()))
	g.open()
	if loss, ok := errors.AsType[*queue.LossError](c.wait()); !ok || loss.From != 3 || loss.To != 8 {
		t.Fatalf("Run gave %v", c.err)
	}
	r.wantHandled(seen, "0 1 2")
	r.wantCommitted(3)
}

func TestAConsumerRunsOnce(t *testing.T) {
	r := onOdradek(t, 1)
	config := queue.ConsumerConfig{Config: r.config(queue.Config{}), Group: "g", Topics: []string{"in"}, Handler: new(tally).handle}
	c, err := queue.NewConsumer(config)
	r.must(err)
	if c.Healthy(t.Context()) == nil {
		t.Error("a consumer is healthy before it runs")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r.must(c.Run(ctx))
	r.wantErr(c.Run(ctx), queue.ErrAlreadyRun)
	r.must(errors.Join(c.Close(t.Context()), c.Close(ctx)))
	r.wantErr(c.Healthy(t.Context()), queue.ErrClosed)

	c, err = queue.NewConsumer(config)
	r.must(errors.Join(err, c.Close(t.Context())))
	r.wantErr(c.Run(t.Context()), queue.ErrClosed)
}

func TestCloseWaitsForWorkInFlightAndBeginsNoMore(t *testing.T) {
	r, seen := onOdradek(t, 1), new(tally)
	g := r.newGate()
	r.fill(0, 10)
	c := r.start(queue.ConsumerConfig{Handler: seen.unless(g.at(0, 2)), CommitInterval: time.Hour, ShutdownGrace: time.Hour})
	<-g.reached
	closed := make(chan error)
	go func() { closed <- c.Close(t.Context()) }()
	r.eventually("it is closing", func() bool { return errors.Is(c.Healthy(t.Context()), queue.ErrClosed) })
	g.open()
	r.must(<-closed)
	r.wantHandled(seen, "0 1 2")
	r.wantCommitted(3)
}

func TestCloseCancelsHandlersWhenItsOwnTimeIsUp(t *testing.T) {
	r := onOdradek(t, 1)
	g := r.newGate()
	r.fill(0, 10)
	c := r.start(queue.ConsumerConfig{Handler: g.at(0, 2), OnFailure: queue.Skip, Retry: queue.Retry{Attempts: 1}, ShutdownGrace: time.Hour})
	<-g.reached
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r.wantErr(c.Close(ctx), queue.ErrTimeout)
	r.must(c.wait())
	r.wantCommitted(2) // a record that was cancelled has not failed
}

func TestHealthyFailsWhileNoBrokerCanBeReached(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 1)
	c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
	r.awaitCommit(0, 1)
	r.must(c.Healthy(t.Context()))
	r.Kill(0)
	if c.Healthy(t.Context()) == nil {
		t.Error("the consumer is healthy with no broker")
	}
	r.Restart(0)
	r.eventually("it is healthy again", func() bool { return c.Healthy(t.Context()) == nil })
}
