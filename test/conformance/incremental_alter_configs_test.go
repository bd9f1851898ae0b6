package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func operation(op kmsg.IncrementalAlterConfigOp, pair string) edit {
	key, value := splitSetting(pair)
	return edit{Op: op, Name: key, Value: value}
}

func set(pair string) edit      { return operation(kmsg.IncrementalAlterConfigOpSet, pair) }
func unset(key string) edit     { return operation(kmsg.IncrementalAlterConfigOpDelete, key) }
func add(pair string) edit      { return operation(kmsg.IncrementalAlterConfigOpAppend, pair) }
func subtract(pair string) edit { return operation(kmsg.IncrementalAlterConfigOpSubtract, pair) }

func (r resource) edited(edits ...edit) kmsg.IncrementalAlterConfigsRequestResource {
	return kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name, Configs: edits}
}

func editing(changes ...kmsg.IncrementalAlterConfigsRequestResource) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: changes}
}

// expectEdit sends IncrementalAlterConfigs, whose response must answer the changes in order with the given codes.
func (c *client) expectEdit(v int16, req *kmsg.IncrementalAlterConfigsRequest, codes ...int16) {
	c.Helper()
	want := &kmsg.IncrementalAlterConfigsResponse{}
	for i, r := range req.Resources {
		want.Resources = append(want.Resources,
			kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: codes[i]})
	}
	expect(c, call[*kmsg.IncrementalAlterConfigsResponse](c, v, req), want)
}

// alter makes edits that must be accepted, and waits until they are in force.
func (c *client) alter(r resource, edits ...edit) {
	c.Helper()
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(r.edited(edits...)), none)
	c.settle()
}

func TestIncrementalAlterConfigsEditsOnlyTheNamedKeys(t *testing.T) {
	begin(t).eachVersion(kmsg.IncrementalAlterConfigs, func(c *client, v int16) {
		r := topicResource(c.newTopic(1, "segment.ms=5000").name)
		const policy = "cleanup.policy"
		for _, step := range []struct {
			edits []edit
			want  settings
		}{
			{list(set("retention.ms=-1"), set("segment.ms=6000")), settings{"retention.ms": "-1", "segment.ms": "6000"}},
			{list(unset("retention.ms=ignored"), unset("flush.ms"), unset("nonsense")), settings{"segment.ms": "6000"}},
			{list(unset("segment.ms"), add(policy+"=compact")), settings{policy: "delete,compact"}},
			{list(subtract(policy + "=delete,nonsense")), settings{policy: "compact"}},
			{list(add(policy + "=compact,delete")), settings{policy: "compact,delete"}},
			{list(subtract(policy + "=compact,delete")), settings{policy: ""}},
			{list(unset(policy)), settings{}},
			{list(subtract(policy + "=compact")), settings{policy: "delete"}},
			{nil, settings{policy: "delete"}},
		} {
			c.expectEdit(v, editing(r.edited(step.edits...)), none)
			c.awaitOverrides(r, step.want)
		}
	})
}

func TestIncrementalAlterConfigsOnlyValidatesOnRequest(t *testing.T) {
	c := begin(t)
	good, bad := topicResource(c.newTopic(1).name), topicResource(c.newTopic(1).name)
	c.eachVersion(kmsg.IncrementalAlterConfigs, func(c *client, v int16) {
		req := editing(good.edited(set("retention.ms=1")), bad.edited(set("retention.ms=soon")), thisBroker.edited(set("log.retention.ms=1")))
		req.ValidateOnly = true
		c.expectEdit(v, req, none, invalidConfig, none)
	})
	c.settle()
	equal(c, "overrides", list(c.overrides(good), c.overrides(thisBroker)), []settings{{}, {}})
}

func TestIncrementalAlterConfigsAnswersEachResourceOnItsOwn(t *testing.T) {
	begin(t).eachVersion(kmsg.IncrementalAlterConfigs, func(c *client, v int16) {
		good, bad, twice := topicResource(c.newTopic(1).name), topicResource(c.newTopic(1).name), topicResource(c.newTopic(1).name)
		change := set("segment.ms=5000")
		c.expectEdit(v, editing(twice.edited(change), bad.edited(change, set("nonsense=1")), good.edited(change), twice.edited()),
			invalidRequest, invalidConfig, none, invalidRequest)
		c.awaitOverrides(good, settings{"segment.ms": "5000"})
		equal(c, "overrides of the refused topics", list(c.overrides(bad), c.overrides(twice)), []settings{{}, {}})
	})
}

