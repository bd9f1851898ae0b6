package queue_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/queue"
)

// batched returns a batch handler that fails if h does for any record, and else notes them all.
func batched(s *tally, h queue.Handler) queue.BatchHandler {
	return func(ctx context.Context, records []queue.Record) error {
		for _, r := range records {
			if err := h(ctx, r); err != nil {
				return err
			}
		}
		for _, r := range records {
			s.add(r)
		}
		return nil
	}
}

// shapes are the ways in which a consumer calls its handler.
var shapes = map[string]func(*tally, queue.Handler) queue.ConsumerConfig{
	"one at a time": func(s *tally, h queue.Handler) queue.ConsumerConfig {
		return queue.ConsumerConfig{Handler: s.unless(h)}
	},
	"by key": func(s *tally, h queue.Handler) queue.ConsumerConfig {
		return queue.ConsumerConfig{Handler: s.unless(h), KeysAtOnce: 4}
	},
	"in batches": func(s *tally, h queue.Handler) queue.ConsumerConfig {
		return queue.ConsumerConfig{BatchHandler: batched(s, h), BatchSize: 5}
	},
}

func TestWireNoCommitPassesARecordThatFails(t *testing.T) {
	for name, shape := range shapes {
		for _, delivery := range []queue.Delivery{queue.AtLeastOnce, queue.ExactlyOnce} {
			t.Run(name, func(t *testing.T) {
				r, seen := onAnyBroker(t, 1), new(tally)
				r.send(r.numbered(0, 10, 10)...)
				config := shape(seen, failAt(3, errBoom))
				config.Delivery = delivery
				err := r.start(config).wait()
				if failure, ok := errors.AsType[*queue.RecordError](err); !ok || failure.Record.Offset != 3 || !errors.Is(err, errBoom) {
					t.Fatalf("Run gave %v", err)
				}
				r.wantCommitted(3)

				seen = new(tally)
				c := r.start(queue.ConsumerConfig{Handler: seen.handle})
				r.awaitCommit(0, 10)
				c.stop()
				r.wantHandled(seen, "3 4 5 6 7 8 9")
			})
		}
	}
}

func TestWireARecordIsRetriedForEverWhileItsPartitionWaits(t *testing.T) {
	r, seen := onAnyBroker(t, 1), new(tally)
	r.fill(0, 10)
	var attempts atomic.Int64
	var mended atomic.Bool
	c := r.start(queue.ConsumerConfig{
		Retry: queue.Retry{Attempts: queue.Forever},
		Handler: seen.unless(func(_ context.Context, record queue.Record) error {
			if record.Offset == 3 && !mended.Load() {
				attempts.Add(1)
				panic("not yet")
			}
			return nil
		}),
	})
	r.awaitCommit(0, 3)
	r.eventually("it is retried often", func() bool { return attempts.Load() > 20 })
	r.wantCommitted(3)
	mended.Store(true)
	r.awaitCommit(0, 10)
	c.stop()
	r.wantHandled(seen, "0 1 2 3 4 5 6 7 8 9")
}

func TestWireOnlyTheRecordAtFaultIsSkippedAndItIsReported(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			r, seen := onAnyBroker(t, 1), new(tally)
			r.fill(0, 6)
			config := shape(seen, failAt(3, queue.Permanent(errBoom)))
			config.OnFailure, config.Retry.Attempts = queue.Skip, queue.Forever
			c := r.start(config)
			r.awaitCommit(0, 6)
			c.stop()
			r.wantHandled(seen, "0 1 2 4 5")
			if reported := c.reported.all(); len(reported) != 1 || !strings.Contains(reported[0].Error(), `offset 3 of partition 0 of topic "in": boom`) {
				t.Errorf("the reports are %v", reported)
			}
		})
	}
}

