package membership

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// CreateTopics creates topics, or with validateOnly says what would happen. It
// returns an outcome for each, in order, or one error for all.
func (m *Member) CreateTopics(ctx context.Context, topics []kmsg.CreateTopicsRequestTopic, validateOnly bool) ([]controller.CreatedTopic, error) {
	named := make([]controller.NewTopic, len(topics))
	for i, topic := range topics {
		named[i] = controller.NewTopic{CreateTopicsRequestTopic: topic, ID: ids.NewUUID()}
	}
	return submitEach(ctx, m, len(topics), validateOnly, func(image *metadata.Image) ([]metadata.Record, []controller.CreatedTopic, error) {
		return controller.CreateTopics(image, controller.Settings(image, m.opts.Settings), named)
	})
}

// CreatePartitions adds partitions to distinct topics, or with validateOnly says
// what would happen. It returns an error or nil for each, or one error for all.
func (m *Member) CreatePartitions(ctx context.Context, topics []kmsg.CreatePartitionsRequestTopic, validateOnly bool) ([]error, error) {
	return submitEach(ctx, m, len(topics), validateOnly, func(image *metadata.Image) ([]metadata.Record, []error, error) {
		return controller.CreatePartitions(image, topics)
	})
}

// DeleteTopics deletes distinct topics. It returns an error or nil for each, or
// one error for all.
func (m *Member) DeleteTopics(ctx context.Context, topics []ids.TopicID) ([]error, error) {
	return submitEach(ctx, m, len(topics), false, func(image *metadata.Image) ([]metadata.Record, []error, error) {
		records, errs := controller.DeleteTopics(image, topics)
		return records, errs, nil
	})
}

// AlterConfigs changes the settings of distinct topics, groups and brokers, or with
// validateOnly says what would happen. It returns an error or nil for each, or
// one error for all.
func (m *Member) AlterConfigs(ctx context.Context, changes []controller.ConfigChange, validateOnly bool) ([]error, error) {
	return submitEach(ctx, m, len(changes), validateOnly, func(image *metadata.Image) ([]metadata.Record, []error, error) {
		return controller.AlterConfigs(image, controller.Settings(image, m.opts.Settings), changes)
	})
}

// submitEach is Submit for a request that lists n things and gets a reply for each.
func submitEach[R any](ctx context.Context, m *Member, n int, validateOnly bool, decide func(*metadata.Image) ([]metadata.Record, []R, error)) ([]R, error) {
	if n == 0 {
		return nil, nil
	}
	return Submit(ctx, m, func(image *metadata.Image) ([]metadata.Record, []R, error) {
		records, replies, err := decide(image)
		if validateOnly {
			records = nil
		}
		return records, replies, err
	})
}

// NextProducerID returns an id that no producer of this cluster has ever had.
func (m *Member) NextProducerID(ctx context.Context) (ids.ProducerID, error) {
	var block controller.ProducerIDBlock
	select {
	case block = <-m.producerIDs:
	case <-ctx.Done():
		return ids.NoProducerID, ctx.Err()
	}
	defer func() { m.producerIDs <- block }()

	if block.First == block.End {
		var err error
		if block, err = Submit(ctx, m, allocateProducerIDs); err != nil {
			return ids.NoProducerID, err
		}
	}
	id := block.First
	block.First++
	return id, nil
}

func allocateProducerIDs(image *metadata.Image) ([]metadata.Record, controller.ProducerIDBlock, error) {
	records, block := controller.AllocateProducerIDs(image)
	return records, block, nil
}
