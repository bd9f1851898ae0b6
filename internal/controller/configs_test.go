package controller_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// configured is node 1's view of a cluster with the topic "t".
type configured struct {
	*testing.T
	static *config.Broker
	image  *metadata.Image
}

func newConfigured(t *testing.T) *configured {
	t.Helper()
	static, _, err := config.Load(config.Sources{})
	if err != nil {
		t.Fatal(err)
	}
	c := &configured{T: t, static: static, image: &metadata.Image{}}
	c.apply(
		metadata.BrokerRecord{Broker: metadata.Broker{ID: 1}},
		metadata.BrokerRecord{Broker: metadata.Broker{ID: 3}},
		metadata.TopicRecord{ID: ids.TopicID{1}, Name: "t"},
		metadata.TopicConfigsRecord{Topic: ids.TopicID{1}, Configs: map[string]string{"flush.ms": "5"}},
	)
	return c
}

func (c *configured) apply(records ...metadata.Record) {
	c.Helper()
	change, err := c.image.Apply(records...)
	if err != nil {
		c.Fatal(err)
	}
	c.image = change.After
}

// alter commits the changes, and returns how many records that took.
func (c *configured) alter(changes ...controller.ConfigChange) (int, []error) {
	c.Helper()
	records, errs, err := controller.AlterConfigs(c.image, controller.Settings(c.image, c.static), changes)
	if err != nil {
		c.Fatal(err)
	}
	c.apply(records...)
	return len(records), errs
}

// configChange sets each key=value and deletes each bare key.
func configChange(typ kmsg.ConfigResourceType, name string, edits ...string) controller.ConfigChange {
	change := controller.ConfigChange{Type: typ, Name: name}
	for _, text := range edits {
		edit := config.Edit{Name: text, Op: kmsg.IncrementalAlterConfigOpDelete}
		if key, value, ok := strings.Cut(text, "="); ok {
			edit = config.Edit{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value}
		}
		change.Edits = append(change.Edits, edit)
	}
	return change
}

func ofTopic(name string, edits ...string) controller.ConfigChange {
	return configChange(kmsg.ConfigResourceTypeTopic, name, edits...)
}

func ofBroker(name string, edits ...string) controller.ConfigChange {
	return configChange(kmsg.ConfigResourceTypeBroker, name, edits...)
}

func TestEditsKeepOtherOverridesUnlessTheyReplace(t *testing.T) {
	c := newConfigured(t)
	c.alter(ofTopic("t", "retention.ms=1"))
	if got := c.image.Topic("t").Configs; !maps.Equal(got, map[string]string{"flush.ms": "5", "retention.ms": "1"}) {
		t.Errorf("after an edit: %v", got)
	}
	replace := ofTopic("t", "segment.ms=2")
	replace.Replace = true
	c.alter(replace)
	if got := c.image.Topic("t").Configs; !maps.Equal(got, map[string]string{"segment.ms": "2"}) {
		t.Errorf("after a replacement: %v", got)
	}
}

func TestBrokerOverridesReachTopics(t *testing.T) {
	c := newConfigured(t)
	for _, step := range []struct {
		change controller.ConfigChange
		want   int
	}{
		{ofBroker("", "message.max.bytes=10"), 10},
		{ofBroker("3", "message.max.bytes=30"), 10},
		{ofBroker("1", "message.max.bytes=20"), 20},
		{ofBroker("1", "message.max.bytes"), 10},
		{ofBroker("", "message.max.bytes"), 1048588},
	} {
		c.alter(step.change)
		if got := controller.Settings(c.image, c.static).Topic(nil).MaxMessageBytes; got != step.want {
			t.Errorf("after %+v the limit is %d, want %d", step.change, got, step.want)
		}
	}
}

func TestRefusedAndEmptyConfigChangesWriteNothing(t *testing.T) {
	c := newConfigured(t)
	for _, tc := range []struct {
		change controller.ConfigChange
		want   error
	}{
		{ofTopic("t", "flush.ms=5", "never.set"), nil},
		{ofBroker("1", "log.dirs"), nil},
		{ofTopic("t", "retention.ms=1", "segment.ms=0"), kerr.InvalidConfig},
		{ofTopic("", "retention.ms=1"), kerr.InvalidRequest},
		{ofTopic("..", "retention.ms=1"), kerr.InvalidTopicException},
		{ofTopic("absent", "retention.ms=1"), kerr.UnknownTopicOrPartition},
		{ofTopic("absent", "retention.ms=x"), kerr.InvalidConfig},
		{ofBroker("2", "log.retention.ms=1"), kerr.BrokerIDNotRegistered},
		{ofBroker("-1", "log.retention.ms=1"), kerr.InvalidRequest},
		{ofBroker("one", "log.retention.ms=1"), kerr.InvalidRequest},
		{ofBroker("1", "log.dirs=x"), kerr.InvalidRequest},
		{ofBroker("1", "min.insync.replicas=1"), kerr.InvalidConfig},
		{ofBroker("", "min.insync.replicas"), kerr.InvalidConfig},
		{controller.ConfigChange{Type: kmsg.ConfigResourceTypeBroker, Replace: true}, kerr.InvalidConfig},
	} {
		if records, errs := c.alter(tc.change); records != 0 || !errors.Is(errs[0], tc.want) {
			t.Errorf("%+v: %d records and %v, want none and %v", tc.change, records, errs[0], tc.want)
		}
	}
}

func TestOneRefusedResourceDoesNotStopTheOthers(t *testing.T) {
	records, errs := newConfigured(t).alter(ofTopic("absent"), ofTopic("t", "flush.ms"))
	if records != 1 || errs[0] == nil || errs[1] != nil {
		t.Errorf("%d records and %v, want one record and only the first refused", records, errs)
	}
}

func TestTooManyConfigChangesAreRefusedTogether(t *testing.T) {
	c := newConfigured(t)
	changes := make([]controller.ConfigChange, controller.MaxConfigChanges+1)
	if _, _, err := controller.AlterConfigs(c.image, controller.Settings(c.image, c.static), changes); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("AlterConfigs = %v, want POLICY_VIOLATION", err)
	}
}
