package controller_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestCreateTopicsGivesKafkasErrorsInKafkasOrder(t *testing.T) {
	counted, replicated := assigned("t", []int32{0, 9}), assigned("t", []int32{0, 9})
	counted.NumPartitions, replicated.ReplicationFactor = 1, 1
	for name, test := range map[string]struct {
		topic topicRequest
		want  *kerr.Error
	}{
		"every legal character":  {sized("azAZ09._-", 1, 1), nil},
		"longest name":           {sized(strings.Repeat("n", 249), 1, 1), nil},
		"three dots":             {sized("...", 1, 1), nil},
		"name too long":          {sized(strings.Repeat("n", 250), 1, 1), kerr.InvalidTopicException},
		"empty name":             {sized("", 1, 1), kerr.InvalidTopicException},
		"dot":                    {sized(".", 1, 1), kerr.InvalidTopicException},
		"dot dot":                {sized("..", 1, 1), kerr.InvalidTopicException},
		"slash":                  {sized("a/b", 1, 1), kerr.InvalidTopicException},
		"not ASCII":              {sized("é", 1, 1), kerr.InvalidTopicException},
		"not UTF-8":              {sized("\xff", 1, 1), kerr.InvalidTopicException},
		"reserved":               {sized("__cluster_metadata", 1, 1), kerr.InvalidRequest},
		"exists":                 {sized("old.one", 0, 0), kerr.TopicAlreadyExists},
		"collides":               {sized("old_one", 0, 0), kerr.InvalidTopicException},
		"name before settings":   {withConfig(sized("..", 1, 1), "x", nil), kerr.InvalidTopicException},
		"null setting":           {withConfig(sized("t", 1, 1), "retention.ms", nil), kerr.InvalidConfig},
		"unknown setting":        {withConfig(sized("t", 1, 1), "x", new("1")), kerr.InvalidConfig},
		"settings before counts": {withConfig(sized("t", 0, 0), "retention.ms", new("x")), kerr.InvalidConfig},

		"replicas before partitions":     {sized("t", 0, 0), kerr.InvalidReplicationFactor},
		"negative replicas":              {sized("t", 1, -2), kerr.InvalidReplicationFactor},
		"partitions before broker count": {sized("t", 0, 4), kerr.InvalidPartitions},
		"negative partitions":            {sized("t", -2, 1), kerr.InvalidPartitions},
		"more replicas than brokers":     {sized("t", 1, 4), kerr.InvalidReplicationFactor},
		"fenced brokers count":           {sized("t", 1, 3), nil},

		"assignment in any order":  {assigned("t", []int32{1, 2}, []int32{0, 1}), nil},
		"assignment and count":     {counted, kerr.InvalidRequest},
		"assignment and replicas":  {replicated, kerr.InvalidRequest},
		"partition assigned twice": {assigned("t", []int32{0, 1}, []int32{0, 1}), kerr.InvalidReplicaAssignment},
		"partition skipped":        {assigned("t", []int32{1, 1}), kerr.InvalidReplicaAssignment},
		"negative partition":       {assigned("t", []int32{-1, 1}), kerr.InvalidReplicaAssignment},
		"no broker":                {assigned("t", []int32{0}), kerr.InvalidReplicaAssignment},
		"unknown broker":           {assigned("t", []int32{0, 9}), kerr.InvalidReplicaAssignment},
		"broker twice":             {assigned("t", []int32{0, 1, 1}), kerr.InvalidReplicaAssignment},
		"uneven replicas":          {assigned("t", []int32{0, 1}, []int32{1, 1, 2}), kerr.InvalidReplicaAssignment},
		"only fenced brokers":      {assigned("t", []int32{0, 3}), kerr.InvalidReplicaAssignment},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2, 1)
			c.mustCreate(sized("old.one", 1, 1))
			outcomes, err := c.create(test.topic, sized("bystander", 1, 1))
			if err != nil {
				t.Fatal(err)
			}
			wantCode(t, outcomes[0].Err, test.want)
			wantCode(t, outcomes[1].Err, nil)
			if created := c.image.NumTopics() == 3; created != (test.want == nil) {
				t.Errorf("created: %t", created)
			}
		})
	}
}

