package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// overrides parses space-separated key=value pairs.
func overrides(pairs string) map[string]string {
	m := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		m[name] = value
	}
	return m
}

func TestATopicHasKafkasDefaults(t *testing.T) {
	expect(t, "topic", withSet(t).Live(Dynamic{}).Topic(nil), &Topic{
		SegmentBytes: 1 << 30, SegmentAge: 168 * time.Hour, IndexIntervalBytes: 4096,
		Delete: true, RetentionBytes: -1, RetentionMs: 604800000,
		MinDirtyRatio: 0.5, MaxCompactionLagMs: math.MaxInt64, DeleteRetentionMs: 86400000,
		MaxMessageBytes: 1048588, MaxDecompressedRecordBytes: 2147483639,
		Compression: ProducerCompression, GzipLevel: -1, LZ4Level: 9, ZstdLevel: 3,
		TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: 3600000,
		Durability: Auto, FlushMessages: math.MaxInt64, FlushMs: math.MaxInt64,
	})
}

func TestEveryOverrideReachesTheTopic(t *testing.T) {
	topic := withSet(t).Live(Dynamic{}).Topic(overrides(`
		segment.bytes=2000000 internal.segment.bytes=100 segment.ms=9223372036854775807 segment.jitter.ms=2
		index.interval.bytes=3 cleanup.policy=compact retention.bytes=-7 retention.ms=-1
		max.message.bytes=4 max.decompressed.message.bytes=5 compression.type=lz4
		compression.gzip.level=6 compression.lz4.level=7 compression.zstd.level=8
		message.timestamp.type=LogAppendTime message.timestamp.before.max.ms=9 message.timestamp.after.max.ms=10
		min.insync.replicas=11 durability=buffered flush.messages=12 flush.ms=13
		min.cleanable.dirty.ratio=0.25 min.compaction.lag.ms=14 max.compaction.lag.ms=15 delete.retention.ms=16`))
	expect(t, "topic", topic, &Topic{
		SegmentBytes: 100, SegmentAge: 15 * time.Millisecond, SegmentJitter: 2 * time.Millisecond, IndexIntervalBytes: 3,
		Compact: true, RetentionBytes: -1, RetentionMs: -1,
		MinDirtyRatio: 0.25, MinCompactionLagMs: 14, MaxCompactionLagMs: 15, DeleteRetentionMs: 16,
		MaxMessageBytes: 4, MaxDecompressedRecordBytes: 5, Compression: LZ4, GzipLevel: 6, LZ4Level: 7, ZstdLevel: 8,
		LogAppendTime: true, TimestampBeforeMaxMs: 9, TimestampAfterMaxMs: 10,
		Durability: Buffered, FlushMessages: 12, FlushMs: 13,
	})
}

func TestRetentionComesFromTheStrongestLayerAndTheFinestUnit(t *testing.T) {
	for _, c := range []struct {
		static, cluster, broker, topic string
		want                           int64
	}{
		{static: "log.retention.hours=2", want: 7200000},
		{static: "log.retention.hours=-3", want: -1},
		{static: "log.retention.hours=0 log.retention.minutes=1", want: 60000},
		{static: "log.retention.minutes=1 log.retention.ms=5", want: 5},
		{static: "log.retention.ms=5", cluster: "log.retention.ms=6", want: 6},
		{cluster: "log.retention.ms=6", broker: "log.retention.ms=7", want: 7},
		{broker: "log.retention.ms=7", topic: "retention.ms=8", want: 8},
		{cluster: "log.retention.ms=6", broker: "log.retention.ms=junk", topic: "retention.ms=junk", want: 6},
	} {
		live := withSet(t, strings.Fields(c.static)...).Live(Dynamic{PerBroker: overrides(c.broker), Cluster: overrides(c.cluster)})
		expect(t, fmt.Sprintf("%+v", c), live.Topic(overrides(c.topic)).RetentionMs, c.want)
	}
}

