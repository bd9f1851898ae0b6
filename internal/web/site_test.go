package web_test

import (
	"cmp"
	"crypto/tls"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/odradek-mq/odradek/broker"
	"github.com/odradek-mq/odradek/test/process"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a node's HTTP as one visitor sees it.
type site struct {
	t       testing.TB
	node    *broker.Node
	url     string
	tls     *tls.Config
	headers map[string]string
}

func configWith(t testing.TB, settings map[string]string) broker.Config {
	all := map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "http.listen": "127.0.0.1:0",
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
	}
	maps.Copy(all, settings)
	return broker.Config{
		DataDir: t.TempDir(), Settings: all, Topics: []broker.Topic{{Name: "t", Partitions: 2}},
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

func start(t testing.TB, settings map[string]string) site {
	t.Helper()
	node, err := broker.Start(t.Context(), configWith(t, settings))
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return site{t: t, node: node, url: "http://" + node.HTTPAddr()}
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
}

func freeAddr(t testing.TB) string {
	addrs, err := process.FreeAddrs(1)
	must(t, err)
	return addrs[0]
}

func (s site) at(address string) site {
	s.url = "http://" + address
	return s
}

func (s site) with(headers map[string]string) site {
	s.headers = headers
	return s
}

// open takes a request as "METHOD PATH" or "METHOD PATH BODY".
func (s site) open(request string) (*http.Response, error) {
	parts := append(strings.SplitN(request, " ", 3), "")
	req, err := http.NewRequestWithContext(s.t.Context(), parts[0], s.url+parts[1], strings.NewReader(parts[2]))
	must(s.t, err)
	for name, value := range s.headers {
		req.Header.Set(name, value)
	}
	req.Host = s.headers["Host"]
	return (&http.Transport{TLSClientConfig: s.tls, DisableKeepAlives: true}).RoundTrip(req)
}

// ask gives the status 0 if there is no answer.
func (s site) ask(request string) (status int, body string) {
	resp, err := s.open(request)
	if err != nil {
		return 0, err.Error()
	}
	text, err := io.ReadAll(resp.Body)
	must(s.t, err, resp.Body.Close())
	return resp.StatusCode, string(text)
}

func (s site) want(request string, status int, parts ...string) string {
	s.t.Helper()
	got, body := s.ask(request)
	for _, part := range append(parts, "") {
		if got != status || !strings.Contains(body, part) {
			s.t.Fatalf("%.100s with %v: got %d, want %d and %q in:\n%s", request, s.headers, got, status, part, body)
		}
	}
	return body
}

func (s site) await(request string, status int, part string) {
	s.t.Helper()
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if got, body := s.ask(request); got == status && strings.Contains(body, part) {
			return
		}
	}
	s.want(request, status, part)
}

func (s site) client(opts ...kgo.Opt) (*kgo.Client, *kadm.Client) {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.node.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client, kadm.NewClient(client)
}
