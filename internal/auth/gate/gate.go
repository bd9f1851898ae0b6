// Package gate secures the connections of a node's listeners, those that it accepts
// and those that it makes: first TLS, then a login by SASL in Kafka's requests.
//
// It touches the sockets that it is given, and whatever packages certs and sasl read.
// A Set and its Gates are safe for concurrent use; a Session is one connection's.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"sync/atomic"
	"time"

	clientsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/certs"
	"github.com/odradek-mq/odradek/internal/auth/sasl"
	"github.com/odradek-mq/odradek/internal/config"
)

// Options are a node's surroundings.
type Options = sasl.Options

// Set has the Gate of each listener, by name. A plaintext listener has none.
type Set map[string]*Gate

// Gate secures one listener.
type Gate struct {
	opts   Options
	keeper *certs.Keeper // nil without TLS
	rules  atomic.Pointer[rules]
}

// rules is the part of a Gate that new settings replace. A login keeps those that it began with.
type rules struct {
	config.Gate
	server *sasl.Server         // nil if Gate.SASL is
	client clientsasl.Mechanism // nil if Gate.Login is
}

// Open reads the keys and credentials of all listeners. The caller closes the Set.
func Open(settings *config.Live, opts Options) (Set, error) {
	set := Set{}
	err := each(settings, func(s config.Gate) (err error) {
		g := &Gate{opts: opts}
		g.opts.Logger = opts.Logger.With("listener", s.Listener)
		if s.TLS != nil {
			if g.keeper, err = certs.Open(s.TLS, opts.Now, g.opts.Logger); err != nil {
				return err
			}
		}
		set[s.Listener] = g
		return g.adopt(s)
	})
	if err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

// each calls f for every listener that is secured, and whose settings are sound.
func each(settings *config.Live, f func(config.Gate) error) error {
	all, err := settings.Gates()
	for _, s := range all {
		if s.Protocol.UsesTLS() || s.Protocol.UsesSASL() {
			if failure := f(s); failure != nil {
				err = errors.Join(err, fmt.Errorf("listener %s: %w", s.Listener, failure))
			}
		}
	}
	return err
}

// Vet returns an error if Update would, or should not be given these settings.
func (set Set) Vet(settings *config.Live) error {
	return each(settings, func(s config.Gate) error {
		g := set[s.Listener]
		old := g.rules.Load()
		if !reflect.DeepEqual(s.TLS, old.TLS) {
			if err := g.keeper.Vet(s.TLS); err != nil {
				return err
			}
		}
		next, err := g.revise(old, s)
		if err == nil {
			next.retire(old)
		}
		return err
	})
}

// Update puts settings in force for the connections to come. What cannot take them
// stays as it was. Calls must not overlap.
func (set Set) Update(settings *config.Live) error {
	return each(settings, func(s config.Gate) (err error) {
		g := set[s.Listener]
		if s.TLS != nil {
			if err = g.keeper.Update(s.TLS); err != nil {
				s.TLS = g.rules.Load().TLS
			}
		}
		return errors.Join(err, g.adopt(s))
	})
}

// Close ends all work in the background.
func (set Set) Close() {
	for _, g := range set {
		if g.keeper != nil {
			g.keeper.Close()
		}
		g.rules.Load().retire(new(rules))
	}
}

func (g *Gate) adopt(settings config.Gate) error {
	old := g.rules.Load()
	if old == nil {
		old = new(rules)
	}
	next, err := g.revise(old, settings)
	if err == nil {
		g.rules.Store(next)
		old.retire(next)
	}
	return err
}

// revise returns rules that share with old whatever has the same settings.
func (g *Gate) revise(old *rules, settings config.Gate) (next *rules, err error) {
	next = &rules{Gate: settings}
	if reflect.DeepEqual(settings.Login, old.Login) {
		next.client = old.client
	} else if settings.Login != nil {
		if next.client, err = sasl.NewClient(settings.Login, g.opts); err != nil {
			return nil, err
		}
	}
	if reflect.DeepEqual(settings.SASL, old.SASL) {
		next.server = old.server
	} else {
		next.server, err = sasl.NewServer(settings.SASL, g.opts)
	}
	return next, err
}

// retire closes what r does not share with kept.
func (r *rules) retire(kept *rules) {
	if r != nil && r.server != nil && r.server != kept.server {
		r.server.Close()
	}
}

// Authenticates reports whether a client has to prove who it is. The nil Gate is open.
func (g *Gate) Authenticates() bool { return g != nil && g.rules.Load().Authenticates() }

// Timeout returns how long a new connection has to pass.
func (g *Gate) Timeout() time.Duration { return g.rules.Load().Timeout }

// WatchTLS returns a function that reports whether the settings of TLS have changed since.
func (g *Gate) WatchTLS() (changed func() bool) {
	before := g.rules.Load().TLS
	return func() bool { return !reflect.DeepEqual(before, g.rules.Load().TLS) }
}

// Accept holds the TLS handshake, if the listener has one. It returns the connection to
// go on with, and who the client is unless it has yet to log in.
func (g *Gate) Accept(ctx context.Context, socket net.Conn) (net.Conn, auth.Principal, error) {
	if g.keeper == nil {
		return socket, auth.Anonymous, nil
	}
	conn, who, err := g.keeper.Accept(ctx, socket)
	if err != nil {
		return nil, "", err
	}
	return conn, who, nil
}