func TestIncrementalAlterConfigsRefusesOperationsThatDoNotFit(t *testing.T) {
	c := begin(t)
	known := topicResource(c.newTopic(1).name)
	for name, test := range map[string]struct {
		resource resource
		edit     edit
		want     int16
	}{
		"appending to a number":            {known, add("retention.ms=5"), invalidConfig},
		"subtracting from a string":        {known, subtract("compression.type=producer"), invalidConfig},
		"appending to an unknown key":      {known, add("nonsense=5"), invalidConfig},
		"appending an unknown choice":      {known, add("cleanup.policy=shred"), invalidConfig},
		"appending null":                   {known, add("cleanup.policy"), invalidRequest},
		"appending to a broker's number":   {thisBroker, add("log.retention.ms=5"), invalidConfig},
		"appending to a broker's unknown":  {thisBroker, add("nonsense=5"), invalidConfig},
		"an unknown operation on a topic":  {known, operation(9, "retention.ms=5"), differs[int16]("clearer-errors", invalidRequest, unknownServerError)},
		"an unknown operation on a broker": {thisBroker, operation(9, "log.retention.ms=5"), invalidRequest},
	} {
		c.run(name, func(c *client) {
			c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(test.resource.edited(test.edit)), test.want)
		})
	}
}

func TestAlteredSettingsReachALiveLog(t *testing.T) {
	c := begin(t)
	p := c.newPartition()
	c.expectProduce(p, sized(600, t0), appendedAt(0))
	c.alter(topicResource(p.name), set("max.message.bytes=500"), set("compression.type=gzip"))
	c.expectProduce(p, sized(600, t0), refused(messageTooLarge))
	c.expectProduce(p, sized(500, t0), appendedAt(1))
	c.alter(topicResource(p.name), unset("max.message.bytes"), unset("compression.type"))
	c.expectProduce(p, sized(600, t0), appendedAt(2))

	var used []int16
	for _, b := range c.readAll(p) {
		used = append(used, b.Attributes&codecBits)
	}
	equal(c, "codecs", used, list(uncompressed.id, gzipCodec.id, uncompressed.id))
}

func TestAMetricsSubscriptionHasNoSettings(t *testing.T) {
	c := begin(t)
	r := resource{kmsg.ConfigResourceTypeClientMetrics, "subscription"}
	req := editing(r.edited(set("interval.ms=60000")))
	req.ValidateOnly = true
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), req, differs[int16]("other-resources", invalidConfig, none))
	equal(c, "it has settings", len(c.configsOf(r)) > 0, differs("other-resources", false, true))
}

func TestTheRootLoggerTakesALevel(t *testing.T) {
	c := begin(t)
	r := resource{kmsg.ConfigResourceTypeBrokerLogger, thisBroker.name}
	with := func(op kmsg.IncrementalAlterConfigOp) kmsg.IncrementalAlterConfigsRequestResourceConfig {
		return kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "root", Op: op, Value: new("WARN")}
	}
	for edit, want := range map[*kmsg.IncrementalAlterConfigsRequestResourceConfig]int16{
		new(set("root=WARN")):                            none,
		new(set("root=TRACE")):                           none,
		new(set("root=warn")):                            invalidConfig,
		new(set("no.such.logger=WARN")):                  invalidConfig,
		new(with(kmsg.IncrementalAlterConfigOpDelete)):   invalidRequest,
		new(with(kmsg.IncrementalAlterConfigOpAppend)):   invalidRequest,
		new(with(kmsg.IncrementalAlterConfigOpSubtract)): invalidRequest,
	} {
		req := editing(r.edited(*edit))
		req.ValidateOnly = true
		c.expectEdit(newest(kmsg.IncrementalAlterConfigs), req, want)
	}
	equal(c, "the source of its level", only(c, c.configsOf(r, "root")).Source, kmsg.ConfigSourceDynamicBrokerLoggerConfig)
	equal(c, "there are other loggers", len(c.configsOf(r)) > 1, differs("other-resources", false, true))
}
