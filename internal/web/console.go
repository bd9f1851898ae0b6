package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/tools/console"
)

func (s *Server) console() *console.Console {
	return console.New(console.Options{
		Entrance: s.entrance, Logger: quietlog.New(s.logger),
		HostBound: func(user string) bool {
			if user == "" {
				return s.node.RightsFollowHost("")
			}
			return s.node.RightsFollowHost(auth.User(user))
		},
	})
}

// consoleListener picks the one whose gate the console's users pass. Where any listener asks
// who a client is, it picks none that does not.
func (s *Server) consoleListener() (config.Listener, error) {
	// Brokers are sure to reach each other on the one between them, unlike on a published port.
	all := slices.DeleteFunc(slices.Clone(s.settings.Listeners), func(l config.Listener) bool { return l.Controller })
	if at := slices.IndexFunc(all, func(l config.Listener) bool { return l.Name == s.settings.InterBrokerListener }); at > 0 {
		all[0], all[at] = all[at], all[0]
	}
	chosen := slices.IndexFunc(all, func(l config.Listener) bool { return l.Name == s.settings.HTTP.ConsoleListener })
	for _, withCertificates := range []bool{false, true} {
		if chosen < 0 {
			chosen = slices.IndexFunc(all, func(l config.Listener) bool {
				return l.Protocol.UsesSASL() && s.node.Gate(l.Name).AsksForCertificates() == withCertificates
			})
		}
	}
	switch {
	case len(all) == 0:
		return config.Listener{}, errors.New("this node is only a controller; open the console of a broker")
	case chosen >= 0:
		return all[chosen], nil
	case slices.ContainsFunc(all, func(l config.Listener) bool { return s.node.Gate(l.Name).AsksForCertificates() }):
		return config.Listener{}, errors.New("this cluster knows its clients by their certificates, and the console cannot show yours; add a listener with SASL")
	}
	return all[0], nil
}

func (s *Server) entrance() (console.Entrance, error) {
	listener, err := s.consoleListener()
	if err != nil {
		return console.Entrance{}, err
	}
	advertised, bound, err := s.node.Addresses(listener.Name)
	if err != nil {
		return console.Entrance{}, err
	}
	gate := s.node.Gate(listener.Name)
	return console.Entrance{
		Server: advertised, Mechanisms: gate.Mechanisms(),
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			host := hostIn(address)
			if address == advertised { // which may be a port that only others can reach
				address = bound
			}
			if !listener.Protocol.UsesTLS() {
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			return (&tls.Dialer{Config: gate.GuestConfig(host)}).DialContext(ctx, network, address)
		},
	}, nil
}

func (s *Server) warnOfExposure(encrypted, withMetrics bool) {
	if withMetrics && s.settings.Authorization.Enabled {
		s.logger.Warn("anyone who can reach the console may read the metrics, which name all topics and groups: set http.metrics.listen")
	}
	switch listener, err := s.consoleListener(); {
	case err != nil:
	case !listener.Protocol.UsesSASL():
		s.logger.Warn("anyone who can reach the console may use it without logging in: bind http.listen to localhost, or see docs/console.md")
	case !encrypted:
		s.logger.Warn("passwords reach the console unencrypted: set http.tls.listener, or put a proxy with TLS before it")
	}
}
