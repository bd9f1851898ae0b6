package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicID tells a topic from an earlier one of its name. Brokers before Kafka 3.1 give none.
type topicID = [16]byte

// identify has lanes remember the topic that they were first fetched from.
func (c *Consumer) identify(fetches kgo.Fetches) {
	for _, fetch := range fetches {
		for _, t := range fetch.Topics {
			for _, p := range t.Partitions {
				if l := c.lane(partition{t.Topic, p.Partition}); l != nil && l.topicID.Load() == nil && t.TopicID != (topicID{}) {
					l.topicID.Store(new(t.TopicID))
				}
			}
		}
	}
}

// suspect has watchTopics look, if an error may be that of a topic which is replaced.
func (c *Consumer) suspect(err error) {
	if errors.Is(err, kerr.UnknownTopicID) {
		signal(c.suspicion)
	}
}

// watchTopics ends Run once a topic is replaced, since the client never fetches its successor.
func (c *Consumer) watchTopics(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.suspicion:
		}
		// If no broker answers, the next fetch or commit raises the suspicion again.
		if err := c.checkTopics(ctx, c.allLanes()); errors.Is(err, ErrTopicReplaced) {
			c.fail(nil, err)
			return
		}
	}
}

// checkTopics ends the work of lanes whose topics are replaced. Their marks would pass
// records of the new ones.
func (c *Consumer) checkTopics(ctx context.Context, lanes []*lane) error {
	lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return l.topicID.Load() == nil })
	if len(lanes) == 0 {
		return nil
	}
	current, err := c.client.topicIDs(ctx, lanes)
	for _, l := range lanes {
		if id := current[l.id.topic]; id != (topicID{}) && id != *l.topicID.Load() {
			l.withdraw()
			l.halt()
			l.cancel()
			err = fmt.Errorf("%w: %q", ErrTopicReplaced, l.topic.name)
		}
	}
	return err
}

// topicIDs returns the ids of those topics of some lanes that exist.
func (c *client) topicIDs(ctx context.Context, lanes []*lane) (map[string]topicID, error) {
	ids, req := make(map[string]topicID), kmsg.NewPtrMetadataRequest()
	for _, l := range lanes {
		if _, asked := ids[l.id.topic]; !asked {
			ids[l.id.topic], req.Topics = topicID{}, append(req.Topics, kmsg.MetadataRequestTopic{Topic: &l.id.topic})
		}
	}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		if t.Topic != nil {
			ids[*t.Topic] = t.TopicID
		}
	}
	return ids, nil
}
