package queue_test

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/queue"
)

// replace deletes the topic "in", and creates it again.
func (r *rig) replace() {
	r.Helper()
	_, err := r.admin.DeleteTopic(r.Context(), r.full("in"))
	r.must(err)
	r.client = r.dial(kgo.ProducerLinger(0))
	r.create("in", 1)
}

func TestAConsumerStopsWhenItsTopicIsReplaced(t *testing.T) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			r, seen := onOdradek(t, 1), new(tally)
			r.fill(0, 3)
			config := queue.ConsumerConfig{Protocol: protocol, Handler: seen.handle}
			c := r.start(config)
			r.awaitCommit(0, 3)
			r.replace()
			r.fill(0, 2)
			r.wantErr(c.wait(), queue.ErrTopicReplaced)
			r.start(config)
			r.awaitCommit(0, 2)
			r.wantHandled(seen, "0 1 2 0 1")
		})
	}
}

func TestOffsetsOfADeletedTopicAreNotCommittedForItsSuccessor(t *testing.T) {
	for _, delivery := range []queue.Delivery{queue.AtLeastOnce, queue.ExactlyOnce} {
		t.Run("", func(t *testing.T) {
			r, seen := onOdradek(t, 1), new(tally)
			g := r.newGate()
			r.create("out", 1)
			r.fill(0, 3)
			// A partition that is paused is not fetched, so only the commit can notice.
			config := queue.ConsumerConfig{Delivery: delivery, Fetch: queue.Fetch{MaxBufferedBytes: 1}, Handler: seen.unless(g.at(0, 0))}
			if delivery == queue.ExactlyOnce {
				config.Handler = seen.unless(func(ctx context.Context, record queue.Record) error {
					return errors.Join(g.at(0, 0)(ctx, record), copyOut(ctx, record))
				})
			}
			c := r.start(config)
			<-g.reached
			r.replace()
			g.open()
			r.eventually("it has stopped or committed", func() bool { return c.hasEnded() || r.committed(0) >= 0 })
			r.wantCommitted(-1)
		})
	}
}
