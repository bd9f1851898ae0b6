package controller_test

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestInternalTopicsGrowAsBrokersJoinEachToItsOwnSize(t *testing.T) {
	c := inRacks(t, "a")
	grow := func(topic string, want ...string) {
		t.Helper()
		c.commit(controller.GrowInternalTopics(c.image, c.settings)...)
		if records := controller.GrowInternalTopics(c.image, c.settings); len(records) > 0 {
			t.Errorf("growing again writes %+v", records)
		}
		for index, text := range want {
			if p, _ := c.image.Topic(topic).Partition(int32(index)); describe(p) != text {
				t.Errorf("partition %d of %s is %s, want %s", index, topic, describe(p), text)
			}
		}
	}
	grow(metadata.OffsetsTopic)
	for _, topic := range []string{metadata.OffsetsTopic, metadata.TransactionsTopic} {
		c.mustCreate(controller.InternalTopic(c.image, topic, 2, 3, nil))
		grow(topic, "1 1@0 min=1 isr=1")
	}

	for i, rack := range []string{"a", "b", "c", "d"} {
		c.register(controller.Registration{Node: ids.NodeID(i + 2), Rack: rack, OffsetsReplicas: 3, TransactionsReplicas: 2})
	}
	c.commit(controller.Fence(c.image, c.settings, 5)...)
	grow(metadata.OffsetsTopic, "1,3,4 1@0 min=1 isr=1 add=3,4", "3,4,1 1@0 min=1 isr=1 add=3,4")
	grow(metadata.TransactionsTopic, "1,3 1@0 min=1 isr=1 add=3", "4,1 1@0 min=1 isr=1 add=4")
}
