package controller

import (
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// minISR is min.insync.replicas as it is set, or 0 if nobody sets it.
type minISR int32

// ConfiguredMinISR returns min.insync.replicas for a topic with these overrides and
// that many replicas, as clients are shown it: not capped by the replicas.
func ConfiguredMinISR(image *metadata.Image, settings *config.Live, overrides map[string]string, replicas int) int32 {
	return clusterMinISR(image, settings).overriddenBy(overrides).orDefault(replicas)
}

// clusterMinISR returns the minimum for topics that set none. Where static
// settings disagree the largest wins, since it breaks nobody's promise.
func clusterMinISR(image *metadata.Image, settings *config.Live) minISR {
	static := settings.Replication.MinISR
	for broker := range image.Brokers() {
		static = max(static, broker.MinISR)
	}
	return minISR(static).overriddenBy(image.ClusterConfigs())
}

func (m minISR) overriddenBy(overrides map[string]string) minISR {
	if value, ok := config.MinISRIn(overrides); ok {
		return minISR(value)
	}
	return m
}

// of returns the minimum in force for a partition with that many replicas.
func (m minISR) of(replicas int) int32 { return min(m.orDefault(replicas), int32(replicas)) }

func (m minISR) orDefault(replicas int) int32 {
	switch {
	case m > 0:
		return int32(m)
	case replicas >= 3:
		return 2
	default:
		return 1
	}
}
