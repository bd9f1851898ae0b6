package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Gate is how the connections of one listener are secured, whether the node accepts
// them or makes them.
type Gate struct {
	Listener string
	Protocol Protocol

	TLS  *TLS  // nil unless the protocol has it
	SASL *SASL // nil unless the protocol has it and the node binds the listener
	// Login is what the node shows to others. It is nil unless the protocol has SASL,
	// nodes dial the listener, and this one has credentials.
	Login *Login

	Timeout      time.Duration // for TLS and the first login together
	FailureDelay time.Duration
	MaxFrame     int                      // until a login is complete
	MaxSession   map[string]time.Duration // by mechanism; 0 or less for no limit
}

// Authenticates reports whether a client has to prove who it is.
func (g *Gate) Authenticates() bool {
	return g.Protocol.UsesSASL() || g.TLS != nil && g.TLS.RequiresCertificate()
}

// Gates returns a Gate for each listener that the node binds or dials. After an
// error, it lacks those at fault.
func (l *Live) Gates() ([]Gate, error) {
	var gates []Gate
	var errs []error
	add := func(listener string, protocol Protocol, binds bool) {
		if gate, err := l.gate(listener, protocol, binds); err != nil {
			errs = append(errs, fmt.Errorf("listener %s: %w", listener, err))
		} else {
			gates = append(gates, gate)
		}
	}
	for _, listener := range l.Listeners {
		add(listener.Name, listener.Protocol, true)
	}
	if l.ControllerListener != "" && !l.Roles.Controller {
		add(l.ControllerListener, l.ControllerProtocol, false)
	}
	return gates, errors.Join(errs...)
}

func (l *Live) gate(listener string, protocol Protocol, binds bool) (g Gate, err error) {
	g = Gate{Listener: listener, Protocol: protocol}
	if protocol == plaintext {
		return g, nil
	}
	s, dials := l.scope(listener), l.IsForNodes(listener)
	g.Timeout = toDuration(s.value("connection.authentication.timeout.ms"))
	g.FailureDelay = toDuration(s.value("connection.failed.authentication.delay.ms"))
	g.MaxFrame = int(toInt(s.value("sasl.server.max.receive.size")))
	if protocol.UsesTLS() {
		if g.TLS, err = s.tls(protocol, binds); err != nil {
			return g, err
		}
	}
	if protocol.UsesSASL() && dials {
		if g.Login, err = s.login(); err != nil {
			return g, err
		}
	}
	if protocol.UsesSASL() && binds {
		if g.SASL, err = s.sasl(g.Login); err != nil {
			return g, err
		}
		g.MaxSession = map[string]time.Duration{}
		for _, name := range g.SASL.Mechanisms {
			g.MaxSession[name] = toDuration(s.mechanism(name).value("connections.max.reauth.ms"))
		}
	}
	return g, nil
}

// IsForNodes reports whether nodes dial each other at a listener.
func (b *Broker) IsForNodes(listener string) bool {
	return listener == b.InterBrokerListener || listener == b.ControllerListener
}

// QuorumListener names the one listener that carries the quorum's streams, or is empty
// if the listener between brokers does too. That may be only while neither is secured,
// or one of them would be a way around the other.
func (b *Broker) QuorumListener() string {
	secured := func(l Listener) bool { return l.Name == b.InterBrokerListener && l.Protocol != plaintext }
	if b.ControllerProtocol == plaintext && !slices.ContainsFunc(b.Listeners, secured) {
		return ""
	}
	return b.ControllerListener
}

// checkGates comes after loadListeners.
func (ld *loader) checkGates() {
	if len(ld.faults) > 0 {
		return // a setting that was dropped would be reported again, as missing
	}
	gates, err := ld.Live(Dynamic{}).Gates()
	if err != nil {
		ld.faults = append(ld.faults, err)
		return
	}
	const noLogin = "the node has no credentials for logging in to others at %s: set sasl.admin.password, or a username and password in that listener's sasl.jaas.config"
	for _, g := range gates {
		switch {
		case !g.Protocol.UsesSASL() || !ld.IsForNodes(g.Listener) || g.Login != nil:
		case ld.Quorum.Joined || len(ld.Quorum.Seeds) > 1 || !ld.Roles.Controller:
			ld.fail(listenersKey, noLogin, g.Listener)
		default:
			ld.warn(listenersKey, "a cluster cannot grow from this node, since "+noLogin, g.Listener)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ld.static)) {
		if k := listenerKey(name); k != nil && k.is(scoped) {
			listener, _, _ := strings.Cut(name[len(listenerPrefix):], ".")
			i := slices.IndexFunc(gates, func(g Gate) bool { return strings.EqualFold(g.Listener, listener) })
			if i < 0 {
				ld.warn(name, "setting has no effect: this node has no listener of that name")
			} else if !gates[i].uses(k.name) {
				ld.warn(name, "setting has no effect: the protocol of %s is %s", gates[i].Listener, gates[i].Protocol)
			}
		} else if k := brokerKey(name); k != nil && k.is(scoped) && !slices.ContainsFunc(gates, func(g Gate) bool { return g.uses(name) }) {
			ld.warn(name, "setting has no effect: no listener's protocol has a use for it; see %s", protocolsKey)
		}
	}
}

// uses reports whether a scoped setting means anything under the gate's protocol.
func (g *Gate) uses(name string) bool {
	switch {
	case strings.HasPrefix(name, "ssl."):
		return g.Protocol.UsesTLS()
	case strings.HasPrefix(name, "sasl."), name == "connections.max.reauth.ms":
		return g.Protocol.UsesSASL()
	case strings.HasPrefix(name, "connection."):
		return g.Protocol != plaintext
	}
	return true
}
