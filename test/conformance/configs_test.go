package conformance

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where a setting's value comes from, strongest first.
const (
	fromTopic   = kmsg.ConfigSourceDynamicTopicConfig
	fromBroker  = kmsg.ConfigSourceDynamicBrokerConfig
	fromCluster = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	fromStartup = kmsg.ConfigSourceStaticBrokerConfig
	fromDefault = kmsg.ConfigSourceDefaultConfig
)

type (
	settings    = map[string]string
	configEntry = kmsg.DescribeConfigsResponseResourceConfig
	synonym     = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym
)

// A resource is something that has settings.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

var (
	thisBroker = nodeResource(nodeID)
	allBrokers = brokerResource("")
)

func topicResource(name string) resource { return resource{kmsg.ConfigResourceTypeTopic, name} }

func brokerResource(name string) resource { return resource{kmsg.ConfigResourceTypeBroker, name} }

func nodeResource(id int32) resource { return brokerResource(strconv.Itoa(int(id))) }

func (r resource) keys(keys ...string) kmsg.DescribeConfigsRequestResource {
	return kmsg.DescribeConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name, ConfigNames: keys}
}

func (c *client) describeConfigs(v int16, resources ...kmsg.DescribeConfigsRequestResource) *kmsg.DescribeConfigsResponse {
	c.Helper()
	return call[*kmsg.DescribeConfigsResponse](c, v, &kmsg.DescribeConfigsRequest{Resources: resources, IncludeSynonyms: true})
}

// configsOf returns the given settings of a resource, or all of them, by name.
func (c *client) configsOf(r resource, keys ...string) []configEntry {
	c.Helper()
	result := only(c, c.describeConfigs(newest(kmsg.DescribeConfigs), r.keys(keys...)).Resources)
	require(c, "DescribeConfigs error", result.ErrorCode, none)
	slices.SortFunc(result.Configs, func(a, b configEntry) int { return strings.Compare(a.Name, b.Name) })
	return result.Configs
}

// overrides returns the settings that were set on the resource itself.
func (c *client) overrides(r resource) settings {
	c.Helper()
	own := fromTopic
	switch {
	case r == thisBroker:
		own = fromBroker
	case r == allBrokers:
		own = fromCluster
	case r.kind == kmsg.ConfigResourceTypeGroupConfig:
		own = kmsg.ConfigSourceGroupConfig
	}
	set := settings{}
	for _, s := range c.configsOf(r) {
		if s.Source == own && s.Value != nil {
			set[s.Name] = *s.Value
		}
	}
	return set
}

// awaitOverrides waits until the resource has exactly these, and they are in force.
func (c *client) awaitOverrides(r resource, want settings) {
	c.Helper()
	eventually(c, "overrides", want, func() settings { return c.overrides(r) })
	c.awaitPublished()
}

func source(from kmsg.ConfigSource, name, value string) synonym {
	return synonym{Name: name, Value: &value, Source: from}
}

// defaultMinISR is min.insync.replicas where nobody has set it, for a topic that is on each of so many nodes.
func defaultMinISR(nodes int) string {
	if nodes < clusterSize {
		return "1"
	}
	return differs("default-replicas", "2", "1")
}

// entry is a writable setting, which takes its source from the first of its synonyms.
func entry(name, value string, kind kmsg.ConfigType, synonyms ...synonym) configEntry {
	e := configEntry{Name: name, Value: &value, ConfigType: kind, Source: fromDefault, ConfigSynonyms: synonyms}
	if len(synonyms) > 0 {
		e.Source = synonyms[0].Source
	}
	return e
}