func TestBrokerValuesInForce(t *testing.T) {
	expect(t, "replicas when unset", withSet(t).Live(Dynamic{}).DefaultReplicationFactor, 0)
	live := withSet(t, "default.replication.factor=1", "producer.id.expiration.ms=1").
		Live(Dynamic{Cluster: overrides("producer.id.expiration.ms=2000")})
	expect(t, "replicas when set", live.DefaultReplicationFactor, 1)
	expect(t, "producer expiry", live.ProducerIDExpiration, 2*time.Second)
}

func TestTopicOverridesAreChecked(t *testing.T) {
	live := withSet(t, "log.cleaner.max.compaction.lag.ms=100").Live(Dynamic{})
	for _, pairs := range []string{
		"cleanup.policy=compact,delete retention.ms=-1", "cleanup.policy=", "remote.storage.enable=false",
		"leader.replication.throttled.replicas=* follower.replication.throttled.replicas=0:1,,2:3",
	} {
		expect(t, pairs, live.CheckTopic(overrides(pairs)), nil)
	}
	for pairs, words := range map[string]string{
		"retension.ms=1":                                          "did you mean retention.ms?",
		"log.retention.hours=1":                                   "which topics call retention.ms",
		"retention.ms=-2":                                         "from -1 to 9223372036854775807",
		"compression.type=GZIP":                                   "want one of",
		"min.compaction.lag.ms=101":                               "at most the maximum compaction lag, 100",
		"leader.replication.throttled.replicas=1":                 "partition:broker",
		"remote.storage.enable=true":                              "remote.storage.enable: cannot be honoured",
		"cleanup.policy=delete" + strings.Repeat(",delete", 5000): "at most 32767",
	} {
		err := live.CheckTopic(overrides(pairs))
		if !errors.Is(err, kerr.InvalidConfig) {
			t.Fatalf("CheckTopic(%.50s) = %v, want INVALID_CONFIG", pairs, err)
		}
		expectWords(t, err.Error(), words)
	}
}

func TestDynamicBrokerSettingsAreChecked(t *testing.T) {
	live := withSet(t).Live(Dynamic{})
	for _, c := range []struct {
		pairs           string
		broker, cluster error
	}{
		{"log.retention.ms=5 num.io.threads=4 leader.replication.throttled.rate=1 my.plugin=x", nil, nil},
		{"listener.name.a.num.network.threads=2", nil, nil},
		{"listener.name.a.ssl.key.password=x", nil, kerr.InvalidRequest},
		{"sasl.enabled.mechanisms=PLAIN", nil, kerr.InvalidRequest},
		{"listener.name.a.sasl.oauthbearer.token.endpoint.url=https://h/", kerr.InvalidRequest, kerr.InvalidRequest},
		{"listener.name.a.oauthbearer.sasl.oauthbearer.jwks.endpoint.url=file:///k", kerr.InvalidRequest, kerr.InvalidRequest},
		{"ssl.key.password=x", kerr.InvalidRequest, kerr.InvalidRequest},
		{"log.retention.hours=1", kerr.InvalidRequest, kerr.InvalidRequest},
		{"log.retention.ms=0", kerr.InvalidRequest, kerr.InvalidRequest},
		{"message.max.bytes=big", kerr.InvalidRequest, kerr.InvalidRequest},
		{"max.connections=5", nil, nil},
		{"max.connections=0", kerr.InvalidRequest, kerr.InvalidRequest},
		{"max.connections.per.ip=0", kerr.InvalidRequest, kerr.InvalidRequest},
		{"max.connections.per.ip.overrides=10.0.0.7", kerr.InvalidRequest, kerr.InvalidRequest},
		{"my.plugin=" + strings.Repeat("x", maxValueBytes+1), kerr.InvalidConfig, kerr.InvalidConfig},
	} {
		for clusterWide, want := range map[bool]error{false: c.broker, true: c.cluster} {
			if err := live.CheckBroker(overrides(c.pairs), clusterWide); !errors.Is(err, want) {
				t.Errorf("CheckBroker(%.50s, %t) = %v, want %v", c.pairs, clusterWide, err, want)
			}
		}
	}
}

