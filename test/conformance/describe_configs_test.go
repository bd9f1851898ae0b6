package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	boolean = kmsg.ConfigTypeBoolean
	text    = kmsg.ConfigTypeString
	integer = kmsg.ConfigTypeInt
	long    = kmsg.ConfigTypeLong
	double  = kmsg.ConfigTypeDouble
	listOf  = kmsg.ConfigTypeList

	maxLong = "9223372036854775807"
)

// topicDefaults is every setting of a new topic, by name.
func topicDefaults() []configEntry {
	inherited := func(name, value string, kind kmsg.ConfigType, brokerKey string) configEntry {
		return entry(name, value, kind, source(fromDefault, brokerKey, value))
	}
	minISR := defaultMinISR(*nodesFlag)
	all := []configEntry{
		inherited("cleanup.policy", "delete", listOf, "log.cleanup.policy"),
		inherited("compression.gzip.level", "-1", integer, "compression.gzip.level"),
		inherited("compression.lz4.level", "9", integer, "compression.lz4.level"),
		inherited("compression.type", "producer", text, "compression.type"),
		inherited("compression.zstd.level", "3", integer, "compression.zstd.level"),
		inherited("delete.retention.ms", "86400000", long, "log.cleaner.delete.retention.ms"),
		entry("errors.deadletterqueue.group.enable", "false", boolean),
		inherited("file.delete.delay.ms", "60000", long, "log.segment.delete.delay.ms"),
		inherited("flush.messages", maxLong, long, "log.flush.interval.messages"),
		entry("flush.ms", maxLong, long),
		entry("follower.replication.throttled.replicas", "", listOf),
		inherited("index.interval.bytes", "4096", integer, "log.index.interval.bytes"),
		entry("leader.replication.throttled.replicas", "", listOf),
		inherited("local.retention.bytes", "-2", long, "log.local.retention.bytes"),
		inherited("local.retention.ms", "-2", long, "log.local.retention.ms"),
		inherited("max.compaction.lag.ms", maxLong, long, "log.cleaner.max.compaction.lag.ms"),
		inherited("max.decompressed.message.bytes", "2147483639", integer, "max.decompressed.message.bytes"),
		inherited("max.message.bytes", "1048588", integer, "message.max.bytes"),
		inherited("message.timestamp.after.max.ms", "3600000", long, "log.message.timestamp.after.max.ms"),
		inherited("message.timestamp.before.max.ms", maxLong, long, "log.message.timestamp.before.max.ms"),
		inherited("message.timestamp.type", "CreateTime", text, "log.message.timestamp.type"),
		inherited("min.cleanable.dirty.ratio", "0.5", double, "log.cleaner.min.cleanable.ratio"),
		inherited("min.compaction.lag.ms", "0", long, "log.cleaner.min.compaction.lag.ms"),
		entry("min.insync.replicas", minISR, integer, source(fromCluster, "min.insync.replicas", minISR), source(fromDefault, "min.insync.replicas", "1")),
		inherited("preallocate", "false", boolean, "log.preallocate"),
		inherited("remote.copy.lag.bytes", "-1", long, "log.remote.copy.lag.bytes"),
		inherited("remote.copy.lag.ms", "0", long, "log.remote.copy.lag.ms"),
		entry("remote.log.copy.disable", "false", boolean),
		entry("remote.log.delete.on.disable", "false", boolean),
		entry("remote.storage.enable", "false", boolean),
		inherited("retention.bytes", "-1", long, "log.retention.bytes"),
		entry("retention.ms", "604800000", long),
		inherited("segment.bytes", "1073741824", integer, "log.segment.bytes"),
		inherited("segment.index.bytes", "10485760", integer, "log.index.size.max.bytes"),
		entry("segment.jitter.ms", "0", long),
		entry("segment.ms", "604800000", long),
		inherited("unclean.leader.election.enable", "false", boolean, "unclean.leader.election.enable"),
	}
	all = append(all, differs("durability", list(inherited("durability", "auto", text, "log.durability")), nil)...)
	slices.SortFunc(all, func(a, b configEntry) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (r resource) described(code int16, entries ...configEntry) kmsg.DescribeConfigsResponseResource {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].IsDefault = entries[i].Source == fromDefault
	}
	return kmsg.DescribeConfigsResponseResource{ResourceType: r.kind, ResourceName: r.name, ErrorCode: code, Configs: entries}
}

