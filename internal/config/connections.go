package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	maxConnectionsKey = "max.connections"
	connectionRateKey = "max.connection.creation.rate"
	perHostKey        = "max.connections.per.ip"
	hostOverridesKey  = perHostKey + ".overrides"

	// NoConnectionLimit is the default of every limit on connections.
	NoConnectionLimit = math.MaxInt32
)

// ConnectionLimits bounds the connections that a node accepts.
type ConnectionLimits struct {
	Node      ConnectionLimit
	Listeners map[string]ListenerLimit

	PerHost   int
	Overrides map[string]int // by address or host name
}

// ConnectionLimit is how many may be open, and how many may be new each second.
type ConnectionLimit struct{ Open, Rate int }

// ListenerLimit is that of one listener.
type ListenerLimit struct {
	ConnectionLimit
	// Protected says that its connections do not count towards the node's limit, so
	// that clients of another listener cannot keep other nodes out.
	Protected bool
	// Controller says that it counts connections by address apart from the others.
	Controller bool
}

// ConnectionLimits returns those in force. After an error, it lacks the overrides at fault.
func (l *Live) ConnectionLimits() (*ConnectionLimits, error) {
	limit := func(s scope) ConnectionLimit {
		return ConnectionLimit{int(toInt(s.value(maxConnectionsKey))), int(toInt(s.value(connectionRateKey)))}
	}
	node := scope{live: l, prefixes: []string{""}}
	c := &ConnectionLimits{
		Node: limit(node), Listeners: map[string]ListenerLimit{},
		PerHost: int(toInt(node.value(perHostKey))), Overrides: map[string]int{},
	}
	var forClients int
	for _, listener := range l.Listeners {
		if !listener.Controller {
			forClients++
		}
	}
	for _, listener := range l.Listeners {
		protected := listener.Controller && forClients > 0 || listener.Name == l.InterBrokerListener && forClients > 1
		c.Listeners[listener.Name] = ListenerLimit{limit(l.scope(listener.Name)), protected, listener.Controller}
	}

	var errs []error
	for _, entry := range splitList(node.value(hostOverridesKey)) {
		cut := strings.LastIndexByte(entry, ':')
		host := strings.Trim(entry[:max(cut, 0)], " []")
		count, err := strconv.ParseUint(strings.TrimSpace(entry[cut+1:]), 10, 31)
		if err != nil || host == "" || strings.ContainsAny(host, " /*") {
			errs = append(errs, fmt.Errorf("%s: %s is not allowed: want HOST:COUNT, as in 10.0.0.7:200", hostOverridesKey, quote(entry)))
			continue
		}
		c.Overrides[host] = int(count)
	}
	if c.PerHost == 0 && len(c.Overrides)+len(errs) == 0 {
		errs = append(errs, fmt.Errorf("%s: 0 would let nobody in, unless %s names some hosts", perHostKey, hostOverridesKey))
	}
	return c, errors.Join(errs...)
}
