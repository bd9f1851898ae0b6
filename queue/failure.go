package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The headers that a dead letter has besides its own. Numbers are in decimal.
const (
	HeaderTopic     = "dead-letter.topic" // without the namespace
	HeaderPartition = "dead-letter.partition"
	HeaderOffset    = "dead-letter.offset"
	HeaderTimestamp = "dead-letter.timestamp" // in milliseconds since 1970
	HeaderGroup     = "dead-letter.group"
	HeaderAttempts  = "dead-letter.attempts"
	HeaderError     = "dead-letter.error" // its first 1,024 bytes
)

const maxErrorHeader = 1024

// giveUp applies the policy to a record that has failed for good. It returns what has to
// be written with the record's commit, and whether that may come.
func (l *lane) giveUp(r *kgo.Record, attempts int, cause error) (outputs []*kgo.Record, resolved bool) {
	c := l.consumer
	failure := &RecordError{Record: recordOf(r, l.topic.name), Err: cause}
	switch c.config.OnFailure {
	case Skip:
		l.topic.failed("skip", 1)
		c.telemetry.report(l.topic, "skipping a record that has failed", failure)
		return nil, true
	case DeadLetter:
		outputs = []*kgo.Record{c.config.deadLetter(failure, attempts)}
		if c.config.Delivery != ExactlyOnce {
			if err := l.post(outputs[0]); err != nil {
				l.undeliverable(failure, err)
				return nil, false
			}
			outputs = nil
		}
		l.topic.failed("dead_letter", 1)
		c.telemetry.report(l.topic, "sending a record that has failed to the dead-letter topic", failure)
		return outputs, true
	case Stop:
	}
	l.topic.failed("stop", 1)
	l.fail(failure)
	return nil, false
}

// post writes a dead letter. It may share a batch with that of a lane which is given up,
// whose context then fails both.
func (l *lane) post(letter *kgo.Record) error {
	for {
		err := l.consumer.client.ProduceSync(l.ctx, new(*letter)).FirstErr()
		if !errors.Is(err, context.Canceled) || l.ctx.Err() != nil {
			return err
		}
	}
}

// undeliverable stops the consumer for a dead letter that the broker has refused for
// good. The client itself retries whatever may pass.
func (l *lane) undeliverable(failure *RecordError, err error) {
	if l.ctx.Err() == nil {
		failure.Err = fmt.Errorf("%w; and it cannot go to the dead-letter topic %q: %w", failure.Err, l.consumer.config.DeadLetterTopic, err)
		l.topic.failed("stop", 1)
		l.fail(failure)
	}
}

func (c *ConsumerConfig) deadLetter(failure *RecordError, attempts int) *kgo.Record {
	r, text := failure.Record, failure.Err.Error()
	headers := carrier(slices.Clone(r.Headers))
	headers.Set(HeaderTopic, r.Topic)
	headers.Set(HeaderPartition, strconv.Itoa(int(r.Partition)))
	headers.Set(HeaderOffset, strconv.FormatInt(r.Offset, 10))
	headers.Set(HeaderTimestamp, strconv.FormatInt(r.Timestamp.UnixMilli(), 10))
	headers.Set(HeaderGroup, c.Group)
	headers.Set(HeaderAttempts, strconv.Itoa(attempts))
	headers.Set(HeaderError, strings.ToValidUTF8(text[:min(len(text), maxErrorHeader)], ""))
	return &kgo.Record{Topic: c.qualify(c.DeadLetterTopic), Key: r.Key, Value: r.Value, Headers: headers}
}
