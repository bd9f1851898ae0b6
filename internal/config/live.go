package config

import "time"

// Dynamic holds the broker overrides that are stored in cluster metadata.
type Dynamic struct {
	PerBroker map[string]string // for this node; the stronger of the two
	Cluster   map[string]string // for every node
}

// Live holds the broker settings in force: the fixed ones, and those that
// dynamic overrides may change.
type Live struct {
	*Broker

	NumPartitions int32
	// DefaultReplicationFactor is 0 if not set: a topic then takes as many
	// replicas as there are brokers, up to three.
	DefaultReplicationFactor int16
	ProducerIDExpiration     time.Duration
}
