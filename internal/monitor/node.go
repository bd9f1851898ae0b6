package monitor

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/metrics"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func (s *scrape) requests() {
	times, failures := s.Requests.Totals()
	took := s.gauge("odradek_request_duration_seconds", "From the reading of a request until its reply is ready, with any wait for records, replicas or a group.", "api")
	for api, d := range times {
		took.histogram(d, private.NameForKey(api))
	}
	// Two codes that have no name would be one series.
	named := map[[2]string]uint64{}
	for f, n := range failures {
		named[[2]string{private.NameForKey(f.API), kerr.TypedErrorForCode(f.Code).Message}] += n
	}
	errors := s.counter("odradek_request_errors_total", "Replies with an error, by the first that each has.", "api", "error")
	for labels, n := range named {
		errors.set(float64(n), labels[:]...)
	}

	open := map[string]int{}
	for _, conn := range s.Clients() {
		open[conn.Listener]++
	}
	connections := s.gauge("odradek_connections", "Open connections of clients.", "listener")
	for _, l := range s.Settings.Listeners {
		connections.set(float64(open[l.Name]), label(l.Name))
	}
}

func (s *scrape) traffic() {
	type counted struct {
		topic string
		metrics.Traffic
	}
	var all []counted
	image := s.Member.Image()
	for topic, traffic := range s.Traffic.All() {
		if image.Topic(topic) == nil {
			s.Traffic.Forget(topic) // a request was under way when it was deleted
		} else {
			all = append(all, counted{topic, traffic})
		}
	}
	slices.SortFunc(all, func(a, b counted) int {
		return cmp.Or(cmp.Compare(b.BytesIn+b.BytesOut, a.BytesIn+a.BytesOut), strings.Compare(a.topic, b.topic))
	})
	in := s.counter("odradek_topic_written_bytes_total", "Bytes of the batches that producers have written here.", "topic")
	records := s.counter("odradek_topic_written_records_total", "Records that producers have written here.", "topic")
	out := s.counter("odradek_topic_read_bytes_total", "Bytes of the batches that consumers have been sent from here.", "topic")
	for _, t := range limited(s, "topic_traffic", all) {
		in.set(float64(t.BytesIn), t.topic)
		records.set(float64(t.RecordsIn), t.topic)
		out.set(float64(t.BytesOut), t.topic)
	}
}

func (s *scrape) directories() {
	online := s.gauge("odradek_dir_online", "1 unless the log directory has failed.", "dir")
	full := s.gauge("odradek_dir_full", "1 if the log directory refuses records for lack of room.", "dir")
	total := s.gauge("odradek_dir_size_bytes", "The size of the log directory's volume.", "dir")
	free := s.gauge("odradek_dir_free_bytes", "What is left of that for the broker.", "dir")
	syncs := s.gauge("odradek_dir_sync_duration_seconds", "How long the syncs of its files take.", "dir")
	sizes := map[string]int64{}
	for _, dir := range s.Replicas.LogDirs() {
		path := label(dir.Path)
		online.set(truth(dir.Err == nil), path)
		syncs.histogram(dir.Syncs, path)
		if dir.Err == nil {
			full.set(truth(dir.Full), path)
			total.set(float64(dir.Space.Total), path)
			free.set(float64(dir.Space.Usable), path)
		}
		for _, l := range dir.Logs {
			sizes[l.ID.Topic] += l.Size
		}
	}
	stored := s.gauge("odradek_topic_stored_bytes", "The size of a topic's replicas here.", "topic")
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), strings.Compare(a, b)) })
	for _, topic := range limited(s, "topic_sizes", largest) {
		stored.set(float64(sizes[topic]), label(topic))
	}
}

func (s *scrape) certificates() {
	expiry := s.gauge("odradek_certificate_expiry_timestamp_seconds", "When the first of the certificates that a listener shows runs out.", "listener")
	for name, gate := range s.Gates {
		if end, ok := gate.Expiry(); ok {
			expiry.set(float64(end.Unix()), label(name))
		}
	}
}

// transactions also looks at the partitions, where one may hang that no coordinator knows of.
func (s *scrape) transactions() {
	now := time.Now()
	open, oldest := s.Transactions.Open()
	oldest = min(oldest, now.UnixMilli())
	for _, t := range s.Replicas.OpenTransactions() {
		oldest = min(oldest, t.AppendedMs)
	}
	s.gauge("odradek_open_transactions", "Transactions that this node coordinates and that have not ended.").set(float64(open))
	s.gauge("odradek_oldest_open_transaction_seconds", "The age of the oldest of those, or the longest silence of one in a partition that it leads.").
		set(float64(now.UnixMilli()-oldest) / 1000)
}