func TestDynamicBrokerSettingsAreBounded(t *testing.T) {
	live := withSet(t).Live(Dynamic{})
	for count, size := range map[int]int{maxBrokerOverrides + 1: 1, 10: maxBrokerOverrideBytes / 10} {
		many := map[string]string{}
		for i := range count {
			many[fmt.Sprint("my.plugin.", i)] = strings.Repeat("x", size)
		}
		if err := live.CheckBroker(many, true); !errors.Is(err, kerr.InvalidConfig) {
			t.Errorf("%d settings of %d bytes: CheckBroker = %v, want INVALID_CONFIG", count, size, err)
		}
	}
}

func TestListsAreEditedFromTheirDefault(t *testing.T) {
	const add, subtract = kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract
	for _, c := range []struct {
		before string
		op     kmsg.IncrementalAlterConfigOp
		value  string
		after  string
	}{
		{"", add, "compact", "cleanup.policy=delete,compact"},
		{"cleanup.policy=compact", add, "delete, compact,", "cleanup.policy=compact,delete"},
		{"cleanup.policy=compact,delete", subtract, "other,delete", "cleanup.policy=compact"},
		{"", subtract, "delete", "cleanup.policy="},
	} {
		before := overrides(c.before)
		after, err := EditTopic(before, []Edit{{Name: "cleanup.policy", Op: c.op, Value: &c.value}})
		expect(t, "error", err, nil)
		expect(t, "result", after, overrides(c.after))
		expect(t, "argument", before, overrides(c.before))
	}
}

// show prints the named entry as value/source and then its synonyms.
func show(entries []Entry, name string) string {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return "absent"
	}
	text := func(value *string) string {
		if value == nil {
			return "null"
		}
		return *value
	}
	shown := fmt.Appendf(nil, "%s/%d", text(entries[i].Value), entries[i].Source)
	for _, s := range entries[i].Synonyms {
		shown = fmt.Appendf(shown, " %s=%s/%d", s.Name, text(s.Value), s.Source)
	}
	return string(shown)
}

func TestDescriptionsHaveKafkasSourcesAndSynonyms(t *testing.T) {
	live := withSet(t, "log.retention.hours=1", "message.max.bytes=+10", "ssl.key.password=x", "my.plugin=y").Live(Dynamic{
		PerBroker: overrides("message.max.bytes=30 listener.name.a.num.network.threads=2"),
		Cluster:   overrides("message.max.bytes=20"),
	})
	own := overrides("max.message.bytes=040 min.cleanable.dirty.ratio=1e-4")
	topic, broker, cluster := live.DescribeTopic(own), live.DescribeBroker(), live.DescribeCluster()
	const chain = " message.max.bytes=30/2 message.max.bytes=20/3 message.max.bytes=+10/4 message.max.bytes=1048588/5"
	for _, c := range []struct {
		entries    []Entry
		name, want string
	}{
		{topic, "max.message.bytes", "40/1 max.message.bytes=40/1" + chain},
		{topic, "min.cleanable.dirty.ratio", "1.0E-4/1 min.cleanable.dirty.ratio=1.0E-4/1 log.cleaner.min.cleanable.ratio=0.5/5"},
		{topic, "retention.ms", "3600000/5"},
		{topic, "internal.segment.bytes", "absent"},
		{live.DescribeNewTopic(own), "retention.ms", "3600000/4"},
		{live.DescribeNewTopic(own), "max.message.bytes", "040/1"},
		{broker, "message.max.bytes", "30/2" + chain},
		{broker, "log.retention.hours", "1/4 log.retention.hours=1/4 log.retention.hours=168/5"},
		{broker, "log.retention.ms", "null/5"},
		{broker, "ssl.key.password", "null/4 ssl.key.password=null/4"},
		{broker, "my.plugin", "null/4 my.plugin=null/4"},
		{broker, "listener.name.a.num.network.threads", "2/2 listener.name.a.num.network.threads=2/2 num.network.threads=3/5"},
		{broker, "log.initial.task.delay.ms", "absent"},
		{cluster, "message.max.bytes", "20/3 message.max.bytes=20/3"},
		{cluster, "min.insync.replicas", "1/3 min.insync.replicas=1/3"},
		{cluster, "log.retention.hours", "absent"},
	} {
		expect(t, c.name, show(c.entries, c.name), c.want)
	}
}
