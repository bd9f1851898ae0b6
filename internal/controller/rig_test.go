package controller_test

import (
	"slices"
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
	c.commit(controller.Found("c", 1)...)
	for id := ids.NodeID(1); id <= active+fenced; id++ {
		c.register(controller.Registration{Node: id, Dirs: []ids.DirID{{byte(id)}}})
		if id > active {
			c.commit(controller.Fence(c.image, c.settings, id)...)
		}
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
	if change.BrokerConfigs {
		c.settings = controller.Settings(c.image, c.settings.Broker)
	}
	for _, record := range records {
		if r, ok := record.(metadata.PartitionRecord); ok {
			if fault := unsound(change, r); fault != "" {
				c.Fatalf("%s: %+v", fault, r.Partition)
			}
		}
	}
}

// unsound says which of the rules that hold for every partition a record breaks.
func unsound(change metadata.Change, r metadata.PartitionRecord) string {
	p := r.Partition
	listed := slices.Concat(p.ISR, p.ELR, p.RunnersUp)
	for _, candidate := range p.LastELR {
		listed = append(listed, candidate.Node)
	}
	for i, node := range listed {
		replica, ok := p.Replica(node)
		if !ok || slices.Contains(listed[:i], node) {
			return "a node is listed twice, or is no replica"
		}
		broker := change.After.Broker(node)
		if i < len(p.ISR) && (broker == nil || broker.Fenced) {
			return "a fenced node is in sync"
		}
		if i < len(p.ISR)+len(p.ELR) && broker != nil && broker.IsOffline(replica.Dir) {
			return "a replica in an offline directory is in sync or eligible"
		}
	}
	switch {
	case len(p.ISR) > 0 && !slices.Contains(p.ISR, p.Leader), len(p.ISR) == 0 && p.Leader != ids.NoNode:
		return "the leader and the ISR disagree"
	case p.MinISR < 1 || int(p.MinISR) > len(p.Replicas):
		return "the minimum ISR is out of range"
	case len(p.ISR) >= int(p.MinISR) && len(listed) > len(p.ISR):
		return "replicas are eligible while the watermark moves"
	}
	if topic := change.Before.TopicByID(r.Topic); topic != nil && r.Index < topic.NumPartitions() {
		was, _ := topic.Partition(r.Index)
		if was.Leader != p.Leader && was.LeaderEpoch >= p.LeaderEpoch {
			return "the leader changed and its epoch did not"
		}
		if was.PartitionEpoch >= p.PartitionEpoch && describe(was) != describe(p) {
			return "the partition changed and its epoch did not"
		}
	}
	return ""
}

// register starts a new incarnation of a broker.
func (c *cluster) register(r controller.Registration) {
	c.Helper()
	r.Incarnation = [16]byte{byte(c.image.LastBrokerEpoch), byte(c.image.LastBrokerEpoch >> 8), 1}
	records, _ := controller.Register(c.image, c.settings, r)
	c.commit(records...)
}

func (c *cluster) sender(node ids.NodeID) controller.Sender {
	return controller.Sender{Node: node, Epoch: c.image.Broker(node).Epoch}
}

// first returns partition 0 of the topic "t".
func (c *cluster) first() (controller.PartitionID, metadata.Partition) {
	topic := c.image.Topic("t")
	p, _ := topic.Partition(0)
	return controller.PartitionID{Topic: topic.ID}, p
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
