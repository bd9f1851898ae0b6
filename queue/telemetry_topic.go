package queue

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// topicTelemetry is the telemetry of one topic.
type topicTelemetry struct {
	all        *telemetry
	name       string // without the namespace
	logger     *slog.Logger
	attributes []attribute.KeyValue
	plain      metric.MeasurementOption // the attributes and no more
}

func (t *telemetry) topic(name string) *topicTelemetry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.topics[name]; known != nil {
		return known
	}
	fields := []slog.Attr{slog.String("topic", name)}
	attributes := append(slices.Clone(t.attributes), attribute.String("messaging.destination.name", name))
	if more := t.config.TopicLogFields; more != nil {
		fields = append(fields, more(name)...)
	}
	if more := t.config.TopicAttributes; more != nil {
		attributes = append(attributes, more(name)...)
	}
	if len(t.topics) == maxTopics {
		clear(t.topics)
	}
	t.topics[name] = &topicTelemetry{
		all: t, name: name, logger: slog.New(t.logger.Handler().WithAttrs(fields)),
		attributes: attributes, plain: metric.WithAttributes(attributes...),
	}
	return t.topics[name]
}

func (t *topicTelemetry) with(more ...attribute.KeyValue) metric.MeasurementOption {
	if len(more) == 0 {
		return t.plain
	}
	return metric.WithAttributes(slices.Concat(t.attributes, more)...)
}

// errorType names the kind of an error, from a short list.
func errorType(err error) []attribute.KeyValue {
	if err == nil {
		return nil
	}
	kind := "_OTHER"
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		kind = code.Message
	} else if isAny(err, context.DeadlineExceeded, ErrTimeout) {
		kind = "timeout"
	}
	return []attribute.KeyValue{attribute.String("error.type", kind)}
}

func (t *topicTelemetry) consumed(records int) {
	t.all.consumed.Add(context.Background(), int64(records), t.plain)
}

func (t *topicTelemetry) sent(err error) {
	t.all.sent.Add(context.Background(), 1, t.with(errorType(err)...))
}

func (t *topicTelemetry) failed(outcome string, records int) {
	t.all.failures.Add(context.Background(), int64(records), t.with(attribute.String("queue.outcome", outcome)))
}

func (t *topicTelemetry) lost(loss *LossError) {
	t.all.losses.Add(context.Background(), loss.To-loss.From, t.plain)
}

func (t *topicTelemetry) began(written time.Time) {
	t.all.delay.Record(context.Background(), max(time.Since(written), 0).Seconds(), t.plain)
}

func (t *topicTelemetry) timesHandlers() bool { return t.all.duration.Enabled(context.Background()) }

func (t *topicTelemetry) processed(took time.Duration, err error) {
	t.all.duration.Record(context.Background(), took.Seconds(), t.with(errorType(err)...))
}

// startProcessing begins the span of one call of a handler. That of a batch is linked to
// the traces of its records, and that of a record goes on with the one that ctx has of it.
func (t *topicTelemetry) startProcessing(ctx context.Context, records []*kgo.Record, batch bool) (context.Context, func(error)) {
	first := records[0]
	opts := []trace.SpanStartOption{
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(t.attributes...),
		trace.WithAttributes(partitionAttribute(first.Partition), attribute.Int64("messaging.kafka.offset", first.Offset)),
	}
	if batch {
		opts = append(opts, trace.WithAttributes(attribute.Int("messaging.batch.message_count", len(records))))
		for _, r := range records {
			if link := trace.LinkFromContext(t.all.extract(context.Background(), r)); link.SpanContext.IsValid() {
				opts = append(opts, trace.WithLinks(link))
			}
		}
	}
	// The span that Run was called in would otherwise be the parent of all.
	if !trace.SpanContextFromContext(ctx).IsRemote() {
		opts = append(opts, trace.WithNewRoot())
	}
	return t.start(ctx, "process ", opts...)
}

func (t *topicTelemetry) startSending(ctx context.Context) (context.Context, func(error)) {
	return t.start(ctx, "send ", trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(t.attributes...))
}

func (t *topicTelemetry) start(ctx context.Context, operation string, opts ...trace.SpanStartOption) (context.Context, func(error)) {
	ctx, span := t.all.tracer.Start(ctx, operation+t.name, opts...)
	return ctx, func(err error) {
		if err != nil {
			span.SetAttributes(errorType(err)...)
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}
