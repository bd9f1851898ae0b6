package queue

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const (
	scope = "github.com/odradek-mq/odradek/queue"
	// maxTopics bounds those whose telemetry is remembered.
	maxTopics = 10_000
)

// telemetry is the logs, metrics and traces of a consumer or a producer. Names follow
// OpenTelemetry's conventions for messaging, where those have any.
type telemetry struct {
	config     *Config
	logger     *slog.Logger
	attributes []attribute.KeyValue
	tracer     trace.Tracer
	meter      metric.Meter

	consumed, sent, failures, losses, errors metric.Int64Counter
	duration, delay                          metric.Float64Histogram
	lag, buffered                            metric.Int64ObservableGauge

	mu     sync.Mutex
	topics map[string]*topicTelemetry
}

// newTelemetry takes no group for a producer.
func newTelemetry(config *Config, group string) (*telemetry, error) {
	t := &telemetry{
		config: config, logger: config.Logger, topics: make(map[string]*topicTelemetry),
		attributes: []attribute.KeyValue{attribute.String("messaging.system", "kafka")},
		tracer:     config.TracerProvider.Tracer(scope), meter: config.MeterProvider.Meter(scope),
	}
	if group != "" {
		t.logger, t.attributes = t.logger.With("group", group), append(t.attributes, attribute.String("messaging.consumer.group.name", group))
	}
	if namespace := config.Namespace; namespace != "" {
		t.logger, t.attributes = t.logger.With("namespace", namespace), append(t.attributes, attribute.String("queue.namespace", namespace))
	}
	return t, t.makeInstruments()
}

func (t *telemetry) makeInstruments() (errs error) {
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := t.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		h, err := t.meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600))
		errs = errors.Join(errs, err)
		return h
	}
	gauge := func(name, unit, description string) metric.Int64ObservableGauge {
		g, err := t.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return g
	}
	t.consumed = counter("messaging.client.consumed.messages", "{message}", "Records that are resolved")
	t.sent = counter("messaging.client.sent.messages", "{message}", "Records that were sent to a broker")
	t.failures = counter("queue.failures", "{message}", "Failures of records in a handler, by what came of them")
	t.losses = counter("queue.lost", "{offset}", "Offsets whose records are lost")
	t.errors = counter("queue.errors", "{error}", "Errors that were reported")
	t.duration = seconds("messaging.process.duration", "Time of one call of a handler")
	t.delay = seconds("queue.delay", "Age of the first of some records when their handling begins")
	t.lag = gauge("queue.lag", "{offset}", "Offsets between a partition's mark and its end at the last fetch")
	t.buffered = gauge("queue.buffered", "By", "Memory of a partition's records that wait for a handler or a commit")
	return errs
}

// report tells of a failure that no call returns. topic may be nil.
func (t *telemetry) report(topic *topicTelemetry, message string, err error) {
	logger, attributes := t.logger, t.attributes
	if topic != nil {
		logger, attributes = topic.logger, topic.attributes
	}
	logger.Error(message, "error", err)
	t.errors.Add(context.Background(), 1, metric.WithAttributes(slices.Concat(attributes, errorType(err))...))
	if t.config.OnError != nil {
		t.config.OnError(err)
	}
}

// observe has the gauges follow some lanes, until it is told to stop.
func (t *telemetry) observe(lanes func() []*lane) (stop func()) {
	registration, err := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, l := range lanes() {
			l.mu.Lock()
			lag, size := max(l.latest-max(l.mark.Offset, 0), 0), l.size
			l.mu.Unlock()
			of := metric.WithAttributes(append(slices.Clip(l.topic.attributes), partitionAttribute(l.id.index))...)
			o.ObserveInt64(t.lag, lag, of)
			o.ObserveInt64(t.buffered, size, of)
		}
		return nil
	}, t.lag, t.buffered)
	if err != nil {
		t.logger.Warn("the gauges cannot be observed", "error", err)
		return func() {}
	}
	return func() { _ = registration.Unregister() } // nothing is left to observe either way
}

func partitionAttribute(index int32) attribute.KeyValue {
	return attribute.String("messaging.destination.partition.id", strconv.Itoa(int(index)))
}

// polled makes the span of a poll that has records. It reports whether anything traces,
// which OpenTelemetry shows only by the spans that it returns.
func (t *telemetry) polled(fetches kgo.Fetches) (traced bool) {
	count := fetches.NumRecords()
	if count == 0 {
		return false
	}
	_, span := t.tracer.Start(context.Background(), "poll", trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	if span.IsRecording() {
		span.SetAttributes(append(slices.Clip(t.attributes), attribute.Int("messaging.batch.message_count", count))...)
	}
	return span.SpanContext().IsValid()
}

// extract returns ctx with the trace that a record carries.
func (t *telemetry) extract(ctx context.Context, r *kgo.Record) context.Context {
	return t.config.Propagator.Extract(ctx, (*carrier)(&r.Headers))
}
