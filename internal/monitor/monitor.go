// Package monitor says what a node is doing: whether it is ready, and its metrics in the terms
// of Prometheus. docs/monitoring.md lists them, and each name is a promise.
//
// It only reads the node's parts, and does so when it is asked. To tell the lag of groups it
// asks other brokers where their partitions end. Everything in it is safe for concurrent use.
package monitor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/odradek-mq/odradek/internal/auth/gate"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/replica"
)

// Sources are the parts of a node that serves.
type Sources struct {
	Settings     *config.Broker
	Member       *membership.Member
	Replicas     *replica.Manager
	Groups       *group.Service
	Transactions *txn.Service
	Gates        gate.Set
	Clients      func() []*clients.Conn
	Requests     *metrics.Requests
	Traffic      *metrics.Topics
}

// Ready returns nil if the node serves and is in sync, so that the next may be restarted.
func (s *Sources) Ready() error {
	if !s.Member.InTouch() { // and so cannot tell whether it is in sync
		return errors.New("the node hears from no controller, or is catching up with one")
	}
	if s.Settings.Roles.Broker {
		return inSync(s.Member.Image(), s.Settings.NodeID)
	}
	return nil
}

// inSync does not count a partition that has no leader to catch up with, or a replica that a
// move is adding: those could keep every node waiting.
func inSync(image *metadata.Image, node ids.NodeID) error {
	if broker := image.Broker(node); broker == nil || broker.Fenced {
		return errors.New("the controller has fenced this broker, or does not know it")
	}
	behind := 0
	for topic := range image.Topics() {
		for _, p := range topic.Partitions() {
			if _, holds := p.Replica(node); holds && p.Leader != ids.NoNode && lags(p, node) {
				behind++
			}
		}
	}
	if behind > 0 {
		return fmt.Errorf("%d of the node's replicas are out of sync", behind)
	}
	return nil
}

// lags reports whether a replica should be in sync, and is not.
func lags(p metadata.Partition, node ids.NodeID) bool {
	return !slices.Contains(p.ISR, node) && (p.Move == nil || slices.Contains(p.Move.Original, node))
}
