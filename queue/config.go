package queue

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Config is what consumers and producers have in common. Only Brokers is required.
//
// Brokers, ClientID, TLS and SASL are taken from the environment if they are not set.
type Config struct {
	// Brokers are some of the cluster's addresses, as host:port. $KAFKA_BROKERS has them
	// apart by commas.
	Brokers []string
	// ClientID names the client in the brokers' logs and quotas. $KAFKA_CLIENT_ID.
	ClientID string
	// TLS, unless it is nil, encrypts the connections. $KAFKA_TLS=true turns it on, as does
	// any of $KAFKA_TLS_CA_CERT_PATH, $KAFKA_TLS_CERT_PATH with $KAFKA_TLS_KEY_PATH,
	// $KAFKA_TLS_SERVER_NAME and $KAFKA_TLS_INSECURE=true.
	TLS *tls.Config
	// SASL, unless it is nil, logs in. $KAFKA_USERNAME and $KAFKA_PASSWORD do so by
	// $KAFKA_SASL_MECHANISM: PLAIN, the default, SCRAM-SHA-256 or SCRAM-SHA-512.
	SASL sasl.Mechanism
	// IgnoreEnvironment leaves what is not set unset.
	IgnoreEnvironment bool
	// Options go to franz-go, and win over the fields. One that would break a promise of
	// this package is refused.
	Options []kgo.Opt

	// Namespace, with a "-", comes before the name of every topic on the broker. No
	// Record has it.
	Namespace string
	// Forward names the headers that pass from a context to the records that are produced
	// with it, unless they have their own. The trace context always does.
	Forward []string

	// OnError is told of each failure that no call returns, after it is logged. It may be
	// called from several goroutines at once, and must not block, as Close does.
	OnError func(error)
	// Logger is slog's default if it is nil.
	Logger *slog.Logger
	// The providers are OpenTelemetry's global ones if they are nil.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Propagator is W3C's trace context and baggage if it is nil.
	Propagator propagation.TextMapPropagator
	// TopicLogFields and TopicAttributes return what to add to the log lines, and to the
	// metrics and spans, of a topic. Their answers are remembered.
	TopicLogFields  func(topic string) []slog.Attr
	TopicAttributes func(topic string) []attribute.KeyValue
}

// complete fills in the environment and the defaults.
func (c *Config) complete(f *faults) {
	if !c.IgnoreEnvironment {
		c.readEnvironment(f)
	}
	f.addIf(len(c.Brokers) == 0, "Brokers is empty: set it, or $KAFKA_BROKERS")
	f.addIf(slices.Contains(c.Brokers, ""), "Brokers has an empty address")
	f.addIf(slices.Contains(c.Options, nil), "Options has a nil option")
	f.addIf(c.Namespace != "" && !topicName.MatchString(c.Namespace), "Namespace %q %s", c.Namespace, topicNameRule)

	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	if c.Propagator == nil {
		c.Propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}
}

// connection returns the options that every client of the configuration begins with.
func (c *Config) connection() []kgo.Opt {
	opts := []kgo.Opt{kgo.SeedBrokers(c.Brokers...), kgo.WithLogger(clientLogger{c.Logger})}
	if c.ClientID != "" {
		opts = append(opts, kgo.ClientID(c.ClientID))
	}
	if c.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(c.TLS))
	}
	if c.SASL != nil {
		opts = append(opts, kgo.SASL(c.SASL))
	}
	return opts
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

const topicNameRule = "is not 1 to 249 letters, digits, dots, dashes and underscores"

func (c *Config) prefix() string {
	if c.Namespace == "" {
		return ""
	}
	return c.Namespace + "-"
}

// qualify returns a topic's name on the broker.
func (c *Config) qualify(topic string) string { return c.prefix() + topic }

// unqualify is the inverse of qualify.
func (c *Config) unqualify(topic string) string { return strings.TrimPrefix(topic, c.prefix()) }

func (c *Config) isTopic(topic string) bool {
	return topic != "" && topicName.MatchString(c.qualify(topic))
}