func headersOf(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

func TestWireADeadLetterHasItsOriginAndItsError(t *testing.T) {
	for _, delivery := range []queue.Delivery{queue.AtLeastOnce, queue.AtMostOnce, queue.ExactlyOnce} {
		t.Run("", func(t *testing.T) {
			r := onAnyBroker(t, 2)
			r.create("dead", 1)
			records := r.numbered(1, 3, 3)
			records[1].Headers = []queue.Header{{Key: "own", Value: []byte("kept")}, {Key: queue.HeaderOffset, Value: []byte("stale")}}
			r.send(records...)
			c := r.start(queue.ConsumerConfig{
				Delivery: delivery, OnFailure: queue.DeadLetter, DeadLetterTopic: "dead", Retry: queue.Retry{Attempts: 1},
				Handler: func(_ context.Context, record queue.Record) error {
					if record.Offset == 1 {
						panic(strings.Repeat("é", 1000))
					}
					return nil
				},
			})
			r.awaitCommit(1, 3)
			c.stop()
			r.eventually("the letter is stable", func() bool { return len(r.read("dead")) > 0 })
			letters := r.read("dead")
			want := map[string]string{
				"own": "kept", queue.HeaderTopic: "in", queue.HeaderPartition: "1", queue.HeaderOffset: "1", queue.HeaderGroup: r.group,
				queue.HeaderAttempts: "1", queue.HeaderError: "the handler panicked: " + strings.Repeat("é", 501),
				queue.HeaderTimestamp: headersOf(letters[0])[queue.HeaderTimestamp],
			}
			if got := headersOf(letters[0]); valuesOf(letters) != "1" || string(letters[0].Key) != "1" || !maps.Equal(got, want) ||
				int64(number([]byte(got[queue.HeaderTimestamp]))) != records[1].Timestamp.UnixMilli() {
				t.Errorf("the letters are %q, with %q", valuesOf(letters), got)
			}
		})
	}
}

func TestWireADeadLetterThatCannotBeWrittenLosesNothing(t *testing.T) {
	for _, delivery := range []queue.Delivery{queue.AtLeastOnce, queue.ExactlyOnce} {
		t.Run("", func(t *testing.T) {
			r := onAnyBroker(t, 1)
			r.fill(0, 10)
			config := queue.ConsumerConfig{Delivery: delivery, Handler: failAt(3, errBoom), OnFailure: queue.DeadLetter, DeadLetterTopic: "dead"}
			r.wantErr(r.start(config).wait(), kerr.UnknownTopicOrPartition)
			if got := r.committed(0); got > 3 {
				t.Fatalf("the offset is %d", got)
			}

			r.create("dead", 1)
			c := r.start(config)
			r.awaitCommit(0, 10)
			c.stop()
			r.eventually("the letter is stable", func() bool { return valuesOf(r.read("dead")) == "3" })
		})
	}
}

func TestADeadLetterThatIsRefusedForAWhileHoldsTheCommitBack(t *testing.T) {
	r := onOdradek(t, 1)
	r.create("dead", 1)
	r.fill(0, 10)
	refusal := r.FailRequest(brokertest.Request{API: "Produce", Times: brokertest.UntilCleared}, kerr.NotEnoughReplicas.Code)
	c := r.start(queue.ConsumerConfig{Handler: failAt(3, errBoom), OnFailure: queue.DeadLetter, DeadLetterTopic: "dead"})
	r.awaitCommit(0, 3)
	r.eventually("the letter is tried again", func() bool { return refusal.Hits() > 2 })
	r.wantCommitted(3)
	refusal.Clear()
	r.awaitCommit(0, 10)
	c.stop()
	if got := valuesOf(r.read("dead")); got != "3" {
		t.Errorf("the letters are %q", got)
	}
}

func TestErrorsOfCommitsAndFetchesAreReportedAndOutlived(t *testing.T) {
	for _, api := range []string{"OffsetCommit", "Fetch", "Heartbeat"} {
		t.Run(api, func(t *testing.T) {
			r := onOdradek(t, 1)
			r.fill(0, 3)
			r.FailRequest(brokertest.Request{API: api}, kerr.UnknownServerError.Code)
			c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
			r.eventually("it is reported", func() bool { return c.reported.len() > 0 })
			r.wantErr(c.reported.all()[0], kerr.UnknownServerError)
			r.fill(0, 1)
			r.awaitCommit(0, 4)
			c.stop()
		})
	}
}

func TestARefusalThatOnlyAPersonCanMendEndsRun(t *testing.T) {
	for api, refusal := range map[string]*kerr.Error{
		"OffsetCommit": kerr.GroupAuthorizationFailed, "JoinGroup": kerr.GroupAuthorizationFailed, "Fetch": kerr.TopicAuthorizationFailed,
	} {
		t.Run(api, func(t *testing.T) {
			r := onOdradek(t, 1)
			r.fill(0, 3)
			r.FailRequest(brokertest.Request{API: api, Times: brokertest.UntilCleared}, refusal.Code)
			c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
			r.wantErr(c.wait(), refusal)
			r.wantErr(c.Healthy(t.Context()), refusal)
		})
	}
}

func TestARevocationFailsNoDeadLetterOfAPartitionThatStays(t *testing.T) {
	// Either partition may be revoked, and a batch goes by the context of its first record.
	for leading := range int32(2) {
		t.Run("", func(t *testing.T) {
			r, failed := onOdradek(t, 2), new(tally)
			r.create("dead", 1)
			refusal := r.FailRequest(brokertest.Request{API: "Produce", Topic: r.full("dead"), Times: brokertest.UntilCleared}, kerr.NotEnoughReplicas.Code)
			config := queue.ConsumerConfig{OnFailure: queue.DeadLetter, DeadLetterTopic: "dead", RevokeGrace: 10 * time.Millisecond}
			config.Handler = func(ctx context.Context, record queue.Record) error {
				return errors.Join(failed.handle(ctx, record), queue.Permanent(errBoom))
			}
			first := r.start(config)
			r.fill(leading, 1)
			refusal.Wait()
			r.fill(1-leading, 1)
			r.eventually("both records have failed", func() bool { return failed.len() == 2 })
			r.start(config)
			r.eventually("a partition is taken over", func() bool { return failed.len() >= 3 })
			refusal.Clear()
			r.awaitCommit(0, 1)
			r.awaitCommit(1, 1)
			first.stop()
		})
	}
}

func TestALogThatWasCutAndHasGrownAgainIsALoss(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 3)
	c := r.start(queue.ConsumerConfig{Handler: new(tally).handle})
	r.awaitCommit(0, 3)
	r.FailRequest(brokertest.Request{API: "Fetch", Topic: r.full("in")}, kerr.OffsetOutOfRange.Code)
	r.fill(0, 1)
	r.wantErr(c.wait(), queue.ErrTruncated)
}

func TestARecordIsTriedAsOftenAsIsSet(t *testing.T) {
	r := onOdradek(t, 1)
	r.fill(0, 1)
	attempts := 0
	r.wantErr(r.start(queue.ConsumerConfig{Retry: queue.Retry{Attempts: 3}, Handler: func(context.Context, queue.Record) error {
		attempts++
		panic(errBoom)
	}}).wait(), errBoom)
	if attempts != 3 {
		t.Errorf("it was tried %d times", attempts)
	}
}