func TestACreatedTopicIsAsItsOutcomeSays(t *testing.T) {
	c := newCluster(t, 2, 1)
	outcomes, _ := c.create(withConfig(assigned("t", []int32{0, 3, 2}), "retention.ms", new("5")))

	topic := c.image.Topic("t")
	configs := map[string]string{"retention.ms": "5"}
	want := controller.CreatedTopic{ID: topic.ID, Partitions: 1, ReplicationFactor: 2, Configs: configs}
	if !reflect.DeepEqual(outcomes[0], want) || !reflect.DeepEqual(topic.Configs, configs) {
		t.Errorf("the outcome is %+v and the topic %+v, want %+v", outcomes[0], topic, want)
	}
	// The fenced broker is preferred, but neither leads nor counts as in sync.
	wantPartition := metadata.Partition{Replicas: []metadata.Replica{{Node: 3}, {Node: 2}}, ISR: []ids.NodeID{2}, Leader: 2, MinISR: 1}
	if got, _ := topic.Partition(0); !reflect.DeepEqual(got, wantPartition) {
		t.Errorf("the partition is %+v, want %+v", got, wantPartition)
	}
}

func TestMinusOneTakesTheDefaults(t *testing.T) {
	for _, test := range []struct {
		brokers    ids.NodeID
		settings   []string
		partitions int32
		replicas   int16
	}{
		{1, nil, 1, 1},
		{2, nil, 1, 2},
		{5, nil, 1, 3},
		{5, []string{"num.partitions=7", "default.replication.factor=4"}, 7, 4},
	} {
		outcomes, _ := newCluster(t, test.brokers, 0, test.settings...).create(controller.DefaultTopic("t"))
		if got := outcomes[0]; got.Partitions != test.partitions || got.ReplicationFactor != test.replicas {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestOneRequestCreatesANameOnce(t *testing.T) {
	outcomes, _ := newCluster(t, 1, 0).create(sized("t", 1, 1), sized("t", 1, 1))
	wantCode(t, outcomes[0].Err, nil)
	wantCode(t, outcomes[1].Err, kerr.TopicAlreadyExists)
}

func TestARequestForTooManyPartitionsIsRefusedWhole(t *testing.T) {
	const limit = controller.MaxNewPartitions
	for name, topics := range map[string][]topicRequest{
		"two billion, twice":  {sized("a", 2e9, 1), sized("b", 2e9, 1)},
		"one over in all":     {sized("a", limit, 1), assigned("b", []int32{0, 1})},
		"over by the default": {sized("a", limit, 1), controller.DefaultTopic("b")},
		"offset by negatives": {sized("a", -2e9, 1), sized("b", 2e9, 1)},
	} {
		c := newCluster(t, 1, 0)
		_, err := c.create(topics...)
		wantCode(t, err, kerr.PolicyViolation)
		if c.image.NumTopics() > 0 {
			t.Errorf("%s: a topic was created", name)
		}
	}
	if got := newCluster(t, 1, 0).mustCreate(sized("t", limit, 1)).NumPartitions(); got != limit {
		t.Errorf("a topic at the limit has %d partitions", got)
	}
}

func TestTheAskingBrokersDefaultsWin(t *testing.T) {
	c := newCluster(t, 3, 0, "num.partitions=7", "default.replication.factor=3")
	_, outcomes, _ := controller.CreateTopics(c.image, c.settings, []controller.NewTopic{{
		CreateTopicsRequestTopic: controller.DefaultTopic("t"), ID: ids.TopicID{1},
		Defaults: config.TopicDefaults{Partitions: 4, Replicas: 2},
	}})
	if got := outcomes[0]; got.Partitions != 4 || got.ReplicationFactor != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestARepeatedCreationSucceedsAgain(t *testing.T) {
	c := newCluster(t, 3, 0)
	request := []controller.NewTopic{{CreateTopicsRequestTopic: withConfig(sized("t", 2, 3), "flush.ms", new("5")), ID: ids.TopicID{1}}}
	records, want, _ := controller.CreateTopics(c.image, c.settings, request)
	c.commit(records...)
	if records, got, _ := controller.CreateTopics(c.image, c.settings, request); len(records) > 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d records and %+v, want none and %+v", len(records), got, want)
	}
}
