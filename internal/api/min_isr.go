package api

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// withMinISR puts into a description the cluster's minimum ISR as it is in force
// for that many replicas. Package config cannot know it: unless it is set for the
// cluster, it follows from the replicas and from other brokers' static settings.
func (s *Service) withMinISR(entries []config.Entry, replicas int) []config.Entry {
	at := slices.IndexFunc(entries, func(e config.Entry) bool { return e.Name == config.MinISR })
	if at < 0 {
		return entries
	}
	inForce := new(strconv.Itoa(int(controller.ConfiguredMinISR(s.Member.Image(), s.Member.Settings(), nil, replicas))))
	entry := &entries[at]
	if entry.Source != kmsg.ConfigSourceDynamicTopicConfig {
		entry.Value = inForce
	}
	for i := range entry.Synonyms {
		if synonym := &entry.Synonyms[i]; synonym.Source == kmsg.ConfigSourceDynamicDefaultBrokerConfig {
			synonym.Value = inForce
		}
	}
	return entries
}

// replicationFactor is, as in Kafka's tools, that of the first partition. A move
// counts once it is complete.
func replicationFactor(topic *metadata.Topic) int {
	first, _ := topic.Partition(0)
	if first.Move != nil {
		return len(first.Move.Original)
	}
	return len(first.Replicas)
}

// mostReplicas is what a broker's settings are described for. Tools write back what
// they have read, and a lower minimum would then weaken every topic.
func mostReplicas(image *metadata.Image) (n int) {
	for range image.Brokers() {
		n++
	}
	return n
}
