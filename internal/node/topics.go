package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/membership"
)

// Topic is a topic that has to exist before the node serves.
type Topic struct {
	Name       string
	Partitions int32 // 0: num.partitions
}

// CheckTopics finds the mistakes that need no look at the node's data.
func CheckTopics(topics []Topic) error {
	for i, topic := range topics {
		if err := cmp.Or(controller.CheckTopicName(topic.Name), controller.CheckUnreserved(topic.Name)); err != nil {
			return err
		}
		if slices.ContainsFunc(topics[:i], func(t Topic) bool { return t.Name == topic.Name }) {
			return fmt.Errorf("topic %q is listed twice: keep one", topic.Name)
		}
		if topic.Partitions < 0 || topic.Partitions > controller.MaxNewPartitions {
			return fmt.Errorf("topic %q cannot start with %d partitions: want 1 to %d", topic.Name, topic.Partitions, controller.MaxNewPartitions)
		}
	}
	return nil
}

// createTopics makes the topics that are missing, and leaves the others as they are.
func createTopics(ctx context.Context, member *membership.Member, topics []Topic, logger *slog.Logger) error {
	const byDefault = -1
	var errs []error
	for _, topic := range topics {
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
		// One at a time, since together they may exceed what a request can add.
		outcomes, err := member.CreateTopics(ctx, []kmsg.CreateTopicsRequestTopic{request}, false)
		if err == nil {
			err = outcomes[0].Err
		}
		// Nodes that start together may all have been told to create it.
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			errs = append(errs, fmt.Errorf("create topic %q: %w", topic.Name, err))
		}
	}
	return errors.Join(errs...)
}