func describeConfigsResponse(resources ...kmsg.DescribeConfigsResponseResource) *kmsg.DescribeConfigsResponse {
	return &kmsg.DescribeConfigsResponse{Resources: resources}
}

func TestDescribeConfigsReturnsEveryTopicKeyForANullOrEmptyList(t *testing.T) {
	c := begin(t)
	r := topicResource(c.newTopic(1).name)
	equal(c, "settings", c.configsOf(r), topicDefaults())
	c.eachVersion(kmsg.DescribeConfigs, func(c *client, v int16) {
		for _, keys := range [][]string{nil, {}} {
			expectAnyOrder(c, c.describeConfigs(v, r.keys(keys...)), describeConfigsResponse(r.described(none, topicDefaults()...)))
		}
	})
}

func TestEveryDescribedTopicSettingCanBeCopiedToANewTopic(t *testing.T) {
	c := begin(t)
	var copied []string
	want := settings{}
	for _, s := range topicDefaults() {
		copied, want[s.Name] = append(copied, s.Name+"="+*s.Value), *s.Value
	}
	equal(c, "overrides", c.overrides(topicResource(c.newTopic(1, copied...).name)), want)
}

func TestDescribeConfigsReturnsTheNamedKeysThatExist(t *testing.T) {
	c := begin(t)
	r := topicResource(c.newTopic(1, "segment.bytes=2000000").name)
	own := entry("segment.bytes", "2000000", integer,
		source(fromTopic, "segment.bytes", "2000000"), source(fromDefault, "log.segment.bytes", "1073741824"))
	c.eachVersion(kmsg.DescribeConfigs, func(c *client, v int16) {
		expect(c, c.describeConfigs(v, r.keys("segment.bytes", "nonsense", "segment.bytes", "log.segment.bytes"), r.keys("nonsense")),
			describeConfigsResponse(r.described(none, own), r.described(none)))
	})
}

func TestDescribeConfigsAddsSynonymsAndDocumentationOnRequest(t *testing.T) {
	c := begin(t)
	r := topicResource(c.newTopic(1).name)
	c.eachVersionFrom(kmsg.DescribeConfigs, 3, func(c *client, v int16) {
		req := &kmsg.DescribeConfigsRequest{Resources: list(r.keys(), thisBroker.keys("log.segment.bytes", "num.partitions")), IncludeDocumentation: true}
		for _, result := range call[*kmsg.DescribeConfigsResponse](c, v, req).Resources {
			equal(c, "there are settings", len(result.Configs) > 0, true)
			for _, s := range result.Configs {
				equal(c, s.Name+" is documented", s.Documentation != nil && *s.Documentation != "", true)
				equal(c, "synonyms of "+s.Name, s.ConfigSynonyms, nil)
			}
		}
	})
}

func TestDescribeConfigsShowsValuesInCanonicalForm(t *testing.T) {
	c := begin(t)
	r := topicResource(c.newTopic(1, "cleanup.policy= compact , delete ", "preallocate=TRUE", "retention.ms= +0042 ",
		"min.cleanable.dirty.ratio=1", "compression.type= lz4 ").name)
	equal(c, "overrides", c.overrides(r), settings{
		"cleanup.policy": "compact,delete", "preallocate": "true", "retention.ms": "42", "min.cleanable.dirty.ratio": "1.0", "compression.type": "lz4",
	})
}

