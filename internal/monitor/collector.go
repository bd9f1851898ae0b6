package monitor

import (
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/odradek-mq/odradek/internal/metrics"
)

// maxLabelBytes is how much of a user's text a label holds. A topic's name fits.
const maxLabelBytes = 255

// Collector gives the metrics of the node whose parts it returns. After an error, that
// node has only those that say so.
type Collector func() (*Sources, error)

// Describe names none, which spares each series a check against its description.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	sources, err := c()
	s := scrape{Sources: sources, out: out}
	s.gauge("odradek_ready", "1 if /readyz succeeds.").set(truth(err == nil && sources.Ready() == nil))
	if err != nil {
		return
	}
	s.omitted = s.gauge("odradek_metrics_omitted", "How many have no metrics of their own, because of http.metrics.limit.", "kind")
	s.cluster()
	s.requests()
	s.certificates()
	if s.Settings.Roles.Broker {
		s.partitions()
		s.traffic()
		s.directories()
		s.transactions()
		s.groups(s.extents())
	}
}

// scrape is one collection.
type scrape struct {
	*Sources
	out     chan<- prometheus.Metric
	omitted family
}

// family is the series of one metric.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	out  chan<- prometheus.Metric
}

func (s *scrape) gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue, s.out}
}

func (s *scrape) counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue, s.out}
}

func (f family) set(value float64, labels ...string) {
	f.out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

func (f family) histogram(d metrics.Distribution, labels ...string) {
	var count uint64
	buckets := make(map[float64]uint64, len(metrics.Bounds))
	for i, n := range d.Buckets {
		if count += n; i < len(metrics.Bounds) {
			buckets[metrics.Bounds[i].Seconds()] = count
		}
	}
	f.out <- prometheus.MustNewConstHistogram(f.desc, count, d.Seconds, buckets, labels...)
}

// limited returns as many of the first items as may have metrics, and says how many that leaves out.
func limited[T any](s *scrape, kind string, items []T) []T {
	kept := min(len(items), s.Settings.HTTP.MetricsLimit)
	s.omitted.set(float64(len(items)-kept), kind)
	return items[:kept]
}

// label makes any text fit for one. Different texts stay different.
func label(text string) string {
	fit := strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "")
	if fit == text {
		return text
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // it cannot fail
	return fmt.Sprintf("%s...%x", fit, hash.Sum64())
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
