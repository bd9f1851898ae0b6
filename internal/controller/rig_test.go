package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

type topicRequest = kmsg.CreateTopicsRequestTopic

// cluster commits decisions at once.
type cluster struct {
	*testing.T
	settings *config.Live
	image    *metadata.Image
	topics   byte
}

// newCluster has the brokers 1 to active, and after them fenced more.
func newCluster(t *testing.T, active, fenced ids.NodeID, settings ...string) *cluster {
	t.Helper()
	static, _, err := config.Load(config.Sources{Set: settings})
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{T: t, settings: static.Live(config.Dynamic{}), image: &metadata.Image{}}
	c.commit(controller.Found(c.image, "c")...)
	for id := ids.NodeID(1); id <= active+fenced; id++ {
		c.commit(metadata.BrokerRecord{Broker: metadata.Broker{ID: id, Epoch: ids.BrokerEpoch(id), Fenced: id > active}})
	}
	return c
}

func (c *cluster) commit(records ...metadata.Record) {
	c.Helper()
	change, err := c.image.Apply(records...)
	if err != nil {
		c.Fatal(err)
	}
	c.image = change.After
}

func (c *cluster) create(topics ...topicRequest) ([]controller.CreatedTopic, error) {
	c.Helper()
	var named []controller.NewTopic
	for _, topic := range topics {
		c.topics++
		named = append(named, controller.NewTopic{CreateTopicsRequestTopic: topic, ID: ids.TopicID{1: c.topics}})
	}
	records, outcomes, err := controller.CreateTopics(c.image, c.settings, named)
	c.commit(records...)
	return outcomes, err
}

func (c *cluster) mustCreate(topic topicRequest) *metadata.Topic {
	c.Helper()
	if outcomes, err := c.create(topic); err != nil || outcomes[0].Err != nil {
		c.Fatalf("create %q: %+v, %v", topic.Topic, outcomes, err)
	}
	return c.image.Topic(topic.Topic)
}

func sized(name string, partitions int32, replicas int16) topicRequest {
	return topicRequest{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
}

// assigned takes rows of a partition's index followed by its brokers.
func assigned(name string, rows ...[]int32) topicRequest {
	topic := controller.DefaultTopic(name)
	for _, row := range rows {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: row[0], Replicas: row[1:]})
	}
	return topic
}

func withConfig(topic topicRequest, key string, value *string) topicRequest {
	topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	return topic
}

// wantCode takes nil for success.
func wantCode(t *testing.T, err error, want *kerr.Error) {
	t.Helper()
	if got := kerr.TypedErrorForCode(reject.Code(err)); got != want {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}
