package server

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/quota"
)

// Door holds new connections to a node's limits. The nil Door lets all in. It is safe
// for concurrent use.
type Door struct {
	quotas *quota.Manager
	hosts  hostRules

	mu        sync.Mutex
	limits    *config.ConnectionLimits
	node      crowd
	listeners map[string]*crowd
	byHost    map[visitor]int
	vacancy   chan struct{} // closed when a connection ends or a limit changes; nil if nobody waits
}

// crowd is the connections that one config.ConnectionLimit is for.
type crowd struct {
	open  int
	pacer quota.Pacer
}

type visitor struct {
	host       netip.Addr
	controller bool
}

// tooFastError turns a connection away once it has been held for a while, so that
// the client does not come back at once.
type tooFastError struct{ hold time.Duration }

func (tooFastError) Error() string { return "its address is over its connection_creation_rate" }

// NewDoor returns a Door, whose SetLimits has to be called before it is used.
func NewDoor(quotas *quota.Manager, hosts Hosts) *Door {
	return &Door{quotas: quotas, hosts: hostRules{Hosts: hosts}, listeners: map[string]*crowd{}, byHost: map[visitor]int{}}
}

// SetLimits applies to the connections to come.
func (d *Door) SetLimits(limits *config.ConnectionLimits) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.limits = limits
	d.wake()
}

func (d *Door) wake() {
	if d.vacancy != nil {
		close(d.vacancy)
		d.vacancy = nil
	}
}

// enter waits until there is room for a connection, while those behind it stay in the
// listener's backlog. leave gives the room back, and may be called again.
func (d *Door) enter(ctx context.Context, listener string, host netip.Addr) (leave func(), err error) {
	if d == nil {
		return func() {}, nil
	}
	d.mu.Lock()
	limits := d.limits
	d.mu.Unlock()
	maxOpen, maxRate := d.hosts.of(ctx, limits, host)
	if maxRate > 0 {
		if hold := d.quotas.ConnectFrom(host, maxRate); hold > 0 {
			return nil, tooFastError{hold}
		}
	}
	if wait := d.pace(listener); wait > 0 && !chans.Sleep(ctx, wait) {
		return nil, errEnded
	}
	for {
		leave, vacancy, err := d.take(listener, host, maxOpen)
		if vacancy == nil {
			return leave, err
		}
		select {
		case <-vacancy:
		case <-ctx.Done():
			return nil, errEnded
		}
	}
}

type limitedCrowd struct {
	*crowd
	config.ConnectionLimit
}

// crowds returns those that a listener's connections are a part of. d.mu is held.
func (d *Door) crowds(listener string) []limitedCrowd {
	if d.listeners[listener] == nil {
		d.listeners[listener] = new(crowd)
	}
	own := d.limits.Listeners[listener]
	crowds := []limitedCrowd{{d.listeners[listener], own.ConnectionLimit}, {&d.node, d.limits.Node}}
	if own.Protected {
		return crowds[:1]
	}
	return crowds
}

func (d *Door) pace(listener string) (wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.crowds(listener) {
		if c.Rate != config.NoConnectionLimit {
			wait = max(wait, d.quotas.Connect(&c.pacer, float64(c.Rate)))
		}
	}
	return wait
}

// take counts a connection, refuses it, or returns what to wait for before asking again.
func (d *Door) take(listener string, host netip.Addr, maxOpen int) (leave func(), vacancy <-chan struct{}, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	who, crowds := visitor{host, d.limits.Listeners[listener].Controller}, d.crowds(listener)
	if d.byHost[who] >= maxOpen {
		return nil, nil, fmt.Errorf("its address has the %d connections that max.connections.per.ip allows it", maxOpen)
	}
	for _, c := range crowds {
		if c.open >= c.Open {
			if d.vacancy == nil {
				d.vacancy = make(chan struct{})
			}
			return nil, d.vacancy, nil
		}
	}
	d.count(who, crowds, +1)
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.count(who, crowds, -1)
		d.wake()
	}), nil, nil
}

func (d *Door) count(who visitor, crowds []limitedCrowd, delta int) {
	for _, c := range crowds {
		c.open += delta
	}
	if d.byHost[who] += delta; d.byHost[who] == 0 {
		delete(d.byHost, who)
	}
}

// holdFor returns how long a connection that enter has refused stays open.
func holdFor(refusal error) time.Duration {
	fast, _ := errors.AsType[tooFastError](refusal)
	return fast.hold
}
