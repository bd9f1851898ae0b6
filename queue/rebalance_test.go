package queue_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

func TestWireAStuckPartitionIsHandedOverWithWhatHasFinished(t *testing.T) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			r, second := onAnyBroker(t, 2), new(tally)
			gates := []*gate{r.newGate(), r.newGate()}
			r.fill(0, 5)
			r.fill(1, 5)
			first := r.start(queue.ConsumerConfig{
				Protocol: protocol, CommitInterval: time.Hour, RevokeGrace: 20 * time.Millisecond,
				Handler: func(ctx context.Context, record queue.Record) error {
					return gates[record.Partition].at(record.Partition, 2)(ctx, record)
				},
			})
			<-gates[0].reached
			<-gates[1].reached
			r.start(queue.ConsumerConfig{Protocol: protocol, Handler: second.handle})
			r.eventually("a partition is taken over", func() bool { return second.len() == 3 })
			r.wantHandled(second, "2 3 4")
			r.wantErr(errors.Join(first.reported.all()...), queue.ErrTimeout)

			kept := 1 - second.all()[0].Partition
			gates[kept].open()
			first.stop()
			if got := r.committed(kept); got < 3 {
				t.Errorf("the handler of the partition that stayed was cancelled: it is committed at %d", got)
			}
		})
	}
}

func TestWireAStaticMemberKeepsItsPlaceAcrossARestart(t *testing.T) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			r := onAnyBroker(t, 1)
			config := queue.ConsumerConfig{Protocol: protocol, InstanceID: "one", Delivery: queue.ExactlyOnce, Handler: copyOut}
			r.create("out", 1)
			for i := range int64(2) {
				r.fill(0, 1)
				c := r.start(config)
				r.awaitCommit(0, i+1)
				c.stop()
				groups, err := r.admin.ListGroups(t.Context())
				if r.must(err); groups[r.group].State == "Empty" {
					t.Fatal("the member has left its group")
				}
			}
		})
	}
}

func TestHandlersOfALostPartitionAreCancelledAtOnceAndNothingIsCommitted(t *testing.T) {
	r := onOdradek(t, 1)
	g := r.newGate()
	r.fill(0, 5)
	var begun atomic.Int64
	r.start(queue.ConsumerConfig{
		RevokeGrace: 2 * patience, CommitInterval: time.Hour, Config: queue.Config{Options: []kgo.Opt{kgo.RebalanceTimeout(time.Hour)}},
		Handler: func(ctx context.Context, record queue.Record) error {
			if record.Offset == 0 {
				begun.Add(1)
			}
			return g.at(0, 2)(ctx, record)
		},
	})
	<-g.reached
	r.FailRequest(brokertest.Request{API: "Heartbeat"}, kerr.IllegalGeneration.Code)
	r.eventually("the partition begins again", func() bool { return begun.Load() == 2 })
	r.wantCommitted(-1)
}

func TestWireAtMostOnceCommitsFirstAndReportsWhatItNeverHandled(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			r, seen := onAnyBroker(t, 1), new(tally)
			g := r.newGate()
			r.fill(0, 30)
			config := shape(seen, g.at(0, 3))
			config.Delivery, config.ShutdownGrace, config.Fetch.MaxRecords = queue.AtMostOnce, 10*time.Millisecond, 5
			c := r.start(config)
			<-g.reached
			r.wantErr(c.Close(t.Context()), queue.ErrTimeout)
			losses := c.losses()
			if len(losses) == 0 || losses[0].From != int64(seen.len()) || losses[len(losses)-1].To != r.committed(0) || !errors.Is(losses[0].Reason, queue.ErrUnhandled) {
				t.Errorf("%q were handled and %d committed, and the losses are %v", seen, r.committed(0), losses)
			}
		})
	}
}

func TestARebalanceDuringAnAtMostOnceCommitDoesNotEndRun(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID} {
		t.Run(code.Message, func(t *testing.T) {
			r, seen := onOdradek(t, 1), new(tally)
			r.fill(0, 5)
			r.FailRequest(brokertest.Request{API: "OffsetCommit", Times: 3}, code.Code)
			c := r.start(queue.ConsumerConfig{Delivery: queue.AtMostOnce, Handler: seen.handle})
			r.eventually("all are handled", func() bool { return seen.len() == 5 })
			c.stop()
			r.wantHandled(seen, "0 1 2 3 4")
		})
	}
	for name, protocol := range protocols {
		t.Run("a member joins, "+name, func(t *testing.T) {
			r, seen := onOdradek(t, 2), new(tally)
			r.fill(0, 5)
			r.fill(1, 5)
			config := queue.ConsumerConfig{Delivery: queue.AtMostOnce, Protocol: protocol, Handler: seen.handle}
			config.ClientID = "first"
			held := r.HoldRequest(brokertest.Request{API: "OffsetCommit", ClientID: "first"})
			first := r.start(config)
			held.Wait()
			config.ClientID = "second"
			second := r.start(config)
			r.eventually("the group rebalances", func() bool {
				groups, err := r.admin.ListGroups(t.Context())
				return err == nil && groups[r.group].State != "Stable"
			})
			held.Clear()
			r.eventually("all are handled", func() bool { return seen.len() >= 10 })
			first.stop()
			second.stop()
			if seen.len() != 10 || len(slices.Concat(first.losses(), second.losses())) > 0 {
				t.Errorf("the handlers got %q, and %v are lost", seen, first.losses())
			}
		})
	}
}

func TestAtMostOnceHandlesNothingThatItCannotCommit(t *testing.T) {
	for _, cause := range []*kerr.Error{kerr.GroupAuthorizationFailed, kerr.UnknownTopicOrPartition} {
		t.Run(cause.Message, func(t *testing.T) {
			r, seen := onOdradek(t, 1), new(tally)
			r.fill(0, 5)
			refusal := r.FailRequest(brokertest.Request{API: "OffsetCommit", Times: brokertest.UntilCleared}, cause.Code)
			config := queue.ConsumerConfig{Delivery: queue.AtMostOnce, Handler: seen.handle}
			if cause.Retriable {
				config.CommitTimeout = time.Second
			}
			r.wantErr(r.start(config).wait(), queue.ErrCommitFailed, cause)
			refusal.Clear()
			r.wantHandled(seen, "")
			r.wantCommitted(-1)
		})
	}
}
