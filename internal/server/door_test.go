package server

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
)

var near, far = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")

// doorRig has two listeners for clients, and one for nodes.
type doorRig struct {
	*rig
	settings  *config.Broker
	door      *Door
	listeners map[string]*pipeListener
	quotas    *metadata.Quotas
	lastID    int32
}

func runDoor(t *testing.T, test func(*doorRig), set ...string) {
	synctest.Test(t, func(t *testing.T) {
		settings, _, err := config.Load(config.Sources{Set: append([]string{
			"listeners=A://localhost:1,B://localhost:2,NODES://localhost:3", "inter.broker.listener.name=NODES",
			"listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT,NODES:PLAINTEXT",
		}, set...)})
		if err != nil {
			t.Fatal(err)
		}
		r := &doorRig{rig: &rig{T: t, replies: map[int32]*fakeReply{}}, settings: settings, listeners: map[string]*pipeListener{}}
		opts := Options{Settings: settings, Logger: slog.New(slog.NewTextHandler(r, nil))}
		r.door = NewDoor(quota.NewManager(nil, settings.Quotas.Window), Hosts{
			Quotas: func() *metadata.Quotas { return r.quotas }, Logger: opts.Logger,
			Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
				if host == "far.test" {
					return []netip.Addr{far}, nil
				} else if ip, err := netip.ParseAddr(host); err == nil {
					return []netip.Addr{ip}, nil
				}
				return nil, errors.New("no such host")
			},
		})
		r.alter(nil)
		for _, l := range settings.Listeners {
			r.listeners[l.Name] = &pipeListener{accepted: make(chan any), closed: make(chan struct{})}
			opts.Listeners = append(opts.Listeners, Listener{Socket: r.listeners[l.Name], Name: l.Name})
		}
		opts.Door = r.door
		r.server = Start(opts)
		r.server.open(func(context.Context, *clients.Conn) Handler { return r })
		test(r)
		r.server.Close()
		if r.door.node.open != 0 || len(r.door.byHost) > 0 {
			t.Errorf("the door ends with %d connections, from %v", r.door.node.open, r.door.byHost)
		}
	})
}

func (r *doorRig) alter(dynamic map[string]string) {
	limits, err := r.settings.Live(config.Dynamic{Cluster: dynamic}).ConnectionLimits()
	if err != nil {
		r.Fatal(err)
	}
	r.door.SetLimits(limits)
	synctest.Wait()
}

// knock connects and sends a request, whose id counts from 1.
func (r *doorRig) knock(listener string, from netip.Addr) *client {
	r.lastID++
	c := r.listeners[listener].dial(r.T, from)
	c.send(small(alone, r.lastID))
	return c
}

func (c *client) hangUp() {
	_ = c.Close()
	synctest.Wait()
}

func TestAConnectionOverTheLimitWaitsForRoomButNodesDoNot(t *testing.T) {
	runDoor(t, func(r *doorRig) {
		first := r.knock("A", near)
		r.knock("B", near)
		r.knock("A", near).wantClosed(false)
		r.knock("NODES", near)
		r.wantServed(1, 2, 4)
		first.hangUp()
		r.wantServed(1, 2, 4, 3)

		r.knock("A", near)
		r.knock("B", near)
		r.alter(map[string]string{"max.connections": "9", "listener.name.b.max.connections": "1"})
		r.wantServed(1, 2, 4, 3, 5)
	}, "max.connections=2")
}

func TestAnAddressOverItsLimitIsTurnedAway(t *testing.T) {
	runDoor(t, func(r *doorRig) {
		first := r.knock("A", near)
		r.knock("B", near).wantClosed(true)
		r.knock("A", far)
		r.knock("A", far)
		r.knock("A", far).wantClosed(true)
		first.hangUp()
		r.knock("A", near)
		r.wantServed(1, 3, 4, 6)
		r.wantLogged("max.connections.per.ip allows", 2)
		r.wantLogged("gone.test", 1)
	}, "max.connections.per.ip=1", "max.connections.per.ip.overrides=far.test:2, gone.test:5")
}

func TestNewConnectionsAreSpacedOutAfterABurst(t *testing.T) {
	runDoor(t, func(r *doorRig) {
		began := time.Now()
		for i := range 60 {
			r.knock([]string{"A", "B"}[i%2], near).wantReplies(r.lastID)
		}
		r.knock("NODES", near).wantReplies(r.lastID)
		if took := time.Since(began); took < 14*time.Second || took > 15*time.Second {
			r.Errorf("60 connections took %v at 4 a second", took)
		}
	}, "max.connection.creation.rate=4")
}

func TestAnAddressOverItsRateIsHeldAndThenTurnedAway(t *testing.T) {
	runDoor(t, func(r *doorRig) {
		change, err := new(metadata.Image).Replay(metadata.Encode(slices.Values([]metadata.Record{
			metadata.QuotaRecord{Entity: quota.Entity{IP: quota.Default}, Limits: quota.Limits{quota.Connections: 2}},
			metadata.QuotaRecord{Entity: quota.Entity{IP: quota.Named("2001:db8:0:0:0:0:0:1")}, Limits: quota.Limits{quota.Connections: 3}},
		})))
		if err != nil {
			r.Fatal(err)
		}
		r.quotas = change.After.Quotas()
		for range 30 {
			r.knock("A", far).wantReplies(r.lastID)
		}
		for range 20 {
			r.knock("A", near).wantReplies(r.lastID)
		}
		r.knock("A", near).wantClosedAfter(time.Second / 2)
		time.Sleep(10 * time.Second)
		r.knock("A", near).wantReplies(r.lastID)
	})
}
