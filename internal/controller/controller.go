// Package controller decides how the cluster's metadata changes. A decision is
// a function from an image and a request to records and a reply. The records
// become one entry of the metadata log, and the reply holds once that entry is
// committed.
//
// Every decision about an existing partition edits a draft of it, and the rules
// in draft.go then settle the rest. docs/failover.md says what they guarantee.
//
// Decisions are pure: they change no argument and touch no disk, clock or
// source of randomness, so any goroutine may call them. Package membership
// runs them one at a time, each on the image that the one before it left.
package controller

import (
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Settings returns a node's settings as the image's dynamic ones override them.
func Settings(image *metadata.Image, static *config.Broker) *config.Live {
	return static.Live(config.Dynamic{
		PerBroker: image.BrokerConfigs(static.NodeID),
		Cluster:   image.ClusterConfigs(),
	})
}
