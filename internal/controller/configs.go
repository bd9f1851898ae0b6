package controller

import (
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// MaxConfigChanges bounds the resources that one decision changes, and with
// that the size of its entry.
const MaxConfigChanges = 10_000

// ConfigChange is a client's edits to the overrides of one topic, group or broker.
type ConfigChange struct {
	Type kmsg.ConfigResourceType // topic, group or broker
	Name string                  // for a broker its id, or "" for all brokers
	// Replace drops every override before the edits are made.
	Replace bool
	Edits   []config.Edit
}

// AlterConfigs decides on changes to distinct resources, each whole or not at
// all. It returns an error or nil for each, or one error for all.
func AlterConfigs(image *metadata.Image, settings *config.Live, changes []ConfigChange) ([]metadata.Record, []error, error) {
	if len(changes) > MaxConfigChanges {
		return nil, nil, reject.With(kerr.PolicyViolation, "one request may alter at most %d resources; split it", MaxConfigChanges)
	}
	var records []metadata.Record
	errs := make([]error, len(changes))
	groups := image.NumConfiguredGroups()
	for i, change := range changes {
		var made []metadata.Record
		switch change.Type {
		case kmsg.ConfigResourceTypeTopic:
			made, errs[i] = alterTopic(image, settings, change)
		case kmsg.ConfigResourceTypeGroupConfig:
			made, errs[i] = alterGroup(image, settings, change, &groups)
		default:
			made, errs[i] = alterBroker(image, settings, change)
		}
		records = append(records, made...)
	}
	return withConsequences(image, settings, records), errs, nil
}

// withConsequences adds to records of settings the partitions that they change,
// through the minimum ISR or by allowing an unclean election.
func withConsequences(image *metadata.Image, settings *config.Live, records []metadata.Record) []metadata.Record {
	change := mustApply(image, records...)
	d := newDecision(change.After, Settings(change.After, settings.Broker))
	d.records = records
	if change.BrokerConfigs {
		d.reviseAll(nil)
		return d.records
	}
	for _, id := range change.Topics {
		d.reviseTopic(change.After.TopicByID(id), nil)
	}
	return d.records
}

// Overrides returns those that the resource has in an image.
func (c ConfigChange) Overrides(image *metadata.Image) map[string]string {
	switch c.Type {
	case kmsg.ConfigResourceTypeTopic:
		if topic := image.Topic(c.Name); topic != nil {
			return topic.Configs
		}
	case kmsg.ConfigResourceTypeGroupConfig:
		return image.GroupConfigs(c.Name)
	default:
		if node, err := c.Node(); err == nil {
			return image.BrokerConfigs(node)
		}
	}
	return nil
}

// Node returns the broker that is named, or NoNode for all.
func (c ConfigChange) Node() (ids.NodeID, error) {
	if c.Name == "" {
		return ids.NoNode, nil
	}
	id, err := strconv.ParseUint(c.Name, 10, 31)
	if err != nil {
		return ids.NoNode, reject.With(kerr.InvalidRequest, "%.40q is not a broker's id; give one, or no name for all brokers", c.Name)
	}
	return ids.NodeID(id), nil
}

// Base returns the overrides that the edits apply to.
func (c ConfigChange) Base(current map[string]string) map[string]string {
	if c.Replace {
		return nil
	}
	return current
}

// alterTopic checks in Kafka's order, in which the topic's existence comes last.
func alterTopic(image *metadata.Image, settings *config.Live, change ConfigChange) ([]metadata.Record, error) {
	topic, current := image.Topic(change.Name), change.Overrides(image)
	overrides, err := config.EditTopic(change.Base(current), change.Edits)
	if err != nil {
		return nil, err
	}
	if change.Name == "" {
		return nil, reject.With(kerr.InvalidRequest, "name a topic; the defaults for all topics are broker settings")
	}
	if err := CheckTopicName(change.Name); err != nil {
		return nil, err
	}
	if err := settings.CheckTopic(overrides); err != nil {
		return nil, err
	}
	if topic == nil {
		return nil, reject.With(kerr.UnknownTopicOrPartition, "topic %q does not exist", change.Name)
	}
	if maps.Equal(overrides, current) {
		return nil, nil
	}
	return []metadata.Record{metadata.TopicConfigsRecord{Topic: topic.ID, Configs: overrides}}, nil
}

func alterBroker(image *metadata.Image, settings *config.Live, change ConfigChange) ([]metadata.Record, error) {
	node, err := change.Node()
	if err != nil {
		return nil, err
	}
	current, clusterWide := image.BrokerConfigs(node), node == ids.NoNode
	overrides, err := config.EditBroker(change.Base(current), change.Edits)
	if err != nil {
		return nil, err
	}
	if err := settings.CheckBroker(overrides, clusterWide); err != nil {
		return nil, err
	}
	if err := checkMinISR(change, overrides); err != nil {
		return nil, err
	}
	if !clusterWide && image.Broker(node) == nil && image.Member(node) == nil {
		return nil, reject.With(kerr.BrokerIDNotRegistered, "the cluster has no node %d", node)
	}
	if maps.Equal(overrides, current) {
		return nil, nil
	}
	return []metadata.Record{metadata.BrokerConfigsRecord{Node: node, Configs: overrides}}, nil
}

// checkMinISR keeps the minimum ISR the same on every broker, because which
// replicas may lead follows from it. overrides is the result of change.
func checkMinISR(change ConfigChange, overrides map[string]string) error {
	edited := slices.ContainsFunc(change.Edits, func(e config.Edit) bool { return e.Name == config.MinISR })
	_, kept := overrides[config.MinISR]
	switch {
	case change.Name != "" && edited:
		return reject.With(kerr.InvalidConfig, "%s cannot differ between brokers; set it for the cluster or for a topic", config.MinISR)
	case change.Name == "" && !kept && (edited || change.Replace):
		return reject.With(kerr.InvalidConfig, "the cluster's %s cannot be removed; give it a value", config.MinISR)
	}
	return nil
}
