package queue_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

func (r *rig) producer(config queue.ProducerConfig) *queue.Producer {
	config.Config = r.config(config.Config)
	p, err := queue.NewProducer(config)
	r.must(err)
	r.Cleanup(func() { _ = p.Close(context.Background()) })
	return p
}

func TestWireRecordsWithOneKeyStayInOrder(t *testing.T) {
	const records = 300
	r := onAnyBroker(t, 4)
	p := r.producer(queue.ProducerConfig{})
	var written journal[queue.Record]
	for i := range records {
		// The caller's context and the record's age have no say once it is buffered.
		ctx, cancel := context.WithCancel(t.Context())
		record := queue.Record{Topic: "in", Key: fmt.Append(nil, i%10), Value: fmt.Append(nil, i), Timestamp: time.Now().Add(-time.Hour)}
		p.ProduceAsync(ctx, record, func(record queue.Record, err error) {
			if written.add(record); err != nil {
				t.Error(err)
			}
		})
		cancel()
	}
	r.must(p.Flush(t.Context()))
	places, last := map[string]string{}, map[string]int{}
	for _, record := range written.all() {
		places[string(record.Value)] = fmt.Sprint(record.Topic, record.Partition, record.Offset)
	}
	read := r.read("in")
	for _, record := range read {
		if place := fmt.Sprint("in", record.Partition, record.Offset); places[string(record.Value)] != place || number(record.Value) < last[string(record.Key)] {
			t.Fatalf("%s is at %s, after %d", record.Value, place, last[string(record.Key)])
		}
		last[string(record.Key)] = number(record.Value)
	}
	if len(read) != records {
		t.Errorf("%d records were written", len(read))
	}
}

func TestWireEveryFailureOfAProducerIsReported(t *testing.T) {
	r := onAnyBroker(t, 1)
	var reported journal[error]
	p := r.producer(queue.ProducerConfig{Config: queue.Config{OnError: reported.add}})
	bad := []queue.Record{{Topic: "missing"}, {Topic: "in", Value: make([]byte, 2<<20)}, {Topic: "no spaces"}, {}}
	err := p.Produce(t.Context(), bad...)
	r.wantErr(err, kerr.UnknownTopicOrPartition, kerr.MessageTooLarge)
	if _, ok := errors.AsType[*queue.RecordError](err); !ok || strings.Count(err.Error(), "queue: producing") != len(bad) {
		t.Errorf("Produce gave %v", err)
	}

	for _, record := range bad {
		p.ProduceAsync(t.Context(), record, nil)
	}
	if err := p.Flush(t.Context()); !strings.Contains(fmt.Sprint(err), "3 more") || reported.len() != len(bad) {
		t.Errorf("Flush gave %v, after the reports %v", err, reported.all())
	}
	r.must(errors.Join(p.Flush(t.Context()), p.Healthy(t.Context()), p.Close(t.Context())))
	r.wantErr(p.Produce(t.Context(), queue.Record{Topic: "in"}), queue.ErrClosed)
	r.wantErr(p.Healthy(t.Context()), queue.ErrClosed)
}

func TestWireOnlyTheChosenHeadersAreCarriedForward(t *testing.T) {
	r := onAnyBroker(t, 1)
	p := r.producer(queue.ProducerConfig{Config: queue.Config{Forward: []string{"tenant", "own", "absent"}}})
	header := func(key, value string) queue.Header { return queue.Header{Key: key, Value: []byte(value)} }
	ctx := queue.WithHeaders(queue.WithHeaders(t.Context(), header("tenant", "a"), header("secret", "b")), header("own", "passed"))
	r.must(p.Produce(ctx, queue.Record{Topic: "in", Headers: []queue.Header{header("own", "kept")}}))
	if got := headersOf(r.read("in")[0]); !maps.Equal(got, map[string]string{"tenant": "a", "own": "kept"}) {
		t.Errorf("the headers are %q", got)
	}
}

func TestARecordWhoseReplyIsLostIsWrittenOnce(t *testing.T) {
	r := onOdradek(t, 1)
	r.LoseReply(brokertest.Request{API: "Produce", Skip: 1})
	p := r.producer(queue.ProducerConfig{})
	for _, value := range []string{"a", "b", "c"} {
		r.must(p.Produce(t.Context(), queue.Record{Topic: "in", Value: []byte(value)}))
	}
	if got := valuesOf(r.read("in")); got != "a b c" {
		t.Errorf("the topic has %q", got)
	}
}

func TestAProducerWaitsForASilentBrokerNoLongerThanItIsTold(t *testing.T) {
	r := onOdradek(t, 1)
	held := r.HoldRequest(brokertest.Request{API: "Produce", Times: brokertest.UntilCleared})
	p := r.producer(queue.ProducerConfig{ShutdownGrace: 10 * time.Millisecond, MaxBufferedBytes: 1000})
	outcome := make(chan error, 1)
	p.ProduceAsync(t.Context(), queue.Record{Topic: "in", Value: make([]byte, 900)}, func(_ queue.Record, err error) { outcome <- err })
	held.Wait()
	for _, size := range []int{1, 900} { // one is buffered, and one finds no room
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if p.Produce(ctx, queue.Record{Topic: "in", Value: make([]byte, size)}) == nil || p.Flush(ctx) == nil {
			t.Error("a record passed for written")
		}
		cancel()
	}
	for range 2 {
		r.wantErr(p.Close(t.Context()), queue.ErrTimeout)
	}
	r.wantErr(<-outcome, queue.ErrClosed)
}

func TestARecordThatReachesNoBrokerFailsInTime(t *testing.T) {
	r := onOdradek(t, 1)
	r.Kill(0)
	p := r.producer(queue.ProducerConfig{DeliveryTimeout: 20 * time.Millisecond})
	r.wantErr(p.Produce(t.Context(), queue.Record{Topic: "in"}), context.DeadlineExceeded)
	if p.Healthy(t.Context()) == nil {
		t.Error("the producer is healthy with no broker")
	}
}
