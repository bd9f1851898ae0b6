package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/server"
)

// portAttempts bounds the search for a port that is free on both loopbacks.
const portAttempts = 20

// listeners is what a node has bound.
type listeners struct {
	sockets []server.Listener
	// clients and controllers have the address that each listener advertises.
	clients, controllers []metadata.Endpoint
	// peers is the one among them at which other members reach the node.
	peers metadata.Endpoint
	// anyPort says that the system chose its port.
	anyPort bool
}

func (n *Node) listen(ctx context.Context) (*listeners, error) {
	settings, all := n.opts.Settings, new(listeners)
	for _, l := range settings.Listeners {
		bound, err := bind(ctx, n.opts.Listen, l.Host, l.Port)
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("listener %s: %w: stop the program that has the port, or listen on another", l.Name, err)
		} else if err != nil {
			return nil, fmt.Errorf("listener %s: %w", l.Name, err)
		}
		for _, socket := range bound {
			all.sockets = append(all.sockets, server.Listener{Socket: socket, Name: l.Name, Gate: n.gates[l.Name]})
			// For a start that fails before the server takes the socket over.
			n.onStop(infallible(func() { _ = socket.Close() }))
		}
		endpoint, err := advertise(l, portOf(bound[0]))
		if err != nil {
			return nil, err
		}
		if l.Name == settings.ControllerListener || l.Name == settings.InterBrokerListener && all.peers.Listener == "" {
			all.peers, all.anyPort = endpoint, l.Port == 0 && l.AdvertisedPort == 0
		}
		if l.Controller {
			all.controllers = append(all.controllers, endpoint)
		} else {
			all.clients = append(all.clients, endpoint)
		}
	}
	// As in Kafka, a static voter is where the list says, whatever it advertises.
	if address, ok := settings.Quorum.Voters[settings.NodeID]; ok && !all.anyPort {
		host, port, _ := net.SplitHostPort(address) // the settings were checked
		number, _ := strconv.Atoi(port)
		all.peers.Host, all.peers.Port = host, int32(number)
	}
	return all, nil
}

// endpoints returns those for clients first.
func (all *listeners) endpoints() []metadata.Endpoint {
	return slices.Concat(all.clients, all.controllers)
}

// bind returns the sockets of one listener. Clients resolve "localhost" to either
// loopback address, and some try only the first, so it takes the port on both.
func bind(ctx context.Context, listen ListenFunc, host string, port int) ([]net.Listener, error) {
	if !strings.EqualFold(host, "localhost") {
		socket, err := listen(ctx, "tcp", hostPort(host, port))
		if err != nil {
			return nil, err
		}
		return []net.Listener{socket}, nil
	}
	for attempt := 1; ; attempt++ {
		v4, err := listen(ctx, "tcp", hostPort("127.0.0.1", port))
		if err != nil {
			return nil, err
		}
		v6, err := listen(ctx, "tcp", hostPort("::1", portOf(v4)))
		if err == nil {
			return []net.Listener{v4, v6}, nil
		}
		if lacksIPv6(err) {
			return []net.Listener{v4}, nil
		}
		_ = v4.Close()
		if port != 0 || !errors.Is(err, syscall.EADDRINUSE) || attempt == portAttempts {
			return nil, err
		}
	}
}

func lacksIPv6(err error) bool {
	return errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.EPROTONOSUPPORT)
}

func advertise(l config.Listener, boundPort int) (metadata.Endpoint, error) {
	host := l.AdvertisedHost
	if host == "" {
		var err error
		if host, err = os.Hostname(); err != nil {
			return metadata.Endpoint{}, fmt.Errorf("listener %s has no host to advertise: %w: set advertised.listeners", l.Name, err)
		}
	}
	port := cmp.Or(l.AdvertisedPort, boundPort)
	return metadata.Endpoint{Listener: l.Name, Host: host, Port: int32(port), Protocol: string(l.Protocol)}, nil
}

func (all *listeners) log(logger *slog.Logger) {
	for _, endpoint := range all.endpoints() {
		var bound []string
		exposed := false
		for _, s := range all.sockets {
			if s.Name == endpoint.Listener {
				bound = append(bound, s.Socket.Addr().String())
				exposed = exposed || !s.Socket.Addr().(*net.TCPAddr).IP.IsLoopback() && !s.Gate.Authenticates()
			}
		}
		logger.Info("listening", "listener", endpoint.Listener, "on", strings.Join(bound, ","), "advertised", endpoint.Address())
		if exposed {
			logger.Warn("anyone who can reach this listener may use it without authenticating: bind it to localhost, or see docs/security.md",
				"listener", endpoint.Listener)
		}
	}
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func portOf(socket net.Listener) int { return socket.Addr().(*net.TCPAddr).Port }
