package queue_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

// impatient sends a request again, on a new connection, if it is held.
var impatient = queue.Config{Options: []kgo.Opt{kgo.RequestTimeoutOverhead(time.Second)}}

// stays wants a condition to hold while a request that nobody awaits has time to take effect.
func (r *rig) stays(what string, holds func() bool) {
	r.Helper()
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
		if !holds() {
			r.Fatalf("it is no longer so that %s", what)
		}
	}
}

func TestACommitThatArrivesLateDoesNotUndoATransaction(t *testing.T) {
	r := onOdradek(t, 1)
	r.create("out", 1)
	r.fill(0, 1)
	plain := r.HoldRequest(brokertest.Request{API: "OffsetCommit"})
	staged := r.HoldRequest(brokertest.Request{API: "TxnOffsetCommit"})
	r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Config: impatient, Handler: copyOdd})
	r.awaitCommit(0, 1)
	r.fill(0, 2)
	r.awaitCommit(0, 3)
	plain.Clear()
	staged.Clear()
	r.stays("the outputs' records are committed", func() bool { return r.committed(0) == 3 })
}

func TestAnEndThatArrivesLateDoesNotCommitTheNextTransaction(t *testing.T) {
	r := onOdradek(t, 1)
	r.create("out", 1)
	r.fill(0, 1)
	late := r.HoldRequest(brokertest.Request{API: "EndTxn"})
	r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Config: impatient, Handler: copyOut})
	r.awaitCommit(0, 1)
	staging := r.HoldRequest(brokertest.Request{API: "AddOffsetsToTxn", Times: brokertest.UntilCleared})
	defer staging.Clear()
	r.fill(0, 1)
	staging.Wait()
	late.Clear()
	r.stays("no output is committed without its offset", func() bool { return len(r.read("out")) == 1 })
}

func TestWireTransactionsWithAndWithoutOutputsFollowEachOther(t *testing.T) {
	for _, options := range [][]kgo.Opt{nil, {kgo.MaxVersions(kversion.Stable())}} {
		t.Run("", func(t *testing.T) {
			r := onAnyBroker(t, 1)
			r.create("out", 1)
			c := r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Config: queue.Config{Options: options}, Handler: copyOdd})
			for i := range int64(4) {
				r.fill(0, 1)
				r.awaitCommit(0, i+1)
			}
			r.awaitOutput("0 0")
			r.must(errors.Join(c.reported.all()...))
		})
	}
}

func TestATransactionWithoutOutputsWaitsForTheLastToBeComplete(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 1)
	r.FailRequest(brokertest.Request{API: "AddOffsetsToTxn", Times: 2}, kerr.ConcurrentTransactions.Code)
	c := r.start(queue.ConsumerConfig{Delivery: queue.ExactlyOnce, Handler: copyOdd})
	r.awaitCommit(0, 1)
	r.must(errors.Join(c.reported.all()...))
}

func copyOdd(ctx context.Context, r queue.Record) error {
	if r.Offset%2 == 0 {
		return nil
	}
	return copyOut(ctx, r)
}
