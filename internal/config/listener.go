package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Listener is one address on which the node accepts connections.
type Listener struct {
	Name     string // upper case
	Protocol Protocol

	// Host is "" for every interface. An IPv6 address has no brackets.
	// "localhost" stands for both loopback addresses, IPv4 and IPv6.
	Host string
	Port int // 0: any free port

	// AdvertisedHost and AdvertisedPort are what clients and other nodes are told to dial.
	AdvertisedHost string // "": this machine's host name
	AdvertisedPort int    // 0: the port that was bound

	// Controller marks a listener named in controller.listener.names, which
	// is not for clients and is not part of the broker's registration.
	Controller bool
}

// Protocol is a security protocol: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.
type Protocol string

// UsesTLS reports whether connections are encrypted.
func (p Protocol) UsesTLS() bool { return strings.HasSuffix(string(p), "SSL") }

// UsesSASL reports whether clients log in.
func (p Protocol) UsesSASL() bool { return strings.HasPrefix(string(p), "SASL") }

// An endpoint is one member of listeners or advertised.listeners.
type endpoint struct {
	name, host string
	port       int
}

func (e endpoint) String() string {
	return e.name + "://" + net.JoinHostPort(e.host, strconv.Itoa(e.port))
}

func formatEndpoints(endpoints []endpoint) string {
	members := make([]string, len(endpoints))
	for i, e := range endpoints {
		members[i] = e.String()
	}
	return strings.Join(members, ",")
}

// parseEndpoints parses a list of NAME://host:port, whose names must differ.
func parseEndpoints(list string) ([]endpoint, error) {
	var endpoints []endpoint
	for _, member := range splitList(list) {
		name, address, found := strings.Cut(member, "://")
		host, port, err := parseAddress(address)
		if !found || name == "" || strings.ContainsAny(name, "\"' ") {
			err = errors.New("want NAME://host:port, such as PLAINTEXT://localhost:9092")
		}
		if err != nil {
			return nil, fmt.Errorf("%s is not allowed: %w", quote(member), err)
		}
		name = strings.ToUpper(name)
		if named(endpoints, name) != nil {
			return nil, fmt.Errorf("two listeners are named %s: give each its own name", quote(name))
		}
		endpoints = append(endpoints, endpoint{name, host, port})
	}
	return endpoints, nil
}

// parseAddress parses host:port. The host may be empty and, as in Kafka, an
// IPv6 address may go without its brackets.
func parseAddress(address string) (host string, port int, err error) {
	if strings.Contains(address, "://") {
		return "", 0, errors.New("want only host:port, so drop the NAME:// before it")
	}
	colon := strings.LastIndexByte(address, ':')
	number, err := strconv.ParseUint(address[colon+1:], 10, 16)
	if colon < 0 || err != nil {
		return "", 0, errors.New("want host:port, with a port from 0 to 65535")
	}
	host = address[:colon]
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	const hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-._"
	if _, err := netip.ParseAddr(host); err != nil && strings.Trim(strings.ToLower(host), hostCharacters) != "" {
		return "", 0, errors.New("want a host name or an IP address before the port")
	}
	return host, int(number), nil
}

func named(endpoints []endpoint, name string) *endpoint {
	for i := range endpoints {
		if endpoints[i].name == name {
			return &endpoints[i]
		}
	}
	return nil
}

// clash reports whether two listeners would claim one port. As in Kafka, only an
// IPv4 address and an IPv6 address may share it.
func clash(a, b endpoint) bool {
	if a.port != b.port || a.port == 0 {
		return false
	}
	ipA, errA := netip.ParseAddr(a.host)
	ipB, errB := netip.ParseAddr(b.host)
	return errA != nil || errB != nil || ipA.Is4() == ipB.Is4()
}

// isWildcard reports whether host is 0.0.0.0 or ::, which no client can dial.
func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsUnspecified()
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// CheckListen returns an error unless address is fit for Sources.Listen.
func CheckListen(address string) error {
	if _, _, err := parseAddress(address); err != nil && address != "" {
		return fmt.Errorf("cannot listen on %s: %w", quote(address), err)
	}
	return nil
}
