//go:build cluster

package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/process"
)

const (
	alertRules = "../../packaging/monitoring/alerts.yaml"
	dashboard  = "../../packaging/monitoring/dashboard.json"
)

// watched is a rig whose nodes serve their probes and metrics.
type watched struct {
	*rig
	addrs []string // of each node, and last of Prometheus
}

func startWatched(t *testing.T) watched {
	t.Helper()
	addrs, err := process.FreeAddrs(4)
	w := watched{addrs: addrs}
	w.rig = newRig(t, func(_ context.Context, config, data string) (*exec.Cmd, error) {
		i := slices.IndexFunc(w.Nodes, func(n *process.Broker) bool { return n.DataDir == data })
		return exec.Command(binary, "serve", "--config", config, "--set", "http.listen="+addrs[i]), nil
	}, 3, nil)
	w.must(err)
	w.startAll()
	w.startLoad()
	return w
}

func get(address, path string) (string, error) {
	resp, err := http.Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, resp.Status, body)
	}
	return string(body), errors.Join(err, resp.Body.Close())
}

func (w watched) startPrometheus() {
	dir := w.t.TempDir()
	rules, err := filepath.Abs(alertRules)
	w.must(err)
	w.must(os.WriteFile(dir+"/config", fmt.Appendf(nil, `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: odradek, static_configs: [{targets: [%q, %q, %q]}]}]}`, rules, w.addrs[0], w.addrs[1], w.addrs[2]), 0o600))
	server := process.NewChild("Prometheus", dir+"/log")
	w.must(server.Spawn(exec.Command("prometheus", "--config.file", dir+"/config", "--storage.tsdb.path", dir+"/data", "--web.listen-address", w.addrs[3])))
	w.t.Cleanup(server.Kill)
}

// query returns each series as the values of some of its labels, in order.
func (w watched) query(expr string, labels ...string) (series []string, _ error) {
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	body, err := get(w.addrs[3], "/api/v1/query?query="+url.QueryEscape(expr))
	if err == nil {
		err = json.Unmarshal([]byte(body), &answer)
	}
	for _, result := range answer.Data.Result {
		var values []string
		for _, label := range labels {
			values = append(values, result.Metric[label])
		}
		series = append(series, strings.TrimSpace(strings.Join(values, " ")))
	}
	slices.Sort(series)
	return series, err
}

func (w watched) awaitSeries(expr string, labels []string, want ...string) {
	w.t.Helper()
	w.await(expr, func(context.Context) error {
		got, err := w.query(expr, labels...)
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEachAlertFiresWhenItShouldAndHasItsRunbook(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "--lint-fatal", alertRules)
	promtool(t, "", "test", "rules", "testdata/alerts.yaml")
	rules, runbooks := read(t, alertRules), read(t, "../../docs/alerts.md")
	for _, rule := range strings.Split(rules, "- alert: ")[1:] {
		name := strings.Fields(rule)[0]
		if !strings.Contains(rule, "/docs/alerts.md#"+strings.ToLower(name)+"\n") || !strings.Contains(runbooks, "\n## "+name+"\n") {
			t.Errorf("%s has no runbook", name)
		}
	}
}

func TestPrometheusFillsTheDashboardAndAlertsOnADeadNode(t *testing.T) {
	t.Parallel()
	w := startWatched(t)
	w.startPrometheus()
	w.operate("group", "seek", "behind", "--topic", topic, "--to", "start", "--yes")
	// Its coordinator leads only some of the partitions.
	w.awaitSeries(`kafka_consumergroup_lag{consumergroup="behind"} > 0`, []string{"partition"}, "0", "1", "2", "3", "4", "5")
	w.wantDashboardFilled()
	for _, address := range w.addrs[:3] {
		text, err := get(address, "/metrics")
		w.must(err)
		// Prometheus keeps the suffix _sum for histograms, and kafka_exporter does not.
		promtool(t, regexp.MustCompile(`(kafka_consumergroup_\w+)_sum\b`).ReplaceAllString(text, "${1}_summed"), "check", "metrics")
	}
	const firing = `ALERTS{alertstate="firing"}`
	alert := []string{"alertname", "broker"}
	w.awaitSeries(firing, alert)

	dead := w.controller()
	dead.Kill()
	w.awaitSeries(`ALERTS{alertname=~".*(Unreachable|UnderReplicated)"}`, alert, "OdradekNodeUnreachable", "OdradekPartitionsUnderReplicated")
	w.awaitSeries(firing, alert, fmt.Sprint("OdradekBrokerDown ", dead.ID))
	w.start(dead)
	w.awaitSeries(firing, alert)
	w.judge()
}

func (w watched) wantDashboardFilled() {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	w.must(json.Unmarshal([]byte(read(w.t, dashboard)), &board))
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			expr := strings.NewReplacer("$job", "odradek", "$__rate_interval", "1m").Replace(target.Expr)
			mayLack := strings.Contains(expr, "errors") || strings.Contains(expr, "certificate") && w.lock == nil
			w.await(expr, func(context.Context) error {
				series, err := w.query(expr)
				if err == nil && len(series) == 0 && !mayLack {
					err = errors.New("it has no series")
				}
				return err
			})
		}
	}
}

func TestANodeIsReadyOnlyOnceItIsBackInEveryISR(t *testing.T) {
	t.Parallel()
	const rate = "follower.replication.throttled.rate"
	w := startWatched(t)
	late := w.Nodes[2]
	w.operate("topic", "create", "slow", "--set", "follower.replication.throttled.replicas=*")
	w.operate("cluster", "settings", "--set", rate+"=1")
	w.must(late.Stop())
	writer, err := kgo.NewClient(w.lock.as("admin", kgo.SeedBrokers(w.Addrs()[:2]...), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	w.must(err)
	defer writer.Close()
	for range 10 {
		w.must(writer.ProduceSync(w.ctx(), &kgo.Record{Topic: "slow", Value: make([]byte, 900_000)}).FirstErr())
	}

	w.start(late)
	if _, err := get(w.addrs[2], "/readyz"); err == nil || !strings.Contains(err.Error(), "replicas are out of sync") {
		t.Errorf("while it copies, /readyz gives %v", err)
	}
	w.operate("cluster", "settings", "--unset", rate)
	w.await("/readyz", func(context.Context) error {
		_, err := get(w.addrs[2], "/readyz")
		return err
	})
	seen, err := late.Metadata(w.ctx())
	w.must(err)
	w.must(w.checkWhole(seen, w.Nodes))
	w.judge()
}
