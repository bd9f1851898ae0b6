package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// CreatePartitions grows distinct topics to the counts that are asked for, and
// returns an error or nil for each, in request order. It refuses a whole
// request for more than MaxNewPartitions.
func CreatePartitions(
	image *metadata.Image, settings *config.Live, topics []kmsg.CreatePartitionsRequestTopic,
) ([]metadata.Record, []error, error) {
	if addedPartitions(image, topics) > MaxNewPartitions {
		return nil, nil, errTooManyPartitions()
	}
	var records []metadata.Record
	errs := make([]error, len(topics))
	placer, minimum := newPlacer(image), clusterMinISR(image, settings)
	for i, req := range topics {
		topic := image.Topic(req.Topic)
		if topic == nil {
			errs[i] = kerr.UnknownTopicOrPartition
			continue
		}
		var added []metadata.Partition
		added, errs[i] = grow(placer, topic, req)
		records = appendPartitions(records, topic.ID, topic.NumPartitions(), added, minimum.overriddenBy(topic.Configs))
	}
	return records, errs, nil
}

func addedPartitions(image *metadata.Image, topics []kmsg.CreatePartitionsRequestTopic) (total int64) {
	for _, req := range topics {
		if topic := image.Topic(req.Topic); topic != nil && req.Count > topic.NumPartitions() {
			total += int64(req.Count - topic.NumPartitions())
		}
	}
	return total
}

func grow(placer placer, topic *metadata.Topic, req kmsg.CreatePartitionsRequestTopic) ([]metadata.Partition, error) {
	have := topic.NumPartitions()
	if req.Count <= have {
		return nil, reject.With(kerr.InvalidPartitions,
			"topic %q already has %d partitions, and the count can only grow; %d was asked for", topic.Name, have, req.Count)
	}
	count := req.Count - have
	if req.Assignment != nil && len(req.Assignment) != int(count) {
		return nil, reject.With(kerr.InvalidReplicaAssignment,
			"adding %d partitions takes as many assignments, not %d", count, len(req.Assignment))
	}
	replicas := replicationFactor(topic)
	if req.Assignment == nil {
		return placer.spread(topic.ID, have, count, replicas)
	}
	added := make([]metadata.Partition, count)
	for i, assignment := range req.Assignment {
		var err error
		if added[i], err = placer.assign(have+int32(i), assignment.Replicas, replicas); err != nil {
			return nil, err
		}
	}
	return added, nil
}

// replicationFactor is that of a topic's first partition, once any move is over.
func replicationFactor(topic *metadata.Topic) int {
	first, _ := topic.Partition(0)
	return targetSize(first)
}
