//go:build ecosystem

package ecosystem

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

// workerSettings is a format for the bootstrap servers, the group and the address of the REST API.
const workerSettings = `
bootstrap.servers=%s
group.id=%s
listeners=http://%s
exactly.once.source.support=enabled
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
consumer.isolation.level=read_committed

# These only shorten the time that a new worker takes to start and to replace a dead one.
plugin.discovery=service_load
offset.flush.interval.ms=500
session.timeout.ms=6000
heartbeat.interval.ms=1000
scheduled.rebalance.max.delay.ms=0
consumer.session.timeout.ms=6000
consumer.heartbeat.interval.ms=1000
`

func TestConnectCopiesFileExactlyThroughKills(t *testing.T) {
	connect := build(t, "connect", kafka.Java())
	// The lines have no key, so only a single partition keeps their order.
	r := newRig(t, 1)
	addrs, err := process.FreeAddrs(1)
	r.must(err)
	w := worker{rig: r, api: addrs[0], source: filepath.Join(r.dir, "source.txt"), sink: filepath.Join(r.dir, "sink.txt")}
	settings := filepath.Join(r.dir, "worker.properties")
	r.must(os.WriteFile(settings, fmt.Appendf(nil, workerSettings, r.servers(), group, w.api), 0o644))
	r.command = func() *exec.Cmd { return connect.command("org.apache.kafka.connect.cli.ConnectDistributed", settings) }
	w.feedLines()
	r.startApplication()
	w.createConnectors()
	r.awaitProgress("the start")
	w.awaitSink()

	// A new worker has nothing but what it finds in the brokers: connectors, tasks and offsets.
	r.killApplication()
	r.killBrokers()
	r.killApplication()
	r.judge()
	w.judgeSink()
}

// A worker copies lines from the file source to the output topic, and from there to the file sink.
type worker struct {
	*rig
	api, source, sink string
}

func (w worker) feedLines() {
	w.t.Helper()
	file, err := os.Create(w.source)
	w.must(err)
	w.t.Cleanup(func() { file.Close() })
	w.feed(func(_ context.Context, n int) (result, error) {
		line := fmt.Sprint("line-", n)
		_, err := fmt.Fprintln(file, line)
		return result{value: line}, err
	})
}

func (w worker) createConnectors() {
	w.t.Helper()
	w.createConnector("source", map[string]string{
		"connector.class":      "FileStreamSource",
		"file":                 w.source,
		"topic":                outputTopic,
		"exactly.once.support": "required",
		"transaction.boundary": "interval",
	})
	// With its offset, a line that the sink repeats can be told from one that was aborted and written again.
	w.createConnector("sink", map[string]string{
		"connector.class":                "FileStreamSink",
		"file":                           w.sink,
		"topics":                         outputTopic,
		"transforms":                     "wrap,number",
		"transforms.wrap.type":           "org.apache.kafka.connect.transforms.HoistField$Value",
		"transforms.wrap.field":          "line",
		"transforms.number.type":         "org.apache.kafka.connect.transforms.InsertField$Value",
		"transforms.number.offset.field": "offset",
	})
}

// createConnector asks until the worker agrees, which it does not while it starts or rebalances.
func (w worker) createConnector(name string, settings map[string]string) {
	w.t.Helper()
	body, err := json.Marshal(settings)
	w.must(err)
	w.await("the connector "+name, func(ctx context.Context) error {
		url := fmt.Sprintf("http://%s/connectors/%s/config", w.api, name)
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(body))
		w.must(err)
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusCreated || resp.StatusCode == http.StatusOK {
			return nil
		}
		reason, _ := io.ReadAll(resp.Body) // the status alone will do
		return fmt.Errorf("%s: %s", resp.Status, reason)
	})
}

// awaitSink waits until the sink has caught up with the output so far. It returns the
// lines that it should have written, and those that it has.
func (w worker) awaitSink() (want, got []string) {
	w.t.Helper()
	for _, record := range w.output.committed() {
		want = append(want, fmt.Sprintf("Struct{line=%s,offset=%d}", record.Value, record.Offset))
	}
	last := want[len(want)-1]
	w.await("the sink", func(context.Context) error {
		text, err := os.ReadFile(w.sink)
		if err == nil && !bytes.Contains(text, []byte(last)) {
			err = fmt.Errorf("its file lacks %s", last)
		}
		got = strings.Fields(string(text))
		return err
	})
	return want, got
}

// judgeSink requires every committed record in the sink's file, in order, and no other. Connect's
// sinks deliver at least once, so it may repeat records from its last committed offset.
func (w worker) judgeSink() {
	w.t.Helper()
	want, lines := w.awaitSink()
	var got []string
	seen := map[string]bool{}
	for _, line := range lines {
		if !seen[line] {
			got, seen[line] = append(got, line), true
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("the sink's file, without repeats, is not the committed output (-want +got):\n%.4000s", diff)
	}
}
