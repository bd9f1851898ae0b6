package api

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// configResource is something that has settings.
type configResource struct {
	typ  kmsg.ConfigResourceType
	name string
}

// guard returns the resource on which a client needs rights to reach c's
// settings, or an error if c is of no known type.
func (c configResource) guard() (auth.Resource, error) {
	switch c.typ {
	case kmsg.ConfigResourceTypeTopic:
		return auth.Topic.Named(c.name), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		return auth.Group.Named(c.name), nil
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics:
		return auth.TheCluster(), nil
	default:
		return auth.Resource{}, reject.With(kerr.InvalidRequest, "%d is not a type of resource that has settings", c.typ)
	}
}

// authorize applies the operation of the API's rule to c's guard.
func (c configResource) authorize(r *Request) error {
	guard, err := c.guard()
	if err != nil {
		return err
	}
	return r.Require(r.api.rule.operation, guard)
}

func (s *Service) describeConfigs(r *Request, req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	// As in Kafka, one resource of an unknown type fails them all.
	var malformed error
	for _, asked := range req.Resources {
		if _, malformed = (configResource{asked.ResourceType, asked.ResourceName}).guard(); malformed != nil {
			break
		}
	}

	var described repeats[configResource]
	describe := func(resource configResource) ([]config.Entry, error) {
		if malformed != nil {
			return nil, malformed
		}
		if described.tooMany(resource) {
			return nil, reject.With(kerr.InvalidRequest, "too many resources are repeated; name each once")
		}
		entries, err := s.configEntries(r, resource)
		if err == nil {
			described.note(resource)
		}
		return entries, err
	}

	resp := kmsg.NewPtrDescribeConfigsResponse()
	for _, asked := range req.Resources {
		entries, err := describe(configResource{asked.ResourceType, asked.ResourceName})
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: asked.ResourceType,
			ResourceName: asked.ResourceName,
			ErrorCode:    reject.Code(err),
			ErrorMessage: reject.Message(err),
		}
		if err == nil {
			result.ErrorMessage = new("") // Kafka's is empty here, not null
		}
		slices.Sort(asked.ConfigNames)
		for _, entry := range entries {
			if _, wanted := slices.BinarySearch(asked.ConfigNames, entry.Name); wanted || len(asked.ConfigNames) == 0 {
				result.Configs = append(result.Configs, describedConfig(req, entry))
			}
		}
		resp.Resources = append(resp.Resources, result)
	}
	deniedLast(resp.Resources, func(result *kmsg.DescribeConfigsResponseResource) int16 { return result.ErrorCode })
	return resp
}

func (s *Service) configEntries(r *Request, resource configResource) ([]config.Entry, error) {
	if err := resource.authorize(r); err != nil {
		return nil, err
	}
	image, settings := s.Member.Image(), s.Member.Settings()
	switch resource.typ {
	case kmsg.ConfigResourceTypeTopic:
		if err := controller.CheckTopicName(resource.name); err != nil {
			return nil, err
		}
		topic := image.Topic(resource.name)
		if topic == nil {
			return nil, reject.With(kerr.UnknownTopicOrPartition, "topic %q does not exist", resource.name)
		}
		return s.withMinISR(settings.DescribeTopic(topic.Configs), replicationFactor(topic)), nil
	case kmsg.ConfigResourceTypeBroker:
		if resource.name == "" {
			return s.withMinISR(settings.DescribeCluster(), mostReplicas(image)), nil
		}
		if err := s.checkOwnName(resource.name); err != nil {
			return nil, err
		}
		return s.withMinISR(settings.DescribeBroker(), mostReplicas(image)), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		if err := controller.CheckGroupName(resource.name); err != nil {
			return nil, err
		}
		return settings.DescribeGroup(image.GroupConfigs(resource.name)), nil
	case kmsg.ConfigResourceTypeBrokerLogger:
		return s.describeLoggers(resource.name)
	default:
		return nil, checkSubscriptionName(resource.name)
	}
}

// checkOwnName refuses the name of a broker resource unless it is this node's. A
// node's static settings are known only to it.
func (s *Service) checkOwnName(name string) error {
	if self := s.Settings.NodeID; name != strconv.Itoa(int(self)) {
		return reject.With(kerr.InvalidRequest, "this is node %d, not %.40q; ask each node about its own settings", self, name)
	}
	return nil
}

// checkSubscriptionName is all that there is to say of a client metrics subscription,
// which has settings in Kafka and none here.
func checkSubscriptionName(name string) error {
	if name == "" {
		return reject.With(kerr.InvalidRequest, "a client metrics subscription needs a name")
	}
	return nil
}

func describedConfig(req *kmsg.DescribeConfigsRequest, entry config.Entry) kmsg.DescribeConfigsResponseResourceConfig {
	described := kmsg.DescribeConfigsResponseResourceConfig{
		Name:        entry.Name,
		Value:       entry.Value,
		ReadOnly:    entry.ReadOnly,
		IsDefault:   entry.Source == kmsg.ConfigSourceDefaultConfig, // version 0 has no source
		Source:      entry.Source,
		IsSensitive: entry.Sensitive,
		ConfigType:  entry.Type,
	}
	if req.IncludeSynonyms {
		for _, synonym := range entry.Synonyms {
			described.ConfigSynonyms = append(described.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: synonym.Value, Source: synonym.Source,
			})
		}
	}
	if req.IncludeDocumentation {
		described.Documentation = entry.Doc()
	}
	return described
}
