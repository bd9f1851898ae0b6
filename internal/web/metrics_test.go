package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
)

func (s site) commit(admin *kadm.Client, group, topic string, offsets ...int64) {
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	must(s.t, admin.CommitAllOffsets(s.t.Context(), group, all))
}

func (s site) wantMetrics(lines ...string) string {
	s.t.Helper()
	for i, line := range lines {
		lines[i] = "\n" + line + "\n"
	}
	return s.want("GET /metrics", 200, lines...)
}

func TestMetricsCountWhatClientsDoAndEachIsInTheManual(t *testing.T) {
	t.Parallel()
	keys, id := filepath.Join(t.TempDir(), "node.pem"), mint.New("authority").Issue("node", "127.0.0.1")
	must(t, id.WriteFile(keys))
	s := start(t, map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0", "ssl.keystore.type": "PEM", "ssl.keystore.location": keys})
	client, admin := s.client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ConsumeTopics("t"))
	const batchBytes = 61 + 8
	for range 5 {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("v")}).FirstErr())
		must(t, client.PollFetches(t.Context()).Err())
	}
	s.commit(admin, "nobody here", "t", 2, 0)
	_, _ = admin.DeleteTopic(t.Context(), "absent")
	open, _ := s.client(kgo.TransactionalID("open"), kgo.AllowAutoTopicCreation())
	must(t, open.BeginTransaction(), open.ProduceSync(t.Context(), &kgo.Record{Topic: "other"}).FirstErr())

	text := s.wantMetrics(
		fmt.Sprint(`odradek_topic_written_bytes_total{topic="t"} `, 5*batchBytes), fmt.Sprint(`odradek_topic_read_bytes_total{topic="t"} `, 5*batchBytes),
		`odradek_topic_written_records_total{topic="t"} 5`, `odradek_request_duration_seconds_count{api="Produce"} 6`,
		`odradek_request_errors_total{api="DeleteTopics",error="UNKNOWN_TOPIC_OR_PARTITION"} 1`,
		`kafka_topic_partition_current_offset{partition="0",topic="t"} 5`, `kafka_consumergroup_members{consumergroup="nobody here"} 0`,
		`kafka_consumergroup_lag{consumergroup="nobody here",partition="0",topic="t"} 3`, `kafka_consumergroup_lag_sum{consumergroup="nobody here",topic="t"} 3`,
		`odradek_open_transactions 1`, `odradek_controller 1`, `kafka_brokers 1`,
		fmt.Sprint(`odradek_certificate_expiry_timestamp_seconds{listener="SSL"} `, float64(id.Certificate.Leaf.NotAfter.Unix())),
	)
	for _, zero := range []string{`odradek_oldest_open_transaction_seconds 0\n`, `odradek_dir_sync_duration_seconds_count\S* 0\n`, `odradek_dir_free_bytes\S* 0\n`} {
		if regexp.MustCompile(zero).MatchString(text) {
			t.Errorf("there is %s", zero)
		}
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)
	if served, listed := namesIn(text), namesIn(string(manual)); !slices.Equal(served, listed) {
		t.Errorf("it serves\n%v\nand the manual lists\n%v", served, listed)
	}

	_, err = admin.DeleteTopic(t.Context(), "t")
	must(t, err)
	if text := s.wantMetrics(); strings.Contains(text, `topic="t"`) {
		t.Errorf("a deleted topic is left in:\n%s", text)
	}
}

func namesIn(text string) (names []string) {
	for _, match := range regexp.MustCompile("(?:# TYPE |`)((?:odradek|kafka)_\\w+)").FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestSeriesAreLimitedAndTheWorstLagIsKept(t *testing.T) {
	t.Parallel()
	s := start(t, map[string]string{"http.metrics.limit": "2"})
	client, admin := s.client()
	for range 9 {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
	}
	for i := range 5 {
		s.commit(admin, fmt.Sprint("g", i), "t", int64(5-i))
	}
	text := s.wantMetrics(
		`kafka_consumergroup_lag{consumergroup="g4",partition="0",topic="t"} 8`, `kafka_consumergroup_lag{consumergroup="g3",partition="0",topic="t"} 7`,
		`odradek_metrics_omitted{kind="group_partitions"} 3`, `odradek_metrics_omitted{kind="groups"} 3`, `odradek_metrics_omitted{kind="partitions"} 1`,
	)
	if n := strings.Count(text, "\nkafka_consumergroup_lag{"); n != 2 {
		t.Errorf("there are %d series of lag", n)
	}
}

func TestAnyGroupsNameStaysOneLabel(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	_, admin := s.client()
	long := strings.Repeat("é", 5000)
	groups := []string{"a\"} 1\nodradek_ready{a=\"", long + "1", long + "2"}
	for _, group := range groups {
		s.commit(admin, group, "t", 0)
	}
	text := s.wantMetrics(`kafka_consumergroup_members{consumergroup="a\"} 1\nodradek_ready{a=\""} 0`)
	if n := strings.Count(text, "\nkafka_consumergroup_members{"); n != len(groups) || strings.Contains(text, long) {
		t.Errorf("%d groups, or a label with no limit, in:\n%s", n, text)
	}
}

// BenchmarkScrape has 10,000 partitions, and a group with an offset in each.
func BenchmarkScrape(b *testing.B) {
	for _, topics := range []int{10, 10_000} {
		b.Run(fmt.Sprint(topics, " topics"), func(b *testing.B) {
			s, each := start(b, nil), 10_000/topics
			_, admin := s.client()
			var names []string
			var offsets kadm.Offsets
			for i := range topics {
				names = append(names, fmt.Sprint("topic-", i))
				for p := range each {
					offsets.AddOffset(names[i], int32(p), 0, -1)
				}
			}
			created, err := admin.CreateTopics(b.Context(), int32(each), 1, nil, names...)
			must(b, err, created.Error(), admin.CommitAllOffsets(b.Context(), "g", offsets))
			var text string
			for b.Loop() {
				text = s.wantMetrics()
			}
			b.ReportMetric(float64(strings.Count(text, "\n")), "lines")
		})
	}
}