func TestDescribeConfigsReturnsTheBrokerKeysThatClientsRead(t *testing.T) {
	readOnly := func(name, value string, kind kmsg.ConfigType) configEntry {
		e := entry(name, value, kind, source(fromDefault, name, value))
		e.ReadOnly = true
		return e
	}
	writable := func(name, value string, kind kmsg.ConfigType) configEntry {
		return entry(name, value, kind, source(fromDefault, name, value))
	}
	c := begin(t)
	all := map[string]configEntry{}
	for _, s := range c.configsOf(thisBroker) {
		all[s.Name] = s
	}
	for _, want := range []configEntry{
		readOnly("auto.create.topics.enable", "true", boolean),
		readOnly("default.replication.factor", "1", integer),
		readOnly("delete.topic.enable", "true", boolean),
		readOnly("num.partitions", "1", integer),
		readOnly("log.retention.hours", "168", integer),
		readOnly("socket.request.max.bytes", "104857600", integer),
		readOnly("fetch.max.bytes", "57671680", integer),
		readOnly("offsets.retention.minutes", "10080", integer),
		readOnly("transaction.max.timeout.ms", "900000", integer),
		writable("log.cleanup.policy", "delete", listOf),
		writable("log.segment.bytes", "1073741824", integer),
		writable("message.max.bytes", "1048588", integer),
		writable("compression.type", "producer", text),
		writable("producer.id.expiration.ms", "86400000", integer),
		readOnly("socket.send.buffer.bytes", differs("broker-defaults", "-1", "102400"), integer),
		readOnly("socket.receive.buffer.bytes", differs("broker-defaults", "-1", "102400"), integer),
		differs("broker-defaults",
			readOnly("num.recovery.threads.per.data.dir", "16", integer), writable("num.recovery.threads.per.data.dir", "2", integer)),
		{Name: "broker.rack", ConfigType: text, Source: fromDefault, ReadOnly: true},
		{Name: "log.retention.ms", ConfigType: long, Source: fromDefault},
		{Name: "ssl.key.password", ConfigType: kmsg.ConfigTypePassword, Source: fromDefault, IsSensitive: true},
	} {
		equal(c, want.Name, all[want.Name], want)
	}
	for _, name := range list("node.id", "broker.id") {
		equal(c, name, all[name].Value, &thisBroker.name)
	}
}

func TestDescribeConfigsAnswersEachResourceOnItsOwn(t *testing.T) {
	c := begin(t)
	var asked []kmsg.DescribeConfigsRequestResource
	var want []kmsg.DescribeConfigsResponseResource
	for r, code := range map[resource]int16{
		topicResource(c.newTopic(1).name): none,
		topicResource(freshName()):        unknownTopicOrPartition,
		topicResource(".."):               invalidTopic,
		topicResource(""):                 invalidTopic,
		thisBroker:                        none,
		allBrokers:                        none,
		brokerResource("7"):               invalidRequest,
		brokerResource("-1"):              invalidRequest,
		brokerResource("one"):             invalidRequest,

		{kmsg.ConfigResourceTypeBrokerLogger, ""}:  invalidRequest,
		{kmsg.ConfigResourceTypeBrokerLogger, "7"}: invalidRequest,
		{kmsg.ConfigResourceTypeClientMetrics, ""}: invalidRequest,
		{kmsg.ConfigResourceTypeGroupConfig, ""}:   invalidRequest,
	} {
		asked, want = append(asked, r.keys("nonsense")), append(want, r.described(code))
	}
	c.eachVersion(kmsg.DescribeConfigs, func(c *client, v int16) {
		expect(c, c.describeConfigs(v, asked...), describeConfigsResponse(want...))
	})
}

func TestDescribeConfigsFailsWholeOnAnUnknownResourceType(t *testing.T) {
	begin(t).eachVersion(kmsg.DescribeConfigs, func(c *client, v int16) {
		for _, odd := range list(resource{0, "x"}, resource{3, "x"}) {
			expect(c, c.describeConfigs(v, thisBroker.keys(), odd.keys()),
				describeConfigsResponse(thisBroker.described(invalidRequest), odd.described(invalidRequest)))
		}
	})
}
