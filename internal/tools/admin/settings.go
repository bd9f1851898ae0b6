package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	minISRKey = "min.insync.replicas"
	// maxResources is how many one request names.
	maxResources = 1000
)

// Resource is something that has settings.
type Resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// OfTopic returns the Resource of a topic's settings.
func OfTopic(name string) Resource { return Resource{kmsg.ConfigResourceTypeTopic, name} }

// OfGroup returns that of a group's.
func OfGroup(name string) Resource { return Resource{kmsg.ConfigResourceTypeGroupConfig, name} }

// OfNode returns that of a broker's or, with AnyNode, of those that were altered for all brokers.
func OfNode(node int32) Resource {
	if node == AnyNode {
		return Resource{kmsg.ConfigResourceTypeBroker, ""}
	}
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(node))}
}

func (r Resource) blame(err error) error {
	if r.kind == kmsg.ConfigResourceTypeTopic {
		return aboutTopic(err, r.name)
	}
	return err
}

// Setting is one in force.
type Setting struct {
	Name string `json:"name"`
	// Value is null if it has none, or is a secret.
	Value *string `json:"value"`
	// Source is "topic", "group", "node", "cluster", "static" or "default".
	Source string `json:"source"`
	Secret bool   `json:"secret"`
}

// Settings are in the order of their names.
type Settings []Setting

// Value returns "" for one that has none.
func (s Settings) Value(name string) string {
	if i := slices.IndexFunc(s, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return text(s[i].Value)
	}
	return ""
}

// NotDefault returns those that somebody has set.
func (s Settings) NotDefault() Settings {
	return slices.DeleteFunc(slices.Clone(s), func(s Setting) bool { return s.Source == "default" })
}

func sourceName(source kmsg.ConfigSource) string {
	switch source {
	case kmsg.ConfigSourceDynamicTopicConfig:
		return "topic"
	case kmsg.ConfigSourceGroupConfig:
		return "group"
	case kmsg.ConfigSourceDynamicBrokerConfig, kmsg.ConfigSourceDynamicBrokerLoggerConfig:
		return "node"
	case kmsg.ConfigSourceDynamicDefaultBrokerConfig:
		return "cluster"
	case kmsg.ConfigSourceStaticBrokerConfig:
		return "static"
	}
	return "default"
}

// Settings returns those that are named, or else all.
func (c *Client) Settings(ctx context.Context, of Resource, names ...string) (Settings, error) {
	described, err := c.describeSettings(ctx, []Resource{of}, names)
	if err != nil {
		return nil, err
	}
	return described[of.name].settings, of.blame(described[of.name].err)
}

type described struct {
	settings Settings
	err      error
}

func (c *Client) describeSettings(ctx context.Context, resources []Resource, names []string) (map[string]described, error) {
	all := map[string]described{}
	for some := range slices.Chunk(resources, maxResources) {
		req := kmsg.NewPtrDescribeConfigsRequest()
		for _, r := range some {
			req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name, ConfigNames: names})
		}
		resp, err := req.RequestWith(ctx, c.kgo)
		if err != nil {
			return nil, err
		}
		for _, r := range resp.Resources {
			settings := Settings{}
			for _, s := range r.Configs {
				settings = append(settings, Setting{s.Name, s.Value, sourceName(s.Source), s.IsSensitive})
			}
			slices.SortFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Name, b.Name) })
			all[r.ResourceName] = described{settings, refusedWith(r.ErrorCode, r.ErrorMessage)}
		}
	}
	return all, nil
}

// topicSettings leaves out the topics that are gone.
func (c *Client) topicSettings(ctx context.Context, topics []string, names ...string) (map[string]Settings, error) {
	resources := make([]Resource, len(topics))
	for i, topic := range topics {
		resources[i] = OfTopic(topic)
	}
	all, err := c.describeSettings(ctx, resources, names)
	settings := map[string]Settings{}
	for topic, d := range all {
		if d.err == nil {
			settings[topic] = d.settings
		} else if !errors.Is(d.err, kerr.UnknownTopicOrPartition) {
			return nil, aboutTopic(d.err, topic)
		}
	}
	return settings, err
}

// Edits has the new value of each of some settings, or nil for one that is to be unset.
type Edits map[string]*string

// AlterSettings makes all of the edits or none.
func (c *Client) AlterSettings(ctx context.Context, of Resource, edits Edits) error {
	failures, err := c.alterSettings(ctx, map[Resource]Edits{of: edits})
	return cmp.Or(err, of.blame(failures[of]))
}

func (c *Client) alterSettings(ctx context.Context, changes map[Resource]Edits) (map[Resource]error, error) {
	failures := map[Resource]error{}
	for some := range slices.Chunk(slices.Collect(maps.Keys(changes)), maxResources) {
		req := kmsg.NewPtrIncrementalAlterConfigsRequest()
		for _, r := range some {
			change := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
			for _, name := range slices.Sorted(maps.Keys(changes[r])) {
				edit := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: changes[r][name]}
				if edit.Value == nil {
					edit.Op = kmsg.IncrementalAlterConfigOpDelete
				}
				change.Configs = append(change.Configs, edit)
			}
			req.Resources = append(req.Resources, change)
		}
		resp, err := req.RequestWith(ctx, c.kgo)
		if err != nil {
			return nil, err
		}
		for _, r := range resp.Resources {
			failures[Resource{r.ResourceType, r.ResourceName}] = refusedWith(r.ErrorCode, r.ErrorMessage)
		}
	}
	return failures, nil
}

// LogLevels returns the level of one broker's log, or with AnyNode of all that are up. Unless
// level is empty, it first sets that, which holds until the broker stops.
func (c *Client) LogLevels(ctx context.Context, node int32, level string) ([]Answer[string], error) {
	const root = "root"
	return askLive(ctx, c, node, func(ctx context.Context, b Broker) (string, error) {
		loggers := Resource{kmsg.ConfigResourceTypeBrokerLogger, OfNode(b.ID).name}
		if level != "" {
			return level, c.AlterSettings(ctx, loggers, Edits{root: &level})
		}
		settings, err := c.Settings(ctx, loggers, root)
		return settings.Value(root), err
	})
}
