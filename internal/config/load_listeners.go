package config

import (
	"slices"
	"strings"
)

const (
	listenersKey   = "listeners"
	advertisedKey  = "advertised.listeners"
	protocolsKey   = "listener.security.protocol.map"
	controllersKey = "controller.listener.names"
	interBrokerKey = "inter.broker.listener.name"

	plaintext = "PLAINTEXT"
)

// loadListeners sets Listeners, or records why it cannot. listen is Sources.Listen.
func (ld *loader) loadListeners(listen string) {
	if ld.unsound(listenersKey, advertisedKey, protocolsKey, controllersKey) {
		return
	}
	before := len(ld.faults)
	controllers := splitList(strings.ToUpper(ld.value(controllersKey)))
	bound, advertised := ld.endpoints(listenersKey), ld.endpoints(advertisedKey)
	protocols := ld.protocols(controllers)
	if len(ld.faults) > before {
		return
	}

	if !ld.isSet(listenersKey) && len(advertised) > 0 && ld.source(advertisedKey) == "KAFKA_ADVERTISED_LISTENERS" {
		// The official image listens on every interface at the advertised ports.
		bound = slices.Clone(advertised)
		for i := range bound {
			bound[i].host = ""
		}
		ld.set(listenersKey, formatEndpoints(bound), ld.source(advertisedKey))
	}
	first := slices.IndexFunc(bound, func(e endpoint) bool { return !slices.Contains(controllers, e.name) })
	if first < 0 {
		ld.fail(listenersKey, "has no listener for clients: add one that is not in %s", controllersKey)
		return
	}
	if listen != "" {
		ld.moveListener(bound, first, advertised, listen)
	}

	for i, e := range bound {
		if j := slices.IndexFunc(bound[:i], func(other endpoint) bool { return clash(e, other) }); j >= 0 {
			ld.fail(listenersKey, "%s and %s both use port %d: give each its own", bound[j].name, e.name, e.port)
		}
		ld.addListener(e, named(advertised, e.name), protocols[e.name], slices.Contains(controllers, e.name))
	}
	for _, e := range advertised {
		if named(bound, e.name) == nil && !slices.Contains(controllers, e.name) {
			ld.fail(advertisedKey, "%s is not in %s (%s): add it there or remove it here", quote(e.name), listenersKey, ld.source(listenersKey))
		}
	}
	ld.checkInterBroker()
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
		if member != "" && !brokerKey("security.inter.broker.protocol").allows(protocol) {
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

// addListener adds the listener bound at e. public is its advertised address, or nil.
func (ld *loader) addListener(e endpoint, public *endpoint, protocol string, controller bool) {
	switch protocol {
	case plaintext:
	case "":
		ld.fail(listenersKey, "%s has no protocol: add %s:PLAINTEXT to %s", quote(e.name), e.name, protocolsKey)
	default:
		ld.fail(listenersKey, "cannot be honoured: %s uses %s, and %s; only PLAINTEXT listeners work", e.name, protocol, refuseSecurity.reason())
	}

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
		Name: e.name, Protocol: protocol, Host: e.host, Port: e.port,
		AdvertisedHost: public.host, AdvertisedPort: public.port, Controller: controller,
	})
}

// checkInterBroker holds the setting to Kafka's rules although a lone node has
// no use for it, so that a file which works here still works in a cluster.
func (ld *loader) checkInterBroker() {
	if !ld.isSet(interBrokerKey) {
		return
	}
	name := strings.ToUpper(ld.value(interBrokerKey))
	if ld.isSet("security.inter.broker.protocol") {
		ld.fail(interBrokerKey, "security.inter.broker.protocol is set too: keep one of them")
	} else if !slices.ContainsFunc(ld.Listeners, func(l Listener) bool { return l.Name == name && !l.Controller }) {
		ld.fail(interBrokerKey, "%s is not allowed: want a name from %s that is not in %s", quote(name), listenersKey, controllersKey)
	}
}
