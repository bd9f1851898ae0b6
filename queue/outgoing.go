package queue

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (c *Config) checkTopic(topic string) error {
	if !c.isTopic(topic) {
		return fmt.Errorf("the topic's name %s", topicNameRule)
	}
	return nil
}

// outgoing returns a record as the broker is to get it, with what ctx passes on.
func (c *Config) outgoing(ctx context.Context, r Record) *kgo.Record {
	headers := carrier(slices.Clone(r.Headers))
	for _, key := range c.Forward {
		value, passed := HeaderFrom(ctx, key)
		if _, own := lastHeader(headers, key); passed && !own {
			headers = append(headers, Header{Key: key, Value: value})
		}
	}
	c.Propagator.Inject(ctx, &headers)
	return &kgo.Record{Topic: c.qualify(r.Topic), Timestamp: r.Timestamp, Key: r.Key, Value: r.Value, Headers: headers}
}

func produceError(r Record, err error) *RecordError {
	r.Partition, r.Offset = -1, -1
	return &RecordError{Record: r, Err: err}
}
