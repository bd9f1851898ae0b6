package controller

import (
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// minISR is min.insync.replicas as it is set, or 0 if nobody sets it.
type minISR int32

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
func (m minISR) of(replicas int) int32 {
	switch {
	case m > 0:
		return min(int32(m), int32(replicas))
	case replicas >= 3:
		return 2
	default:
		return 1
	}
}
