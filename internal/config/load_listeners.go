package config

import (
	"cmp"
	"slices"
	"strings"
)

const (
	listenersKey     = "listeners"
	advertisedKey    = "advertised.listeners"
	protocolsKey     = "listener.security.protocol.map"
	controllersKey   = "controller.listener.names"
	interBrokerKey   = "inter.broker.listener.name"
	interProtocolKey = "security.inter.broker.protocol"

	plaintext = "PLAINTEXT"
)

// loadListeners sets Listeners, or records why it cannot. listen is Sources.Listen.
func (ld *loader) loadListeners(listen string) {
	if ld.unsound(rolesKey, listenersKey, advertisedKey, protocolsKey, controllersKey) {
		return
	}
	before := len(ld.faults)
	controllers := splitList(strings.ToUpper(ld.value(controllersKey)))
	bound, advertised := ld.endpoints(listenersKey), ld.endpoints(advertisedKey)
	protocols := ld.protocols(controllers)
	if len(ld.faults) > before {
		return
	}

	if ld.Roles.Broker && !ld.isSet(listenersKey) && len(advertised) > 0 && ld.source(advertisedKey) == "KAFKA_ADVERTISED_LISTENERS" {
		// The official image listens on every interface at the advertised ports.
		bound = slices.Clone(advertised)
		for i := range bound {
			bound[i].host = ""
		}
		ld.set(listenersKey, formatEndpoints(bound), ld.source(advertisedKey))
	}
	if ld.checkRolesInListeners(bound, controllers, protocols); len(ld.faults) > before {
		return
	}
	if listen != "" {
		forClients := slices.IndexFunc(bound, func(e endpoint) bool { return !slices.Contains(controllers, e.name) })
		ld.moveListener(bound, max(forClients, 0), advertised, listen)
	}
	if len(controllers) > 0 {
		ld.ControllerListener, ld.ControllerProtocol = controllers[0], Protocol(protocols[controllers[0]])
	}

	for i, e := range bound {
		if j := slices.IndexFunc(bound[:i], func(other endpoint) bool { return clash(e, other) }); j >= 0 {
			ld.fail(listenersKey, "%s and %s both use port %d: give each its own", bound[j].name, e.name, e.port)
		}
		public := cmp.Or(named(advertised, e.name), ld.voterEndpoint(e))
		ld.addListener(e, public, protocols[e.name], slices.Contains(controllers, e.name))
	}
	// A node that is only a controller may share its file with brokers.
	for _, e := range advertised {
		if ld.Roles.Broker && named(bound, e.name) == nil && !slices.Contains(controllers, e.name) {
			ld.fail(advertisedKey, "%s is not in %s (%s): add it there or remove it here", quote(e.name), listenersKey, ld.source(listenersKey))
		}
	}
	ld.loadInterBroker(controllers)
}

// checkRolesInListeners checks that the node binds a listener of each kind that
// its roles need, and none of another kind.
func (ld *loader) checkRolesInListeners(bound []endpoint, controllers []string, protocols map[string]string) {
	forClients := slices.IndexFunc(bound, func(e endpoint) bool { return !slices.Contains(controllers, e.name) })
	switch {
	case ld.Roles.Broker && forClients < 0:
		ld.fail(listenersKey, "has no listener for clients: add one that is not in %s", controllersKey)
		return
	case !ld.Roles.Broker && forClients >= 0:
		ld.fail(listenersKey, "%s is for clients, but the node is only a controller: remove it, or name it in %s",
			quote(bound[forClients].name), controllersKey)
		return
	case len(bound) == 0:
		ld.fail(listenersKey, "is empty: want a listener that is named in %s", controllersKey)
		return
	}
	for _, name := range controllers {
		switch binds := named(bound, name) != nil; {
		case ld.Roles.Controller && !binds:
			ld.fail(controllersKey, "%s is not in %s (%s): add it there or remove it here", quote(name), listenersKey, ld.source(listenersKey))
		case !ld.Roles.Controller && binds:
			ld.fail(listenersKey, "%s is for controllers, but the node is only a broker: remove it, or add controller to %s", quote(name), rolesKey)
		case !ld.Roles.Controller:
			ld.checkProtocol(controllersKey, name, protocols[name])
		}
	}
}

// voterEndpoint returns this node's address among the static voters if that is
// the only word on how to reach e, the quorum's listener; else nil.
func (ld *loader) voterEndpoint(e endpoint) *endpoint {
	address, votes := ld.Quorum.Voters[ld.NodeID]
	if !votes || e.name != ld.ControllerListener || e.host != "" && !isWildcard(e.host) {
		return nil
	}
	host, port, _ := parseAddress(address)
	return &endpoint{e.name, host, port}
}

