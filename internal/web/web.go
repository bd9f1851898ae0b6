// Package web serves a node's HTTP: the probes, the metrics, the profiles and the console.
//
// It listens on the addresses in the settings, from before the node recovers its logs until it
// has stopped. It asks the node how it is, and hands the console nothing of it but an address.
// Handlers run concurrently, and change nothing in a Server. Close is called once.
package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/node"
	"github.com/odradek-mq/odradek/internal/quietlog"
)

const (
	maxConnections = 256
	maxHeaderBytes = 64 << 10
	// A client has this long to send a request, and may be silent between requests for idleTimeout.
	readTimeout = 30 * time.Second
	idleTimeout = 2 * time.Minute
)

// Server is a node's HTTP.
type Server struct {
	// Addr is where the console is, as host:port, or empty.
	Addr string

	settings *config.Broker
	node     *node.Node
	logger   *slog.Logger
	closers  []func()
	serving  sync.WaitGroup
}

// Start takes a node that has only begun to start.
func Start(n *node.Node, settings *config.Broker, logger *slog.Logger) (*Server, error) {
	s := &Server{settings: settings, node: n, logger: logger}
	scrapes := sync.OnceValue(s.scrapes)
	metrics := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scrapes().ServeHTTP(w, r) })
	if err := cmp.Or(s.serveMetrics(metrics), s.serveAll(metrics)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) serveMetrics(metrics http.Handler) error {
	if s.settings.HTTP.MetricsListen == "" {
		return nil
	}
	socket, err := net.Listen("tcp", s.settings.HTTP.MetricsListen)
	if err != nil {
		return fmt.Errorf("http.metrics.listen: %w", err)
	}
	mux := s.probes()
	mux.Handle("GET /metrics", metrics)
	s.serve(socket, nil, mux)
	s.logger.Info("serving probes and metrics", "url", "http://"+socket.Addr().String()+"/metrics")
	return nil
}

func (s *Server) serveAll(metrics http.Handler) error {
	settings := s.settings.HTTP
	if settings.Listen == "" {
		return nil
	}
	socket, err := net.Listen("tcp", settings.Listen)
	if err != nil && settings.ListenSet {
		return fmt.Errorf("http.listen: %w: stop the program that has the port, or give another, or off", err)
	} else if err != nil {
		s.logger.Warn("going on without the console and its probes and metrics: set http.listen to another address, or to off", "reason", err)
		return nil
	}
	guarded := http.NewServeMux()
	// Metrics name every topic and group, whatever the ACLs say.
	withMetrics := settings.MetricsListen == "" || !s.settings.Authorization.Enabled
	if !withMetrics {
		metrics = absent("on a cluster with ACLs, the metrics are only at http.metrics.listen")
	}
	guarded.Handle("GET /metrics", metrics)
	guarded.Handle("/debug/pprof/", profiles(settings.Profiles))
	console := s.console()
	s.closers = append(s.closers, console.Close)
	guarded.Handle("/", console)
	mux := s.probes()
	mux.Handle("/", sameSite(s.ownNames(), guarded))

	scheme, secured := "http", (*tls.Config)(nil)
	if settings.TLSListener != "" {
		scheme, secured = "https", s.node.Gate(settings.TLSListener).WebConfig()
	}
	s.Addr = socket.Addr().String()
	s.serve(socket, secured, mux)
	s.logger.Info("serving the console", "url", scheme+"://"+s.Addr)
	if at, _ := netip.ParseAddrPort(s.Addr); !at.Addr().IsLoopback() {
		s.warnOfExposure(secured != nil, withMetrics)
	}
	return nil
}

func (s *Server) serve(socket net.Listener, secured *tls.Config, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(quietlog.New(s.logger).Handler(), slog.LevelWarn),
	}
	if socket = netutil.LimitListener(socket, maxConnections); secured != nil {
		socket = tls.NewListener(socket, secured)
	}
	s.closers = append(s.closers, func() { _ = server.Close() })
	s.serving.Go(func() {
		if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("HTTP is no longer served", "on", socket.Addr().String(), "error", err)
		}
	})
}

func absent(reason string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, reason, http.StatusNotFound) })
}

// Close ends every connection.
func (s *Server) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
	s.serving.Wait()
}
