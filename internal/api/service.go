// Package api answers Kafka's requests. Each API has a file, whose handler
// authorizes, calls a service and shapes the reply, and a row in table.go.
//
// It touches neither sockets nor disks: package server hands it whole frames,
// and the services below it do the work. A Service is safe for concurrent use.
// The handlers of one connection run one at a time, in request order, and may
// block until their request's context is done.
package api

import (
	"context"
	"hash/maphash"
	"log/slog"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/odradek-mq/odradek/internal/api/fetchsession"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/replica"
)

// Options are the parts of a node that handlers call.
type Options struct {
	Member       *membership.Member
	Replicas     *replica.Manager
	Groups       *group.Service
	Transactions *txn.Service
	Settings     *config.Broker  // the fixed ones; Member has those in force
	Authorizer   auth.Authorizer // nil allows everything
	// Vet tries out settings that a client wants for this node, such as its key stores.
	Vet    func(*config.Live) error
	Quotas *quota.Manager
	// Clients returns the connections that have logged in.
	Clients func() []*clients.Conn
	// Requests and Traffic are nil if nothing is to be counted.
	Requests *metrics.Requests
	Traffic  *metrics.Topics
	// Resolve returns the addresses of a host name, or the one that it spells.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Logger  *slog.Logger
	// LogLevel is the one that Logger obeys, or nil if clients may not change that.
	LogLevel *slog.LevelVar
	Now      func() time.Time
}

// Service answers the requests of all of a node's connections.
type Service struct {
	Options

	routes         map[kmsg.Key]*route
	sessions       *fetchsession.Cache
	sweepDue       atomic.Bool // of sessions
	aclEditions    aclEditions
	seed           maphash.Seed
	pollBytes      *semaphore.Weighted // see smallPoll
	produceReplies sync.Pool           // of *produceReply
	cores          int                 // asking for them takes the scheduler's lock

	// Clients cause these lines. Each kind has a quota, so that it cannot hide the others.
	refusals, changes, notices *slog.Logger
	auditLog                   *auditLog
}

// New returns a Service over the given parts.
func New(opts Options) *Service {
	memory := config.ProcessMemory()
	s := &Service{
		Options:   opts,
		routes:    make(map[kmsg.Key]*route),
		sessions:  fetchsession.NewCache(opts.Settings.FetchSessionSlots, memory.Sessions),
		seed:      maphash.MakeSeed(),
		pollBytes: semaphore.NewWeighted(int64(memory.Polls)),
		cores:     runtime.GOMAXPROCS(0),
		refusals:  quietlog.New(opts.Logger),
		changes:   quietlog.New(opts.Logger),
		auditLog:  newAuditLog(opts.Logger),
		notices:   quietlog.New(opts.Logger),
	}
	for place, api := range table() {
		s.routes[api.key] = newRoute(place, api, s.cores)
	}
	return s
}

// Keys returns the APIs that are served, in the order that Options.Requests needs.
func Keys() (keys []kmsg.Key) {
	for _, api := range table() {
		keys = append(keys, api.key)
	}
	return keys
}

// maxWait caps how long a request may ask to wait, if idle connections are
// never closed.
const maxWait = 10 * time.Minute

// longestWait returns how long a request may ask to wait. A connection is idle
// while it waits, and Kafka would close it at this point.
func (s *Service) longestWait() time.Duration {
	if idle := s.Settings.ConnectionsMaxIdle; idle > 0 {
		return idle
	}
	return maxWait
}
