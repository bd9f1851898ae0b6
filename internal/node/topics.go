package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/membership"
)

// Topic is a topic that has to exist before the node serves.
type Topic struct {
	Name       string
	Partitions int32 // 0: num.partitions
}

// createTopics makes the topics that are missing, and leaves the others as they are.
func createTopics(ctx context.Context, member *membership.Member, topics []Topic, logger *slog.Logger) error {
	const byDefault = -1
	var missing []kmsg.CreateTopicsRequestTopic
	for i, topic := range topics {
		if slices.ContainsFunc(topics[:i], func(t Topic) bool { return t.Name == topic.Name }) {
			return fmt.Errorf("topic %q is listed twice: keep one", topic.Name)
		}
		if topic.Partitions < 0 {
			return fmt.Errorf("topic %q cannot have %d partitions: want 1 or more", topic.Name, topic.Partitions)
		}
		if existing := member.Image().Topic(topic.Name); existing != nil {
			if has := existing.NumPartitions(); topic.Partitions != 0 && topic.Partitions != has {
				logger.Warn("the topic exists with another number of partitions, and is left as it is",
					"topic", topic.Name, "partitions", has, "asked", topic.Partitions)
			}
			continue
		}
		request := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: byDefault}
		if topic.Partitions == 0 {
			request.NumPartitions = byDefault
		}
		missing = append(missing, request)
	}
	if len(missing) == 0 {
		return nil
	}

	outcomes, err := member.CreateTopics(ctx, missing, false)
	if err != nil {
		return fmt.Errorf("create topics: %w", err)
	}
	var errs []error
	for i, outcome := range outcomes {
		if outcome.Err != nil {
			errs = append(errs, fmt.Errorf("create topic %q: %w", missing[i].Topic, outcome.Err))
		}
	}
	return errors.Join(errs...)
}
