package web_test

import (
	"context"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/odradek-mq/odradek/broker"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/web"
)

func TestANodeIsAliveAtOnceAndReadyWhileItServes(t *testing.T) {
	t.Parallel()
	seed, address := freeAddr(t), freeAddr(t)
	cfg := configWith(t, map[string]string{"http.listen": address})
	cfg.Join = []string{seed}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		if node, err := broker.Start(ctx, cfg); err == nil {
			<-ctx.Done()
			_ = node.Close()
		}
	})

	waiting := site{t: t}.at(address)
	waiting.await("GET /healthz", 200, "ok")
	waiting.want("GET /readyz", 503, "waiting for its cluster")
	waiting.want("GET /metrics", 200, "\nodradek_ready 0\n")
	waiting.want("GET /", 200, "<title>Odradek")
	waiting.want("GET /api/topics", 503, "waiting for its cluster")

	voter := start(t, map[string]string{"listeners": "PLAINTEXT://" + seed})
	waiting.await("GET /readyz", 200, "ok")
	waiting.want("GET /metrics", 200, "\nodradek_ready 1\n", "\nodradek_controller 0\n")

	// What it knows of itself is then out of date, and what it cannot learn is not passed off as less.
	_, admin := voter.client()
	_, err := admin.CreateTopic(t.Context(), 2, 1, nil, "spread")
	must(t, err)
	waiting.await("GET /api/topic?name=spread", 200, `"leader":2`)
	must(t, voter.node.Close())
	waiting.await("GET /readyz", 503, "no controller")
	waiting.want("GET /api/topic?name=spread", 200, `"end_offset":null`, `"end_offset":0`)
}

func TestTheAddressForMetricsHasNoConsoleAndNoProfiles(t *testing.T) {
	t.Parallel()
	address := freeAddr(t)
	s := start(t, map[string]string{"http.metrics.listen": address, "http.pprof": "true"})
	apart := s.at(address).with(map[string]string{"Host": "any.example"})
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		s.want("GET "+path, 200)
		apart.want("GET "+path, 200)
	}
	for _, path := range []string{"/", "/api/topics", "/debug/pprof/heap"} {
		s.want("GET "+path, 200)
		apart.want("GET "+path, 404)
	}
	s.want("GET /debug/pprof/goroutine?debug=1", 200, "goroutine profile")
	s.want("GET /debug/pprof/profile?seconds=601", 400, "from 1 to 600")
	start(t, nil).want("GET /debug/pprof/heap", 404, "http.pprof=true")
}

func TestAHeapProfileCollectsGarbageFirstIfAsked(t *testing.T) {
	t.Parallel()
	s := start(t, map[string]string{"http.pprof": "true"})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s.want("GET /debug/pprof/heap?gc=1", 200)
	if runtime.ReadMemStats(&after); after.NumForcedGC == before.NumForcedGC {
		t.Error("there was no collection")
	}
}

func TestATakenPortStopsTheStartUnlessItIsTheDefault(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	for _, key := range []string{"http.listen", "http.metrics.listen"} {
		_, err := broker.Start(t.Context(), configWith(t, map[string]string{key: taken.Addr().String()}))
		if err == nil || !strings.Contains(err.Error(), key+": ") {
			t.Errorf("%s: got %v", key, err)
		}
	}

	var log strings.Builder
	server, err := web.Start(nil, &config.Broker{HTTP: config.HTTP{Listen: taken.Addr().String()}}, slog.New(slog.NewTextHandler(&log, nil)))
	must(t, err)
	if server.Close(); server.Addr != "" || !strings.Contains(log.String(), "WARN") {
		t.Errorf("it is at %q, and has logged %q", server.Addr, &log)
	}
	if off := start(t, map[string]string{"http.listen": "off"}); off.node.HTTPAddr() != "" {
		t.Errorf("off listens at %s", off.node.HTTPAddr())
	}
}

func TestOtherSitesCannotUseTheBrowser(t *testing.T) {
	t.Parallel()
	s := start(t, map[string]string{"http.hosts": "Kafka.Example"})
	const create = `POST /api/topics {"name":"theirs"}`
	for _, headers := range []map[string]string{
		{"Host": "rebound.example:9680"},
		{"Host": "rebound.example", "Origin": "http://rebound.example"},
		{"Host": "localhost.example"},
		{"Origin": "http://other.example"},
		{"Origin": "http://127.0.0.1:1"},
		{"Origin": "null"},
		{"Sec-Fetch-Site": "cross-site"},
		{"Sec-Fetch-Site": "same-site"},
	} {
		for _, request := range []string{create, "GET /api/topics", "GET /metrics"} {
			s.with(headers).want(request, 403)
		}
		s.with(headers).want("GET /healthz", 200)
	}
	s.want("GET /api/topic?name=theirs", 404)
	for _, headers := range []map[string]string{
		{"Host": "localhost:1"},
		{"Host": "[::1]:1"},
		{"Origin": s.url, "Sec-Fetch-Site": "same-origin"},
		{"Host": "kafka.example", "Origin": "https://kafka.example"},
	} {
		s.with(headers).want("GET /api/topics", 200)
	}
	s.with(map[string]string{"Sec-Fetch-Site": "cross-site"}).want("GET /", 200)
}
