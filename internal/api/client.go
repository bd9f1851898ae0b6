package api

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// maxClientID is how many bytes of a client's id are kept, for quotas, for the log and
// for the members of groups.
const maxClientID = quota.MaxClientID

// Client is the Service as one connection sees it. It is not safe for
// concurrent use, but its Replies may be finished on another goroutine.
type Client struct {
	service *Service
	request Request // reused, so that a request allocates nothing
}

// Connect returns the Client for a new connection, which ends with ctx.
func (s *Service) Connect(ctx context.Context, conn *clients.Conn) *Client {
	return &Client{
		service: s,
		request: Request{
			Context: ctx, Caller: conn.Caller, Listener: conn.Listener, receipt: receipt{conn: conn, lane: s.Requests.Lane()}, auditLog: s.auditLog,
			via: s.kindOf(conn.Listener), authorizer: s.Authorizer, done: ctx.Done(), mute: new(mute),
		},
	}
}

// kindOf returns the kind of this node's listener of that name.
func (s *Service) kindOf(listener string) listenerKinds {
	if slices.ContainsFunc(s.Settings.Listeners, func(l config.Listener) bool { return l.Name == listener && l.Controller }) {
		return controllers
	}
	return brokers
}

// Admission is what a connection must know about a request before reading it.
type Admission struct {
	// Overhead is the most memory that Serve takes, besides the frame.
	Overhead int
	// RunsAhead lets the request be served while earlier ones of its kind
	// still wait for their replies. Any other is served alone.
	RunsAhead bool
	// Pause is how long the request must lie unread, because the client is over a quota.
	Pause time.Duration
}

// Reply is the answer to a request that has taken effect. It holds nothing of
// the request's frame.
type Reply interface {
	// Ready reports whether AppendTo would return without waiting.
	Ready() bool
	// Size is roughly the memory that the Reply holds.
	Size() int
	// AppendTo waits for the answer, or until ctx is done, and adds it to out.
	// It must be called exactly once, and last.
	AppendTo(ctx context.Context, out *wire.Replies)
}

// Admit judges a request by its first bytes. An error closes the connection.
func (c *Client) Admit(kind wire.Kind, size int) (Admission, error) {
	api, err := c.route(kind)
	if err != nil {
		return Admission{}, err
	}
	if size > api.frameLimit {
		return Admission{}, fmt.Errorf("a %s request of %d bytes exceeds the limit of %d for that API: send smaller requests",
			api.name(), size, api.frameLimit)
	}
	return Admission{Overhead: api.handler.overhead(size), RunsAhead: api.handler.runsAhead, Pause: c.request.mute.left()}, nil
}

// Serve makes an admitted request take effect. It may change the frame, and
// does not keep it. The Reply is nil if the client expects none. An error
// closes the connection.
func (c *Client) Serve(frame []byte) (Reply, error) {
	kind := wire.KindOf(frame)
	api, err := c.route(kind)
	if err != nil {
		return nil, err
	}
	known := api.serves(kind.Version)
	header, body, err := wire.SplitRequest(frame, known && kind.Version >= api.flexibleFrom)
	if err != nil {
		return nil, err
	}
	r := &c.request
	r.Version, r.correlationID, r.api, r.Throttle = header.Version, header.CorrelationID, api, 0
	if id := header.ClientID[:min(len(header.ClientID), maxClientID)]; r.ClientID != id {
		r.ClientID = strings.Clone(id)
		r.conn.SetClientID(r.ClientID)
	}
	r.size = wire.SizeLen + len(frame)
	r.conn.Asked(r.size)
	r.began = r.lane.Now()
	if !known {
		return unsupportedAPIVersions(r, api.spec)
	}
	c.startMeter()
	reply, err := api.handler.serve(c.service, r, body)
	r.endTurn()
	r.stopMeter()
	if err != nil {
		return nil, fmt.Errorf("%s v%d from client %q: %w", api.name(), r.Version, r.ClientID, err)
	}
	return reply, nil
}

// route finds the API for a request. ApiVersions alone is found at any version,
// because it is how a client learns which ones it may use.
func (c *Client) route(kind wire.Kind) (*route, error) {
	api := c.service.routes[kmsg.Key(kind.Key)]
	switch {
	case api == nil:
		return nil, fmt.Errorf("API %d (%s) is not served", kind.Key, kmsg.NameForKey(kind.Key))
	case api.listeners&c.request.via == 0:
		return nil, fmt.Errorf("%s is not served on a controller's listener: give the client a broker's address", api.name())
	case !api.serves(kind.Version) && api.key != kmsg.ApiVersions:
		return nil, fmt.Errorf("%s v%d is not served: use v%d to v%d", api.name(), kind.Version, api.oldest, api.newest)
	}
	return api, nil
}

// route is a row of the table, with what kmsg knows about its API.
type route struct {
	spec
	place        int   // in the table
	flexibleFrom int16 // above newest if no version is flexible
	turns        turns
}

func newRoute(place int, api spec, cores int) *route {
	req := private.RequestForKey(api.key)
	for !req.IsFlexible() && req.GetVersion() <= api.newest {
		req.SetVersion(req.GetVersion() + 1)
	}
	return &route{spec: api, place: place, flexibleFrom: req.GetVersion(), turns: make(turns, cores)}
}

func (r *route) serves(version int16) bool { return r.oldest <= version && version <= r.newest }