func (ld *loader) endpoints(name string) []endpoint {
	endpoints, err := parseEndpoints(ld.value(name))
	if err != nil {
		ld.fail(name, "%v", err)
	}
	return endpoints
}

// protocols returns the security protocol for each listener name.
func (ld *loader) protocols(controllers []string) map[string]string {
	protocols := map[string]string{}
	if !ld.isSet(protocolsKey) {
		for _, name := range controllers {
			protocols[name] = plaintext
		}
	}
	for _, member := range splitList(ld.value(protocolsKey)) {
		name, protocol, _ := strings.Cut(strings.ToUpper(member), ":")
		protocol = strings.TrimSpace(protocol)
		if member != "" && !brokerKey(interProtocolKey).allows(protocol) {
			ld.fail(protocolsKey, "%s is not allowed: want NAME:PROTOCOL, with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", quote(member))
		}
		protocols[strings.TrimSpace(name)] = protocol
	}
	return protocols
}

// moveListener applies --listen to bound[i], and keeps the settings that
// DescribeConfigs shows in step.
func (ld *loader) moveListener(bound []endpoint, i int, advertised []endpoint, listen string) {
	host, port, err := parseAddress(listen)
	if err != nil {
		ld.sources[listenersKey] = "--listen"
		ld.fail(listenersKey, "%s is not allowed: %v", quote(listen), err)
		return
	}
	// An advertised port that differs is a forwarded one, which stays.
	if public := named(advertised, bound[i].name); public != nil && public.port == bound[i].port {
		public.port = port
		ld.static[advertisedKey] = formatEndpoints(advertised)
	}
	bound[i].host, bound[i].port = host, port
	ld.set(listenersKey, formatEndpoints(bound), "--listen")
}

// checkProtocol checks the protocol of a listener that the setting key names.
func (ld *loader) checkProtocol(key, listener, protocol string) {
	if protocol == "" {
		ld.fail(key, "%s has no protocol: add %s:PLAINTEXT to %s", quote(listener), listener, protocolsKey)
	}
}

// addListener adds the listener bound at e. public is its advertised address, or nil.
func (ld *loader) addListener(e endpoint, public *endpoint, protocol string, controller bool) {
	ld.checkProtocol(listenersKey, e.name, protocol)
	switch {
	case public == nil && isWildcard(e.host):
		public = &endpoint{port: e.port}
	case public == nil:
		public = &e
	case isWildcard(public.host):
		ld.fail(advertisedKey, "clients cannot dial %s: want a name or an address at which they reach this node", quote(public.host))
	case !ld.isSet(listenersKey) && !isLoopback(public.host):
		ld.warn(advertisedKey, "only this machine can connect, because %s is not set and defaults to loopback", listenersKey)
	}
	ld.Listeners = append(ld.Listeners, Listener{
		Name: e.name, Protocol: Protocol(protocol), Host: e.host, Port: e.port,
		AdvertisedHost: public.host, AdvertisedPort: public.port, Controller: controller,
	})
}

// loadInterBroker sets InterBrokerListener, once Listeners is known.
func (ld *loader) loadInterBroker(controllers []string) {
	var forClients []string
	for _, l := range ld.Listeners {
		if !l.Controller {
			forClients = append(forClients, l.Name)
		}
	}
	name, given := strings.ToUpper(ld.value(interBrokerKey)), ld.isSet(interBrokerKey)
	switch {
	case given && ld.isSet(interProtocolKey):
		ld.fail(interBrokerKey, "security.inter.broker.protocol is set too: keep one of them")
	case given && (slices.Contains(controllers, name) || ld.Roles.Broker && !slices.Contains(forClients, name)):
		ld.fail(interBrokerKey, "%s is not allowed: want a name from %s that is not in %s", quote(name), listenersKey, controllersKey)
	case !ld.Roles.Broker:
	case given:
		ld.InterBrokerListener = name
	case slices.Contains(forClients, ld.value(interProtocolKey)):
		ld.InterBrokerListener = ld.value(interProtocolKey)
	case ld.isSet(interProtocolKey):
		ld.fail(interProtocolKey, "no listener for clients is named %s: add one to %s, or set %s instead", ld.value(interProtocolKey), listenersKey, interBrokerKey)
	default:
		ld.InterBrokerListener = forClients[0]
	}
}
