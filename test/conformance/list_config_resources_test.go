package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *client) listConfigResources(v int16, kinds ...kmsg.ConfigResourceType) *kmsg.ListConfigResourcesResponse {
	c.Helper()
	req := &kmsg.ListConfigResourcesRequest{}
	for _, kind := range kinds {
		req.ResourceTypes = append(req.ResourceTypes, int8(kind))
	}
	return call[*kmsg.ListConfigResourcesResponse](c, v, req)
}

func TestListConfigResourcesListsTheTypesAskedFor(t *testing.T) {
	c := begin(t)
	ours := topicResource(c.newTopic(1).name)
	var brokers, loggers []resource
	for _, id := range c.node.ids() {
		brokers, loggers = append(brokers, nodeResource(id)), append(loggers, resource{kmsg.ConfigResourceTypeBrokerLogger, nodeResource(id).name})
	}
	for name, test := range map[string]struct {
		kinds []kmsg.ConfigResourceType
		want  []resource
	}{
		"all":                {nil, slices.Concat(loggers, brokers, list(ours))},
		"topics":             {list(ours.kind), list(ours)},
		"brokers, twice":     {list(thisBroker.kind, thisBroker.kind), brokers},
		"loggers and topics": {list(ours.kind, loggers[0].kind), append(loggers, ours)},
		"groups and metrics": {list(kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics), nil},
	} {
		c.run(name, func(c *client) {
			want := &kmsg.ListConfigResourcesResponse{}
			for _, r := range test.want {
				want.ConfigResources = append(want.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: r.name, Type: int8(r.kind)})
			}
			resp := c.listConfigResources(1, test.kinds...)
			resp.ConfigResources = slices.DeleteFunc(resp.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
				other := r.Type == int8(ours.kind) || r.Type == int8(kmsg.ConfigResourceTypeGroupConfig) // Other tests have these too.
				return other && r.Name != ours.name
			})
			expectAnyOrder(c, resp, want)
		})
	}
}

func TestListConfigResourcesVersion0ListsOnlyMetricsSubscriptions(t *testing.T) {
	c := begin(t)
	expect(c, c.listConfigResources(0), &kmsg.ListConfigResourcesResponse{})
}

func TestListConfigResourcesRefusesUnknownTypes(t *testing.T) {
	c := begin(t)
	for _, kind := range []kmsg.ConfigResourceType{0, 3, -1} {
		expect(c, c.listConfigResources(1, kmsg.ConfigResourceTypeTopic, kind), &kmsg.ListConfigResourcesResponse{ErrorCode: unsupportedVersion})
	}
}
