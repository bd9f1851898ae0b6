// Package api answers Kafka's requests. Each API has a file, whose handler
// authorizes, calls a service and shapes the reply, and a row in table.go.
//
// It touches neither sockets nor disks: package server hands it whole frames,
// and the services below it do the work. A Service is safe for concurrent use.
// The handlers of one connection run one at a time, in request order, and may
// block until their request's context is done.
package api

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/membership"
)

// Options are the parts of a node that handlers call.
type Options struct {
	Member     *membership.Member
	Settings   *config.Broker  // the fixed ones; Member has those in force
	Authorizer auth.Authorizer // nil allows everything
	Logger     *slog.Logger
	Now        func() time.Time
}

// Service answers the requests of all of a node's connections.
type Service struct {
	Options

	routes map[kmsg.Key]*route
}

// New returns a Service over the given parts.
func New(opts Options) *Service {
	s := &Service{Options: opts, routes: make(map[kmsg.Key]*route)}
	for _, api := range table() {
		s.routes[api.key] = newRoute(api)
	}
	return s
}
