package queue_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/odradek-mq/odradek/queue"
)

func TestATraceGoesFromAProducerThroughAHandlerToItsOutput(t *testing.T) {
	r, spans := onOdradek(t, 1), tracetest.NewSpanRecorder()
	r.create("out", 1)
	config := queue.Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))}
	r.must(r.producer(queue.ProducerConfig{Config: config}).Produce(t.Context(), queue.Record{Topic: "in", Value: []byte("x")}))
	failed := false
	c := r.start(queue.ConsumerConfig{Config: config, Delivery: queue.ExactlyOnce, Handler: func(ctx context.Context, record queue.Record) error {
		if !failed {
			failed = true
			return errBoom
		}
		return copyOut(ctx, record)
	}})
	r.awaitOutput("x")
	c.stop()

	ended := slices.DeleteFunc(spans.Ended(), func(s sdktrace.ReadOnlySpan) bool { return s.Name() == "poll" })
	if len(ended) != 3 || ended[0].Name() != "send in" || ended[1].Status().Code != codes.Error || ended[2].Name() != "process in" ||
		ended[2].Parent().SpanID() != ended[0].SpanContext().SpanID() {
		t.Fatalf("the spans are %v", tracetest.SpanStubsFromReadOnlySpans(ended))
	}
	output := r.read("out")[0]
	want := fmt.Sprintf("00-%s-%s-01", ended[0].SpanContext().TraceID(), ended[2].SpanContext().SpanID())
	if len(output.Headers) != 1 || headersOf(output)["traceparent"] != want {
		t.Errorf("the output has %s, want %s", output.Headers, want)
	}
}

// readings returns each series as its name and some of its attributes, with its value.
func readings(t *testing.T, reader sdkmetric.Reader) (lines []string) {
	var all metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &all); err != nil {
		t.Fatal(err)
	}
	for _, m := range all.ScopeMetrics[0].Metrics {
		add := func(attributes attribute.Set, value any) {
			shown, _ := attributes.Filter(func(kv attribute.KeyValue) bool {
				return slices.Contains([]attribute.Key{"team", "queue.outcome", "error.type", "messaging.destination.name"}, kv.Key)
			})
			lines = append(lines, fmt.Sprint(m.Name, " ", shown.Encoded(attribute.DefaultEncoder()), " ", value))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, point.Value)
			}
		case metricdata.Gauge[int64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, point.Value)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, point.Count)
			}
		}
	}
	return lines
}

type logLines struct{ journal[string] }

func (l *logLines) Write(p []byte) (int, error) {
	l.add(string(p))
	return len(p), nil
}

func TestMetricsAndLogLinesHaveTheirTopicsFields(t *testing.T) {
	r, reader, logged := onOdradek(t, 1), sdkmetric.NewManualReader(), new(logLines)
	r.fill(0, 5)
	r.start(queue.ConsumerConfig{
		Handler: failAt(3, errBoom), OnFailure: queue.Skip, Retry: queue.Retry{Attempts: 2},
		Config: queue.Config{
			MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), Logger: slog.New(slog.NewTextHandler(logged, nil)),
			TopicAttributes: func(topic string) []attribute.KeyValue {
				return []attribute.KeyValue{attribute.String("team", topic+"s")}
			},
			TopicLogFields: func(topic string) []slog.Attr { return []slog.Attr{slog.String("team", topic+"s")} },
		},
	})
	const topic = "messaging.destination.name=in,"
	for _, want := range []string{
		"messaging.client.consumed.messages " + topic + "team=ins 5",
		"messaging.process.duration " + topic + "team=ins 4",
		"messaging.process.duration error.type=_OTHER," + topic + "team=ins 2",
		"queue.failures " + topic + "queue.outcome=retry,team=ins 1",
		"queue.failures " + topic + "queue.outcome=skip,team=ins 1",
		"queue.errors error.type=_OTHER," + topic + "team=ins 1",
		"queue.lag " + topic + "team=ins 0", "queue.buffered " + topic + "team=ins 0",
	} {
		r.awaitCommit(0, 5)
		r.eventually("there is "+want, func() bool { return slices.Contains(readings(t, reader), want) })
	}
	if text := strings.Join(logged.all(), ""); !strings.Contains(text, `level=ERROR msg="skipping a record that has failed" group=`+r.group+" namespace="+r.namespace+" topic=in team=ins") {
		t.Errorf("the log has:\n%s", text)
	}
}
