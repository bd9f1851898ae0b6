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

	"github.com/odradek-mq/odradek/internal/auth"
)

// Options are the parts of a node that handlers call.
type Options struct {
	Authorizer auth.Authorizer // nil allows everything
	Logger     *slog.Logger
	Now        func() time.Time
}

// Service answers the requests of all of a node's connections.
type Service struct {
	Options

	apis []spec // in order of key
}

// New returns a Service over the given parts.
func New(opts Options) *Service {
	return &Service{Options: opts, apis: table()}
}
