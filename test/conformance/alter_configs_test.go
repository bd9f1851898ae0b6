package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// replacedBy is a request's entry that leaves the resource with only these key=value settings.
func (r resource) replacedBy(pairs ...string) kmsg.AlterConfigsRequestResource {
	change := kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, pair := range pairs {
		key, value := splitSetting(pair)
		change.Configs = append(change.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return change
}

// expectReplace sends AlterConfigs, whose response must answer the changes in order with the given codes.
func (c *client) expectReplace(v int16, req *kmsg.AlterConfigsRequest, codes ...int16) {
	c.Helper()
	want := &kmsg.AlterConfigsResponse{}
	for i, r := range req.Resources {
		want.Resources = append(want.Resources,
			kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: codes[i]})
	}
	expect(c, call[*kmsg.AlterConfigsResponse](c, v, req), want)
}

func replacing(changes ...kmsg.AlterConfigsRequestResource) *kmsg.AlterConfigsRequest {
	return &kmsg.AlterConfigsRequest{Resources: changes}
}

func TestAlterConfigsReplacesAllOfATopicsOverrides(t *testing.T) {
	begin(t).eachVersion(kmsg.AlterConfigs, func(c *client, v int16) {
		r := topicResource(c.newTopic(1, "retention.ms=-1", "segment.ms=5000").name)
		c.expectReplace(v, replacing(r.replacedBy("segment.ms=6000", "cleanup.policy=compact,delete")), none)
		c.awaitOverrides(r, settings{"segment.ms": "6000", "cleanup.policy": "compact,delete"})
		c.expectReplace(v, replacing(r.replacedBy()), none)
		c.awaitOverrides(r, settings{})
	})
}

func TestAlterConfigsOnlyValidatesOnRequest(t *testing.T) {
	c := begin(t)
	good, bad := topicResource(c.newTopic(1, "segment.ms=5000").name), topicResource(c.newTopic(1).name)
	c.eachVersion(kmsg.AlterConfigs, func(c *client, v int16) {
		req := replacing(good.replacedBy("retention.ms=1"), bad.replacedBy("retention.ms=soon"))
		req.ValidateOnly = true
		c.expectReplace(v, req, none, invalidConfig)
	})
	c.settle()
	equal(c, "overrides", c.overrides(good), settings{"segment.ms": "5000"})
}

func TestAlterConfigsAnswersEachResourceOnItsOwn(t *testing.T) {
	begin(t).eachVersion(kmsg.AlterConfigs, func(c *client, v int16) {
		good, bad := topicResource(c.newTopic(1).name), topicResource(c.newTopic(1).name)
		c.expectReplace(v, replacing(bad.replacedBy("segment.ms=5000", "nonsense=1"), good.replacedBy("segment.ms=5000")), invalidConfig, none)
		c.awaitOverrides(good, settings{"segment.ms": "5000"})
		equal(c, "overrides of the refused topic", c.overrides(bad), settings{})
	})
}

func TestAlterConfigsRefusesARepeatedResource(t *testing.T) {
	c := begin(t)
	r := topicResource(c.newTopic(1).name)
	c.eachVersion(kmsg.AlterConfigs, func(c *client, v int16) {
		req := replacing(r.replacedBy("segment.ms=5000"), r.replacedBy())
		differs("unanswered-requests",
			func() { c.expectReplace(v, req, invalidRequest, invalidRequest) },
			func() { c.send(v, req); c.expectSilence() })()
	})
}

// Both APIs that alter settings make the same checks.
func TestAlteringRefuses(t *testing.T) {
	c := begin(t)
	known := topicResource(c.newTopic(1).name)
	for name, test := range map[string]struct {
		resource resource
		pairs    []string
		want     int16
	}{
		"an unknown topic":            {topicResource(freshName()), list("segment.ms=5000"), unknownTopicOrPartition},
		"a bad value first":           {topicResource(freshName()), list("segment.ms=soon"), invalidConfig},
		"an illegal topic":            {topicResource(".."), list("segment.ms=soon"), invalidTopic},
		"a default for topics":        {topicResource(""), list("segment.ms=5000"), invalidRequest},
		"a repeated key":              {known, list("segment.ms=5000", "segment.ms=5000"), invalidRequest},
		"a null value":                {known, list("segment.ms"), invalidRequest},
		"a broker's key on a topic":   {known, list("log.retention.ms=5000"), invalidConfig},
		"resource type 0":             {resource{0, "x"}, nil, invalidRequest},
		"resource type 3":             {resource{3, "x"}, nil, invalidRequest},
		"another broker's logger":     {resource{kmsg.ConfigResourceTypeBrokerLogger, "7"}, nil, invalidRequest},
		"a default for groups":        {resource{kmsg.ConfigResourceTypeGroupConfig, ""}, nil, invalidRequest},
		"another broker":              {brokerResource("7"), list("log.retention.ms=5000"), invalidRequest},
		"a broker that is no number":  {brokerResource("one"), list("log.retention.ms=5000"), invalidRequest},
		"a read-only key":             {thisBroker, list("num.partitions=3"), invalidRequest},
		"a read-only key for all":     {allBrokers, list("log.retention.hours=3"), invalidRequest},
		"a broker's value of no type": {thisBroker, list("log.retention.ms=soon"), invalidRequest},
		"a broker's value too small":  {allBrokers, list("log.segment.bytes=5"), invalidRequest},
		"a broker's unknown choice":   {thisBroker, list("compression.type=brotli"), invalidRequest},
		"listeners for all brokers":   {allBrokers, list("listeners=PLAINTEXT://127.0.0.1:0"), invalidRequest},
		"a key store of no listener":  {thisBroker, list("ssl.keystore.type=PEM"), invalidRequest},
		"one broker's minimum ISR":    {thisBroker, list("min.insync.replicas=2"), invalidConfig},
	} {
		c.run(name, func(c *client) {
			c.expectReplace(newest(kmsg.AlterConfigs), replacing(test.resource.replacedBy(test.pairs...)), test.want)
			var edits []edit
			for _, pair := range test.pairs {
				edits = append(edits, set(pair))
			}
			c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(test.resource.edited(edits...)), test.want)
		})
	}
}

func TestTheClustersMinimumISRCannotBeRemoved(t *testing.T) {
	c := begin(t)
	c.expectReplace(newest(kmsg.AlterConfigs), replacing(allBrokers.replacedBy()), invalidConfig)
	c.expectEdit(newest(kmsg.IncrementalAlterConfigs), editing(allBrokers.edited(unset("min.insync.replicas"))), invalidConfig)
	minISR := defaultMinISR(*nodesFlag)
	equal(c, "settings for all brokers", c.configsOf(allBrokers),
		list(entry("min.insync.replicas", minISR, integer, source(fromCluster, "min.insync.replicas", minISR))))
}
