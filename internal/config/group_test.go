package config

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupsHaveKafkasDefaultsButDoNotWaitToRebalance(t *testing.T) {
	b := withSet(t)
	expect(t, "groups", b.Groups, Groups{
		TopicPartitions: 50, TopicReplicationFactor: 3, TopicSegmentBytes: 100 << 20, CommitTimeout: 5 * time.Second,
		MaxOffsetMetadata: 4096, OffsetsRetention: 7 * 24 * time.Hour, RetentionCheckInterval: 10 * time.Minute,
		Classic: ClassicGroups{MaxSize: math.MaxInt32, MinSessionTimeout: 6 * time.Second, MaxSessionTimeout: 30 * time.Minute},
		Consumer: ConsumerGroups{
			Enabled: true, MaxSize: math.MaxInt32, Assignors: []string{"uniform", "range"},
			RegexRefreshInterval: 10 * time.Minute, Upgrade: true, Downgrade: true,
		},
	})
	expect(t, "group", b.Live(Dynamic{}).Group(nil), Group{
		SessionTimeout: 45 * time.Second, HeartbeatInterval: 5 * time.Second, AssignmentInterval: time.Second, OffloadAssignor: true,
	})
}

func TestGroupSettingsAreReadAsKafkaSpellsThem(t *testing.T) {
	g := withSet(t, "group.consumer.migration.policy=UPGRADE", "group.coordinator.rebalance.protocols=classic",
		"group.consumer.assignors="+assignorPackage+"RangeAssignor,uniform,range", "offsets.retention.minutes="+maxInt32).Groups
	expect(t, "consumer", g.Consumer, ConsumerGroups{
		MaxSize: math.MaxInt32, Assignors: []string{"range", "uniform"}, RegexRefreshInterval: 10 * time.Minute, Upgrade: true,
	})
	expect(t, "retention", g.OffsetsRetention, math.MaxInt64)
}

func TestGroupSettingsThatContradictEachOtherStopTheStart(t *testing.T) {
	for set, words := range map[string]string{
		"group.coordinator.rebalance.protocols=consumer": "must name classic",
		"group.consumer.assignors=":                      "is empty",
		"group.consumer.assignors=com.example.Assignor":  "uniform",
		"group.consumer.migration.policy=sideways":       "bidirectional",
		"group.consumer.session.timeout.ms=6000":         "at least group.consumer.min.session.timeout.ms (45000)",
		"group.consumer.max.heartbeat.interval.ms=4000":  "at most group.consumer.max.heartbeat.interval.ms (4000)",
		"group.consumer.assignment.interval.ms=15001":    "at most group.consumer.max.assignment.interval.ms",

		"group.consumer.min.session.timeout.ms=x group.consumer.session.timeout.ms=6000": "whole number",
		"group.consumer.min.session.timeout.ms=1 group.consumer.session.timeout.ms=5000": "less than",
	} {
		expectFault(t, Sources{Set: strings.Fields(set)}, words)
	}
	_, notices := mustLoad(t, Sources{Set: []string{"group.max.session.timeout.ms=1000"}})
	expectWords(t, lines(notices, slog.LevelWarn), "no member can join")
}

func TestAGroupsOverridesWinWithinTheBrokersBounds(t *testing.T) {
	live := withSet(t).Live(Dynamic{Cluster: overrides("group.consumer.assignment.interval.ms=7")})
	got := live.Group(overrides("consumer.session.timeout.ms=99000 consumer.heartbeat.interval.ms=6000 consumer.assignor.offload.enable=false"))
	expect(t, "group", got, Group{SessionTimeout: time.Minute, HeartbeatInterval: 6 * time.Second, AssignmentInterval: 7 * time.Millisecond})

	err := live.CheckBroker(overrides("group.consumer.assignment.interval.ms=15001"), true)
	expect(t, "a dynamic default out of bounds is refused", errors.Is(err, kerr.InvalidRequest), true)
}

func TestAGroupsOverridesAreChecked(t *testing.T) {
	live := withSet(t, "group.consumer.min.session.timeout.ms=1").Live(Dynamic{})
	expect(t, "error", live.CheckGroup(overrides("consumer.session.timeout.ms=5001 share.isolation.level=read_committed")), nil)
	for set, words := range map[string]string{
		"consumer.session.timeout=1":              "did you mean consumer.session.timeout.ms?",
		"group.consumer.session.timeout.ms=50000": "groups call consumer.session.timeout.ms",
		"consumer.session.timeout.ms=soon":        "whole number",
		"consumer.session.timeout.ms=60001":       "at most",
		"consumer.session.timeout.ms=5000":        "more than consumer.heartbeat.interval.ms",
		"streams.num.standby.replicas=3":          "group.streams.max.standby.replicas",
		"errors.deadletterqueue.topic.name=dlq.a": "no share groups",
	} {
		err := live.CheckGroup(overrides(set))
		if !errors.Is(err, kerr.InvalidConfig) {
			t.Fatalf("%s: %v", set, err)
		}
		expectWords(t, err.Error(), words)
	}
}

func TestAGroupIsDescribedWithWhatItInherits(t *testing.T) {
	entries := withSet(t, "group.consumer.session.timeout.ms=50000").Live(Dynamic{}).DescribeGroup(overrides("consumer.session.timeout.ms=055000"))
	at := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == "consumer.session.timeout.ms" })
	expect(t, "synonyms", entries[at].Synonyms, []Synonym{
		{"consumer.session.timeout.ms", new("55000"), kmsg.ConfigSourceGroupConfig},
		{sessionTimeout, new("50000"), kmsg.ConfigSourceStaticBrokerConfig},
		{sessionTimeout, new("45000"), kmsg.ConfigSourceDefaultConfig},
	})
}
