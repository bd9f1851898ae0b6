package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/odradek-mq/odradek/internal/monitor"
	"github.com/odradek-mq/odradek/internal/quietlog"
)

const (
	// maxScrapes is how many may run at once. One that waits for a disk that hangs keeps its place.
	maxScrapes    = 4
	scrapeTimeout = 30 * time.Second
)

func (s *Server) probes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		sources, err := s.node.Sources()
		if err == nil {
			err = sources.Ready()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// scrapes is made at the first, so that a start does not pay for it.
func (s *Server) scrapes() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor.Collector(s.node.Sources), collectors.NewGoCollector(), collectors.NewBuildInfoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(quietlog.New(s.logger).Handler(), slog.LevelWarn),
		MaxRequestsInFlight: maxScrapes,
	})
	return http.TimeoutHandler(handler, scrapeTimeout, "the metrics took too long; a disk may hang\n")
}
